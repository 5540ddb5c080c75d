package claude

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/userfile"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report/catalog"
)

// Preconditions is part of [stream.Checker]. Claude Code exits at once if root asks it to skip its permission checks.
func (Format) Preconditions(c stream.Command) []probes.Precondition {
	if !c.Has("--dangerously-skip-permissions", "--allow-dangerously-skip-permissions") && !c.HasValue("--permission-mode", "bypassPermissions") || os.Getuid() != 0 {
		return nil
	}
	facts := catalog.Facts{Subject: "permissions"}
	allowed := catalog.GateBypassAllowed.Pass(facts)
	return []probes.Precondition{{
		Program: c.Path, Package: "@anthropic-ai/claude-code", Untried: allowed,
		Check: func(_ context.Context, trial probes.Trial) catalog.Finding {
			if trial.Getenv("IS_SANDBOX") != "" || trial.Getenv("CLAUDE_CODE_BUBBLEWRAP") != "" || settingsMaySetSandbox(c, trial) {
				return allowed
			}
			return catalog.GateBypassAsRoot.Finding(facts)
		},
	}}
}

// settingsMaySetSandbox reports whether Claude Code may get IS_SANDBOX from the "env" of one of its settings files.
func settingsMaySetSandbox(c stream.Command, trial probes.Trial) bool {
	home := trial.Getenv("HOME")
	config := cmp.Or(trial.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	files, _ := filepath.Glob("/etc/claude-code/managed-settings.d/*.json")
	files = append(files, "/etc/claude-code/managed-settings.json", filepath.Join(config, "settings.json"), filepath.Join(config, ".claude.json"),
		filepath.Join(home, ".claude.json"), ".claude/settings.json", ".claude/settings.local.json")
	return len(c.Values("--settings")) > 0 || slices.ContainsFunc(files, func(path string) bool {
		content, _ := userfile.Read(path)
		return bytes.Contains(content, []byte("IS_SANDBOX"))
	})
}
