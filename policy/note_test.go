package policy

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func (s *scratch) settings() (settings pluginSettings) {
	testenv.Must(s.t, json.Unmarshal([]byte(read(s.t, s.file(settingsFile))), &settings))
	return settings
}

func TestNote(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(Choices{}, Sandbox{})
	bare := s.settings().Note
	contains(t, bare, "elevated exec is unavailable", "browser tool is unavailable")
	if strings.Count(bare, "\n- ") != 2 {
		t.Errorf("with no facts, the note is:\n%s", bare)
	}

	testenv.Must(t, s.WriteNote(context.Background(), Sandbox{
		Repositories: []Repository{{"https://u:canary@host/acme/api", "/w/api"}},
		LastFailure:  &report.Failure{Class: report.OOMKilled, Message: "agent was killed at the limit"},
	}))
	s.apply(Choices{KeepRefusing: true}, Sandbox{
		LocalBrowser: true, MemoryBytes: 3 << 29, CPUs: 0.5, OOMCounter: "/c/memory.events",
		Capabilities: map[string]report.Capability{
			"sudo": {State: report.Available}, "file": {State: report.Available},
			"process": {State: report.Unavailable, Reason: "no terminal"},
		},
	})
	settings := s.settings()
	contains(t, settings.Note, "`sudo -n` works", "browser tool is available", "Available: file tools, sudo.", "process tools (no terminal)",
		"1.5 GiB", "0.5 CPUs", "jobs to 1.", `host/acme/api is at "/w/api"`, "agent was killed at the limit", "less memory")
	if strings.Contains(settings.Note, "canary") || !settings.KeepRefusing || settings.OOMCounter != "/c/memory.events" || settings.MemoryLimit != "1.5 GiB" {
		t.Errorf("settings = %+v", settings)
	}
}

func TestBeforeStartPutsEverythingBack(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(usual, Sandbox{LastFailure: &report.Failure{Message: "an old cause"}})
	script := filepath.Join(s.pluginDir(), "index.js")
	want := read(t, script)
	for _, damage := range []func() error{
		func() error { return os.RemoveAll(s.target.StateDir) },
		func() error { return os.WriteFile(script, nil, 0o644) },
		func() error { return os.Chmod(s.pluginDir(), 0o777) },
		func() error { return os.WriteFile(s.file(stateFile), []byte("{"), 0o600) },
		func() error { return os.WriteFile(s.file(markerFile), nil, 0o600) },
	} {
		testenv.Must(t, damage())
		s.write("openclaw.json", plain)
		_, err := s.BeforeStart(context.Background(), Sandbox{})
		testenv.Must(t, err)
		info, _ := os.Stat(s.pluginDir())
		if read(t, script) != want || info.Mode().Perm() != 0o755 || s.hasMarker() || strings.Contains(s.settings().Note, "an old cause") {
			t.Errorf("mode = %s, hasMarker = %t, note:\n%s", info.Mode(), s.hasMarker(), s.settings().Note)
		}
		s.expect("agents.defaults.model.fallbacks", `["openai/gpt"]`)
	}
}

func TestNoteInTheWorkspaceStaysOutOfCommits(t *testing.T) {
	s := newScratch(t, `{"plugins": {"deny": ["clawguest-guard"]}}`)
	s.write("workspace/AGENTS.md", "mine")
	workspace := filepath.Join(s.home, ".openclaw/workspace")
	s.apply(Choices{}, Sandbox{})
	s.expect("hooks.internal", `{"entries":{"bootstrap-extra-files":{"enabled":true,"paths":[".clawguest/AGENTS.md"]}}}`)
	contains(t, read(t, filepath.Join(workspace, noteFolder, noteFile)), "elevated exec is unavailable")
	git := exec.Command("sh", "-c", "git init -q && git add -A && git ls-files && cat AGENTS.md")
	git.Dir = workspace
	if out, err := git.Output(); string(out) != "AGENTS.md\nmine" {
		t.Errorf("git tracks %q (%v)", out, err)
	}

	s.change("plugins.deny", "")
	s.change("plugins.allow", `["other"]`)
	if got := described(s.apply(Choices{}, Sandbox{})); got != "-guard_disabled" {
		t.Errorf("reports = %s", got)
	}
	if _, err := os.Stat(filepath.Join(workspace, noteFolder)); err == nil || s.value("hooks") != "" {
		t.Error("the note stays in the workspace although the plugin can load")
	}
}

