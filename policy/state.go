package policy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// The files in the state folder's policy folder. The plugin uses the last two.
const (
	stateFile    = "state.json"
	lockFile     = "lock"
	settingsFile = "guard.json"
	markerFile   = "guard.live"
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
	// Copy is set while the policy is in a copy of the config.
	Copy *configCopy `json:"copy,omitempty"`
	// Browser says that the agent has a browser tool that can work.
	Browser bool `json:"browser,omitempty"`
	// NoteDir is the folder that holds the note while the plugin cannot deliver it.
	NoteDir string `json:"note_dir,omitempty"`
	// Configs lists every config that has had the policy, since each profile has its own and all name one plugin.
	Configs []string `json:"configs,omitempty"`
	// Edits is a copy of the last undo log, and Written the digestOutsidePlugins of the config that had it.
	Edits    []edit        `json:"edits,omitempty"`
	Written  string        `json:"written,omitempty"`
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
	s.Removed, s.Choices, s.Withheld, s.Sandbox = false, choices, withheldNone, sandbox
}

func (p *Policy) file(name string) string { return filepath.Join(p.target.StateDir, "policy", name) }

// locked runs do with the state, while no other goroutine or process changes the policy.
func (p *Policy) locked(ctx context.Context, do func(*state) error) error {
	if err := os.MkdirAll(p.file(""), 0o700); err != nil {
		return unwritable(p.target.StateDir, err)
	}
	atomicfile.GiveToFolderOwner(p.file(""))
	lock, err := os.OpenFile(p.file(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return unwritable(p.target.StateDir, err)
	}
	defer lock.Close()
	atomicfile.GiveToFolderOwner(lock.Name())
	if err := acquire(ctx, lock); err != nil {
		return unwritable(p.target.StateDir, err)
	}
	// A child between fork and exec shares the descriptor, so closing it may not unlock.
	defer syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) //nolint:errcheck // It fails only on a bad descriptor.
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err := p.loadState()
	if err != nil {
		return err
	}
	return do(&s)
}

// lockTimeout limits the wait for the lock. It is far longer than any change takes:
// only a stopped process holds the lock for so long.
const lockTimeout = 15 * time.Second

var errLocked = errors.New("another clawguest process keeps the policy's lock; resume or end it if it is stopped")

// acquire takes the lock. It polls, since a blocking flock cannot be cancelled.
func acquire(ctx context.Context, lock *os.File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lockTimeout, errLocked)
	defer cancel()
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if !sleep.For(ctx, 5*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

// loadState reads the state file. If that is lost or damaged, it returns the last state that this
// process saw, or an empty one.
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
	} else if !errors.Is(err, fs.ErrNotExist) {
		log.Printf("cannot read the policy's state: %v", err)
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
	defer atomicfile.GiveToFolderOwner(path)
	return ensureFile(path, append(data, '\n'), 0o600)
}

// ensureFile writes a file only if its content or mode differs,
// so that a second run changes nothing and wakes no watcher.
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
