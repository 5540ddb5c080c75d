package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// configCopy stands in for a config that cannot be written, or must not be. It holds that config
// with its includes merged, and the policy. The gateway is started on it, and it follows the original.
type configCopy struct {
	Path string `json:"path"`
	// Of is the path of the original, and Digest identifies what that held when it was copied.
	Of     string `json:"of"`
	Digest string `json:"digest,omitempty"`
}

// CopyPath returns the config that a gateway must be started on to get the policy, or "" if that is its own.
func (p *Policy) CopyPath() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s, _ := p.loadState(); s.Copy != nil { // The next call that writes reports the error.
		return s.Copy.Path
	}
	return ""
}

// ownPath returns the path of the owner's config. The target is the copy for a clawguest
// that has the gateway's environment, such as one that the agent runs.
func (p *Policy) ownPath(s *state) string {
	if s.Copy != nil && s.Copy.Path == p.target.ConfigPath {
		return s.Copy.Of
	}
	return p.target.ConfigPath
}

// newCopy chooses a place for the copy: OpenClaw's state folder. Unless that is named, OpenClaw looks
// beside its config for other things too, and the copy of a config that has any must be beside it.
func (p *Policy) newCopy(own string) *configCopy {
	dir := openclawconfig.ConfigDir(p.target.Getenv)
	holds := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	if !slices.ContainsFunc([]string{".env", "extensions", "gateway", "hooks", "skills"}, holds) {
		dir = openclawconfig.StateDir(p.target.Getenv)
	}
	return &configCopy{Path: filepath.Join(dir, openclawconfig.CopyName), Of: own}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// planOnCopy makes a plan change the copy instead of the owner's config, and returns the config to add
// the policy to. What the gateway has written to the copy stays until the original changes.
func (p *Policy) planOnCopy(pl *plan, s *state) (*openclawconfig.Config, error) {
	own, err := p.baseOf(pl.before, s)
	if err != nil {
		return nil, err
	}
	merged := own.Unexpanded()
	pl.watched = append(pl.watched, own.Path, s.Copy.Path)
	pl.copy = &configCopy{Path: s.Copy.Path, Of: own.Path, Digest: digest([]byte(merged.String()))}
	pl.before, err = openclawconfig.Load(s.Copy.Path, p.target.Getenv)
	pl.recopy = err != nil || *pl.copy != *s.Copy
	if !pl.recopy {
		return p.baseOf(pl.before, s)
	}
	if err != nil {
		pl.before.Source = json5.NewObject()
	}
	return pl.before.With(merged)
}

// writeCopy writes the copy as a plan has it.
func (p *Policy) writeCopy(pl *plan, s *state) error {
	if pl.recopy {
		if err := p.keepIfEdited(s); err != nil {
			return err
		}
	}
	err := os.MkdirAll(filepath.Dir(pl.copy.Path), 0o700)
	if err == nil {
		err = atomicfile.WriteSynced(pl.copy.Path, pl.after.Source.Indented(), 0o600)
	}
	if err != nil {
		return unwritable(pl.copy.Path, err)
	}
	atomicfile.GiveToFolderOwner(pl.copy.Path)
	return nil
}

// keepIfEdited sets the copy aside if someone has changed it, as through the gateway's own settings page.
func (p *Policy) keepIfEdited(s *state) error {
	text, err := os.ReadFile(s.Copy.Path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if config, err := openclawconfig.Load(s.Copy.Path, p.target.Getenv); err == nil && json.Valid(text) {
		if source, err := p.withoutPolicy(config, s); err == nil && digest([]byte(source.String())) == s.Copy.Digest {
			return nil
		}
	}
	return setAside(s.Copy.Path, text)
}

// dropCopy deletes the copy, if there is one.
func (p *Policy) dropCopy(s *state) error {
	if s.Copy == nil {
		return nil
	}
	if err := p.keepIfEdited(s); err != nil {
		return err
	}
	removeFile(s.Copy.Path)
	s.Copy = nil
	return nil
}

// mayWrite reports whether the config looks as if it could be replaced. So does a writable file
// that is mounted by itself; the write then fails, and the copy is made again.
func (p *Policy) mayWrite(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	return err == nil && !openclawconfig.ReadOnly(p.target.Getenv) &&
		unix.Access(target, unix.W_OK) == nil && unix.Access(filepath.Dir(target), unix.W_OK) == nil
}
