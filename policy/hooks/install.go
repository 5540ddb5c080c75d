// Package hooks tells Claude Code and Codex about their sandbox. It installs hooks in the
// programs' system folders, and is what those hooks run. It touches no file of the user's.
//
// This package is not Go API.
package hooks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// commandSuffix follows the path of clawguest in each hook, and tells ours from any others. The
// programs block a turn on some exit codes, so the command succeeds even if clawguest is gone.
const commandSuffix = " policy hook 2>/dev/null || true"

// timeoutSeconds is how long a program waits for a hook before it goes on without it.
const timeoutSeconds = 10

// target is a file that a program reads its hooks from, with no step to trust them.
type target struct {
	path string
	// events are those that get a hook.
	events []string
}

var targets = []target{
	{"/etc/claude-code/managed-settings.d/50-clawguest.json", []string{promptEvent, sessionEvent, toolEvent, toolFailureEvent}},
	// An administrator may have hooks in this one too.
	{"/etc/codex/hooks.json", []string{promptEvent, sessionEvent, toolEvent}},
}

// matchers limit the events to commands, and to the start of a session that has been compacted.
var matchers = map[string]string{toolEvent: "Bash", toolFailureEvent: "Bash", sessionEvent: "compact"}

// Installed reports whether either program has the hooks.
func Installed() bool { return slices.ContainsFunc(targets, target.installed) }

func (t target) installed() bool {
	data, _ := os.ReadFile(t.path)
	return bytes.Contains(data, []byte(" policy hook 2"))
}

// Change is the new content of a file. With none, the file is deleted.
type Change struct {
	Path    string
	Content []byte
}

// PlanInstall returns the changes that make the hooks run program, which is clawguest's absolute path.
func PlanInstall(program string) ([]Change, error) {
	return plan(targets, "'"+strings.ReplaceAll(program, "'", `'\''`)+"'"+commandSuffix)
}

// PlanRemoval returns the changes that take the hooks out.
func PlanRemoval() ([]Change, error) {
	return plan(slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return !t.installed() }), "")
}

func plan(targets []target, command string) (changes []Change, err error) {
	for _, t := range targets {
		old, err := os.ReadFile(t.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the hooks: %w; run this as root", err)
		}
		content, err := t.edit(old, command)
		if err != nil {
			return nil, fmt.Errorf("cannot use %s: %w; correct it or move it away, and run this again", t.path, err)
		}
		if !bytes.Equal(old, content) {
			changes = append(changes, Change{t.path, content})
		}
	}
	return changes, nil
}

// edit replaces our hooks in a file's content with ones that run command, or with none if
// that is empty. All else is kept. It returns nil if nothing is left.
func (t target) edit(old []byte, command string) ([]byte, error) {
	root := json5.NewObject()
	if len(bytes.TrimSpace(old)) > 0 {
		var err error
		if root, err = json5.Parse(old); err != nil {
			return nil, err
		}
	}
	before, hooks := root.Clone(), cmp.Or(root.Get("hooks"), json5.NewObject())
	if root.Kind() != json5.Object || hooks.Kind() != json5.Object {
		return nil, errors.New(`it is not an object with an object called "hooks"`)
	}
	for _, event := range t.events {
		list := cmp.Or(hooks.Get(event), json5.NewArray())
		if list.Kind() != json5.Array {
			return nil, fmt.Errorf("its hooks for %s are not a list", event)
		}
		groups := slices.DeleteFunc(slices.Clone(list.Items()), withoutOurs)
		if command != "" {
			groups = append(groups, newGroup(event, command))
		}
		setUnlessEmpty(hooks, event, json5.NewArray(groups...), len(groups))
	}
	setUnlessEmpty(root, "hooks", hooks, len(hooks.Keys()))
	switch {
	case len(root.Keys()) == 0:
		return nil, nil
	case root.Equal(before):
		return old, nil
	default:
		return root.Indented(), nil
	}
}

func setUnlessEmpty(object *json5.Value, key string, value *json5.Value, size int) {
	if size == 0 {
		object.Delete(key)
	} else {
		object.Set(key, value)
	}
}

// withoutOurs takes our hook out of a group, and reports whether that has emptied it.
func withoutOurs(group *json5.Value) (emptied bool) {
	hooks := group.Get("hooks")
	others := slices.DeleteFunc(slices.Clone(hooks.Items()), func(hook *json5.Value) bool {
		return strings.HasSuffix(hook.Get("command").Text(), commandSuffix)
	})
	if len(others) == len(hooks.Items()) {
		return false
	}
	hooks.SetItems(others)
	return len(others) == 0
}

func newGroup(event, command string) *json5.Value {
	hook, group := json5.NewObject(), json5.NewObject()
	hook.Set("type", json5.NewString("command"))
	hook.Set("command", json5.NewString(command))
	hook.Set("timeout", json5.NewInt(timeoutSeconds))
	if matcher := matchers[event]; matcher != "" {
		group.Set("matcher", json5.NewString(matcher))
	}
	group.Set("hooks", json5.NewArray(hook))
	return group
}

// Apply makes the change.
func (c Change) Apply() error {
	err := c.write()
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("cannot change the hooks: %w; run this as root, while the image is built", err)
	}
	return err
}

func (c Change) write() error {
	path, mode := c.Path, fs.FileMode(0o644)
	// A link is the administrator's, and so is a file's mode.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	switch {
	case c.Content != nil:
	case path != c.Path:
		c.Content = []byte("{}\n")
	default:
		err := os.Remove(path)
		// Folders that are now empty go too.
		for dir := filepath.Dir(path); dir != "/etc" && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
		return err
	}
	// The agent is another user, and must be able to read the file whatever root's umask.
	defer syscall.Umask(syscall.Umask(0o022))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.WriteSynced(path, c.Content, mode)
}
