package codex

import (
	"context"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report/catalog"
)

// Preconditions is part of [stream.Checker]. Where the command line asks for Codex's own sandbox, it has Codex run
// `true` in that. The sandbox needs user namespaces, which most containers forbid.
func (Format) Preconditions(c stream.Command) []probes.Precondition {
	mode := sandboxMode(c)
	if mode != "workspace-write" && mode != "read-only" {
		return nil
	}
	// These flags may choose another kind of sandbox.
	args := []string{"sandbox"}
	for _, flag := range []string{"-c", "--config", "--enable", "--disable"} {
		for _, value := range c.Values(flag) {
			args = append(args, flag, value)
		}
	}
	args = append(args, "-c", "sandbox_mode="+mode, "--", "true")
	// A reader can choose another sandbox for each thread of app-server, and a profile can do so too.
	certain := mode == "workspace-write" && !c.Has("app-server") && len(c.Values("-p", "--profile")) == 0

	facts := catalog.Facts{Subject: "agent's sandbox"}
	untried := catalog.GateAgentSandboxUntried.Pass(facts)
	return []probes.Precondition{{
		Program: c.Path, Package: "@openai/codex", Untried: untried,
		Check: func(ctx context.Context, trial probes.Trial) catalog.Finding {
			stderr, err := trial.Run(ctx, args...)
			switch {
			case err == nil:
				return catalog.GateAgentSandboxWorks.Pass(facts)
			case !strings.Contains("\n"+stderr, "\nbwrap: ") || strings.Contains(stderr, "bwrap: execvp"):
				return untried
			case certain:
				return catalog.GateAgentSandboxBroken.Finding(facts)
			default:
				return catalog.GateAgentSandboxUnusable.Finding(facts)
			}
		},
	}}
}

// sandboxMode returns the mode that the command line asks for, or "" if it leaves that to the config.
func sandboxMode(c stream.Command) string {
	if c.Has("--dangerously-bypass-approvals-and-sandbox", "--yolo") {
		return "danger-full-access"
	}
	if modes := c.Values("-s", "--sandbox"); len(modes) > 0 {
		return modes[len(modes)-1]
	}
	if c.Has("--full-auto") {
		return "workspace-write"
	}
	for _, setting := range slices.Backward(c.Values("-c", "--config")) {
		if mode, found := strings.CutPrefix(setting, "sandbox_mode="); found {
			return strings.Trim(mode, `"'`)
		}
	}
	return ""
}
