// Package policy makes OpenClaw match its sandbox. It merges a few keys into
// openclaw.json, installs the guard plugin, writes the agent's note, and puts all
// three back when something overwrites them.
//
// This package is not Go API, and may change in any release.
package policy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// CheckName is the config's name in the checklist.
const CheckName = "config"

// Target says what a policy applies to.
type Target struct {
	// ConfigPath is openclaw.json, and StateDir the guest's own folder.
	ConfigPath, StateDir string
	// Version is the installed OpenClaw release. With "", only keys that every supported release accepts are written.
	Version string
	// Getenv reads the gateway's environment.
	Getenv func(string) string
}

// Choices are the operator's part of the policy.
type Choices struct {
	// Fallbacks are tried after the models that the config already names.
	Fallbacks []string `json:"fallbacks,omitempty"`
	// ModelTimeout is how long a model may be silent, rounded up to seconds. Zero leaves it alone.
	ModelTimeout time.Duration `json:"model_timeout_ns,omitempty"`
	// KeepRefusing has the guard refuse every elevated call, not just a turn's first two.
	KeepRefusing bool `json:"keep_refusing,omitempty"`
}

// Validate returns an error for choices that no config could satisfy.
func (c Choices) Validate() error {
	for _, model := range c.Fallbacks {
		if model == "" || strings.ContainsFunc(model, unicode.IsSpace) || strings.Contains(model, ",") || strings.Trim(model, "/") != model {
			return fmt.Errorf("fallback %q is not a model; give one at a time, as provider/model", catalog.Subject(model))
		}
	}
	if c.ModelTimeout != 0 && (c.ModelTimeout < time.Second || c.ModelTimeout > 24*time.Hour) {
		return fmt.Errorf("a model timeout of %s is out of range; give one between 1s and 24h, such as 90s", c.ModelTimeout)
	}
	return nil
}

// Sandbox holds the facts that the policy follows and that the note tells. A zero field is unknown, or no limit.
type Sandbox struct {
	Capabilities map[string]report.Capability `json:"capabilities,omitempty"`
	// LocalBrowser says that a browser is installed, whatever the config allows.
	LocalBrowser bool         `json:"local_browser,omitempty"`
	Repositories []Repository `json:"repositories,omitempty"`
	MemoryBytes  int64        `json:"memory_bytes,omitempty"`
	CPUs         float64      `json:"cpus,omitempty"`
	// OOMCounter is the path of a file with an "oom_kill N" line.
	OOMCounter string `json:"oom_counter,omitempty"`
	// LastFailure is what ended the agent's last start.
	LastFailure *report.Failure `json:"last_failure,omitempty"`
}

// Repository is a checkout that the agent works in.
type Repository struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
}

// Result is what a call did or, for a dry run, would do.
type Result struct {
	// Changed says whether the file's content changes, and Changes lists the keys that do.
	Changed bool
	Changes []Change
	// Reformatted says that the file is rewritten as strict JSON for claw-bridge, so its comments are in the backup until the policy is removed.
	Reformatted bool
	// Backup is the path of the copy that this call made, if it made one.
	Backup string
	// Finding is the passing check.
	Finding catalog.Finding
	// Warnings are all the active ones. Reports raise them, and clear those that no longer hold.
	Warnings []report.Note
	Reports  []report.Report
	// Tools is what the config allows afterwards.
	Tools openclawconfig.Tools
}

// Policy applies to one target. It is safe for concurrent use, and beside other processes.
type Policy struct {
	target  Target
	timings timings

	mu sync.Mutex
	// known is the last state read or saved, which is used if the state file is lost. mu guards it.
	known *state
	// workspaceBreaker covers the writes to the workspace. mu guards it.
	workspaceBreaker bounded.Breaker
}

// New returns the policy for target. It touches no file.
func New(target Target) *Policy {
	// The gateway has another working directory.
	for _, path := range []*string{&target.ConfigPath, &target.StateDir} {
		if absolute, err := filepath.Abs(*path); err == nil {
			*path = absolute
		}
	}
	if target.Getenv == nil {
		target.Getenv = os.Getenv
	}
	return &Policy{target: target, timings: defaultTimings}
}

// Remembered returns the choices of the last [Policy.Apply], in any process.
func (p *Policy) Remembered() Choices {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, _ := p.loadState() // The next call that writes reports the error.
	return s.Choices
}

// Apply writes the policy and remembers the choices. Its error is an *[Error], unless
// the choices are invalid. A sandbox without repositories or a last failure keeps
// those already in the note, so that `policy apply` beside a run does not erase them.
func (p *Policy) Apply(ctx context.Context, choices Choices, sandbox Sandbox) (result Result, err error) {
	if err := choices.Validate(); err != nil {
		return Result{}, err
	}
	err = p.locked(ctx, func(s *state) error {
		s.choose(choices, sandbox)
		result, err = p.enforce(ctx, s)
		return err
	})
	return result, err
}

// DryRun returns what [Policy.Apply] would do, and writes nothing.
func (p *Policy) DryRun(choices Choices, sandbox Sandbox) (Result, error) {
	if err := choices.Validate(); err != nil {
		return Result{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err := p.loadState()
	if err != nil {
		return Result{}, err
	}
	s.choose(choices, sandbox)
	plan, err := p.plan(&s)
	if err != nil {
		return Result{}, err
	}
	result := plan.result(s.Warnings)
	result.Reports = nil
	return result, nil
}

// BeforeStart writes all that a gateway reads as it starts: the plugin's folder,
// the note and, in case it was overwritten meanwhile, the config. It deletes the
// last gateway's marker. Its error is an *[Error]. After [Policy.Remove] it does nothing.
func (p *Policy) BeforeStart(ctx context.Context, sandbox Sandbox) (result Result, err error) {
	err = p.locked(ctx, func(s *state) error {
		// No gateway reads the copy now, so it can go if the config is writable again or the policy is removed.
		if s.Copy != nil && p.target.ConfigPath != s.Copy.Path && (s.Removed || p.mayWrite(p.target.ConfigPath)) {
			if err := errors.Join(p.dropCopy(s), p.saveState(s)); err != nil {
				return err
			}
		}
		if s.Removed {
			return nil
		}
		p.removeMarker()
		s.Sandbox = sandbox
		result, err = p.enforce(ctx, s)
		return err
	})
	return result, err
}

// WriteNote rewrites the note alone. The agent sees it in its next turn.
func (p *Policy) WriteNote(ctx context.Context, sandbox Sandbox) error {
	return p.locked(ctx, func(s *state) error {
		if s.Removed {
			return nil
		}
		// The config follows LocalBrowser, and would seem to have drifted if that changed here.
		sandbox.LocalBrowser = s.Sandbox.LocalBrowser
		s.Sandbox = sandbox
		return errors.Join(p.saveState(s), p.writeNote(ctx, s))
	})
}

// Remove undoes the policy's edits, except where someone has changed the value
// since, and deletes the plugin and the note. Its error is an *[Error].
func (p *Policy) Remove(ctx context.Context) (result Result, err error) {
	err = p.locked(ctx, func(s *state) error {
		result, err = p.withdrawEverywhere(s)
		if err != nil {
			return err
		}
		result.Reports = warningReports(s.Warnings, nil)
		// Until the config has stopped naming the folder, the gateway needs it to start.
		if err := os.RemoveAll(p.pluginDir()); err != nil {
			return unwritable(p.pluginDir(), err)
		}
		p.removeWorkspaceNote(ctx, s.NoteDir)
		removeFile(p.file(settingsFile))
		*s = state{Removed: true, Copy: s.Copy}
		return p.saveState(s)
	})
	return result, err
}
