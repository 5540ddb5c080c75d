package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// Form is a way to run one of the programs.
type Form struct {
	Name, Program string
	// OneShot says that it takes one prompt on its command line, and then exits.
	OneShot bool
	args    string
}

// The forms in which the programs print their turns as JSON lines.
var (
	ClaudeOneShot   = Form{"one-shot", Claude, true, "-p --output-format stream-json --verbose"}
	ClaudeLongLived = Form{"long-lived", Claude, false, "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages"}
	CodexExec       = Form{"exec", Codex, true, "exec --json --skip-git-repo-check"}
	CodexAppServer  = Form{"app-server", Codex, false, "app-server --listen stdio://"}
)

// Forms lists the release's two forms.
func (r Release) Forms() []Form {
	return slices.DeleteFunc([]Form{ClaudeOneShot, ClaudeLongLived, CodexExec, CodexAppServer}, func(f Form) bool { return f.Program != r.Program })
}

// Agent is a release in one form, set up in a sandbox to talk to a scripted model.
type Agent struct {
	*sandbox.Sandbox
	Release Release
	Form    Form
	Model   *model.Server
	// Flags follow those of the form.
	Flags []string
	// Launcher is a command that executes its arguments, which are the program's command line.
	Launcher []string
	// Restricted leaves the program's own permission checks on.
	Restricted bool
	// Wrapped puts it beneath a script that passes its output on, and lives on after it.
	Wrapped bool
	// Wrapper, if set, is that script's text, with %[1]s for the command.
	Wrapper string
	// KeepsStdinOpen leaves it to the test to end the input of a one-shot form.
	KeepsStdinOpen bool
}

const codexConfig = `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false
shell_snapshot = false

[model_providers.scripted]
name = "scripted"
base_url = %q
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 1
`

// New sets the release up in s, with a model of its own. A failed call is tried once more.
func New(s *sandbox.Sandbox, release Release, form Form) *Agent {
	s.T.Helper()
	a := &Agent{Sandbox: s, Release: release, Form: form, Model: model.Start(s.T)}
	release.Enter(s)
	if release.Program == Claude {
		ConfigureClaude(s, a.Model)
	} else {
		ConfigureCodex(s, a.Model)
	}
	// Claude Code will not skip its permission checks for root.
	s.DropRoot()
	return a
}

// Enter puts the release on the sandbox's PATH, and gives it a shell and a folder for temporary files.
func (r Release) Enter(s *sandbox.Sandbox) {
	s.T.Helper()
	s.Setenv("PATH="+r.path(s.T), "SHELL=/bin/bash", "TMPDIR="+filepath.Dir(s.Write("tmp/.keep", "")))
}

// ConfigureClaude points Claude Code at the model.
func ConfigureClaude(s *sandbox.Sandbox, server *model.Server) {
	s.Setenv("ANTHROPIC_BASE_URL="+server.BaseURL(model.Anthropic), "ANTHROPIC_API_KEY=not-a-key",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_MAX_RETRIES=1")
}

// ConfigureCodex points Codex at the model.
func ConfigureCodex(s *sandbox.Sandbox, server *model.Server) {
	s.Setenv("SCRIPTED_API_KEY=not-a-key")
	s.Write(".codex/config.toml", fmt.Sprintf(codexConfig, server.BaseURL(model.Responses)))
}

// Provider sets a key of Codex's provider table to a TOML value.
func (a *Agent) Provider(key, value string) {
	a.Flags = append(a.Flags, "-c", "model_providers.scripted."+key+"="+value)
}

// argv is the command line, with the prompt if the form takes it there.
func (a *Agent) argv(prompt string) []string {
	argv := slices.Concat(a.Launcher, []string{a.Release.Program}, strings.Fields(a.Form.args), a.Flags)
	switch {
	case a.Release.Program == Claude && a.Restricted:
		argv = append(argv, "--permission-mode", "default")
	case a.Release.Program == Claude:
		argv = append(argv, "--dangerously-skip-permissions")
	case !a.Restricted:
		argv = append(argv, "-c", "sandbox_mode=danger-full-access", "-c", "approval_policy=never")
	}
	if a.Form.OneShot {
		argv = append(argv, "--", prompt)
	}
	if !a.Wrapped {
		return argv
	}
	script := cmp.Or(a.Wrapper, "%[1]s | cat\nexec sleep 1000")
	return []string{a.Write("wrapper", "#!/bin/sh\n"+fmt.Sprintf(script, "'"+strings.Join(argv, "' '")+"'")+"\n")}
}
