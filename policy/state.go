package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// The files in the state folder's policy folder. The plugin knows the last two.
const (
	stateFile    = "state.json"
	lockFile     = "lock"
	settingsFile = "guard.json"
	markFile     = "guard.live"
)

const stateVersion = 1

// state is all that is needed to apply the policy again.
type state struct {
	Version int `json:"version"`
	// Removed tells a running guest that the policy is gone on purpose.
	Removed bool    `json:"removed,omitempty"`
	Choices Choices `json:"choices"`
	// Withheld is the part of the choices that is kept out of the config.
	Withheld withheld `json:"withheld,omitempty"`
	Sandbox  Sandbox  `json:"sandbox"`
	// Browser says that the agent has a browser tool that can work.
	Browser bool `json:"browser,omitempty"`
	// NoteDir is the folder that holds the note while the plugin cannot deliver it.
	NoteDir  string        `json:"note_dir,omitempty"`
	Edits    []edit        `json:"edits,omitempty"`
	Warnings []report.Note `json:"warnings,omitempty"`

	changedChoices bool
}

func (s *state) choose(choices Choices, sandbox Sandbox) {
	if len(sandbox.Repositories) == 0 {
		sandbox.Repositories = s.Sandbox.Repositories
	}
	sandbox.LastFailure = cmp.Or(sandbox.LastFailure, s.Sandbox.LastFailure)
	s.changedChoices = !slices.Equal(choices.Fallbacks, s.Choices.Fallbacks) ||
		choices.ModelTimeout != s.Choices.ModelTimeout || choices.KeepRefusing != s.Choices.KeepRefusing
	s.Removed, s.Choices, s.Withheld, s.Sandbox = false, choices, nothing, sandbox
}

func (p *Policy) file(name string) string { return filepath.Join(p.target.StateDir, "policy", name) }

// locked runs do with the state, while no other goroutine or process changes the policy.
func (p *Policy) locked(do func(*state) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := os.MkdirAll(p.file(""), 0o700); err != nil {
		return unwritable(p.target.StateDir, err)
	}
	lock, err := os.OpenFile(p.file(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return unwritable(p.target.StateDir, err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return unwritable(p.target.StateDir, err)
	}
	s, err := p.loadState()
	if err != nil {
		return err
	}
	return do(&s)
}

// loadState gives the last state that this process saw, or none, for a file that is lost or damaged.
func (p *Policy) loadState() (state, error) {
	var s state
	data, err := os.ReadFile(p.file(stateFile))
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if s.Version > stateVersion {
		return state{}, newError(catalog.PolicyNewerState, catalog.Facts{Name: p.file(stateFile)}, nil)
	}
	if err == nil {
		p.known = &s
	}
	return *cmp.Or(p.known, &state{}), nil
}

func (p *Policy) saveState(s *state) error {
	saved := *s
	saved.Version, saved.changedChoices = stateVersion, false
	p.known = &saved
	return writeJSON(p.file(stateFile), saved)
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return unwritable(path, err)
	}
	return ensureFile(path, append(data, '\n'), 0o600)
}

// ensureFile writes only if the file differs, so that a second run changes nothing and wakes no watcher.
func ensureFile(path string, data []byte, perm fs.FileMode) error {
	if info, err := os.Lstat(path); err == nil && info.Mode() == perm {
		if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, data) {
			return nil
		}
	}
	if err := atomicfile.Write(path, data, perm); err != nil {
		return unwritable(path, err)
	}
	return nil
}