func TestWarnings(t *testing.T) {
	fallback := func(model string) Choices { return Choices{Fallbacks: []string{model}} }
	for name, c := range map[string]struct {
		config, version, variable, file, content string
		choices                                  Choices
		want                                     string
	}{
		"no key":            {choices: usual, want: "+fallback_without_key"},
		"key in variable":   {choices: usual, variable: "OPENAI_API_KEY=k"},
		"irregular name":    {choices: fallback("google/g"), variable: "GEMINI_API_KEY=k"},
		"key in .env":       {choices: usual, file: ".env", content: "export OPENAI_API_KEY='k'\r\n"},
		"key in config":     {choices: fallback("lab/m"), config: `{models: {providers: {lab: {apiKey: "k"}}}}`},
		"unset variable":    {choices: fallback("lab/m"), config: `{models: {providers: {lab: {apiKey: "${GONE}"}}}}`, want: "+fallback_without_key"},
		"profile declared":  {choices: usual, config: `{auth: {profiles: {x: {provider: "openai"}}}}`},
		"profile stored":    {choices: usual, file: "agents/main/agent/auth-profiles.json", content: `{"profiles": {"openai:default": {}}}`},
		"gateway.env":       {choices: usual, file: "../.config/openclaw/gateway.env", content: "OPENAI_API_KEY=k"},
		"secret store":      {choices: fallback("lab/m"), config: `{models: {providers: {lab: {apiKey: {source: "store", id: "K"}}}}}`},
		"unset shorthand":   {choices: fallback("lab/m"), config: `{models: {providers: {lab: {apiKey: "$GONE"}}}}`, want: "+fallback_without_key"},
		"login shell":       {choices: usual, variable: "OPENCLAW_LOAD_SHELL_ENV=1"},
		"profile by any id": {choices: usual, file: "state/openclaw.sqlite", content: `{"work":{"type":"api_key","provider":"openai"}}`},
		"agent's models":    {choices: usual, file: "agents/main/agent/models.json", content: `{"providers": {"openai": {"apiKey": "k"}}}`},
		"no provider":       {choices: fallback("gpt"), want: "+fallback_unknown"},
		"2026.5.20":         {choices: usual, variable: "OPENAI_API_KEY=k", version: "2026.5.20", want: "+fallback_reply_lost"},
		"2026.7.1-2":        {choices: usual, variable: "OPENAI_API_KEY=k", version: "2026.7.1-2"},
		"older release":     {version: "2026.4.1", want: "+openclaw_too_old"},
		"undeclared":        {choices: Choices{ModelTimeout: time.Minute}, config: `{agents: {defaults: {model: "lab/m"}}}`, want: "+model_timeout_not_set"},
		"no model":          {choices: Choices{ModelTimeout: time.Minute}, config: `{}`, want: "+model_timeout_unused"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, plain, c.variable)
			s.target.Version = c.version
			if c.config != "" {
				s.write("openclaw.json", c.config)
			}
			if c.file != "" {
				s.write(c.file, c.content)
			}
			// A new run starts with no warnings, so each call raises them all.
			for range 2 {
				if got := described(s.apply(c.choices, Sandbox{})); got != c.want {
					t.Errorf("reports = %q, want %q", got, c.want)
				}
			}
			if got, want := described(s.remove()), strings.ReplaceAll(c.want, "+", "-"); got != want {
				t.Errorf("after remove, reports = %q, want %q", got, want)
			}
		})
	}
}

func TestTheUsersOwnFolderInTheWorkspaceLosesNothing(t *testing.T) {
	s := newScratch(t, `{"plugins": {"deny": ["clawguest-guard"]}}`)
	s.write("workspace/.clawguest/.gitignore", "*.tmp\n")
	s.write("workspace/.clawguest/AGENTS.md", "mine")
	dir := filepath.Join(s.home, ".openclaw/workspace", noteFolder)
	s.apply(Choices{}, Sandbox{})
	contains(t, read(t, filepath.Join(dir, noteFile)), "elevated exec is unavailable")
	s.remove()
	info, err := os.Stat(dir)
	testenv.Must(t, err)
	if info.Mode().Perm() != 0o700 || read(t, dir+"/.gitignore") != "*.tmp\n" || read(t, dir+"/AGENTS.md."+digest([]byte("mine"))) != "mine" {
		t.Errorf("the folder has the mode %s, or a file has changed", info.Mode())
	}
}
