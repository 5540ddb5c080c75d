// Package hooks tells Claude Code and Codex about their sandbox. It installs hooks in the
// programs' system folders, and is what those hooks run. It touches no file in a home folder.
//
// This package is not Go API.
package hooks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/userfile"
)

// target is a file that a program reads its hooks from, with no step to trust them.
type target struct {
	program, path string
	// events are those that get a hook.
	events []string
}

var targets = []target{
	{"Claude Code", "/etc/claude-code/managed-settings.d/50-clawguest.json", []string{promptEvent, sessionEvent, toolStartEvent, toolEvent, toolFailureEvent}},
	// An administrator may have hooks in this one too.
	{"Codex", "/etc/codex/hooks.json", []string{promptEvent, sessionEvent, toolStartEvent, toolEvent}},
}

// Installed reports whether either program has the hooks.
func Installed() bool { return slices.ContainsFunc(targets, target.installed) }

func (t target) installed() bool {
	data, _ := userfile.Read(t.path)
	// The rest of the command has characters that another writer of JSON may have escaped.
	return bytes.Contains(data, []byte(" policy hook 2"))
}

// Change is a planned change to one file.
type Change struct {
	Path string
	// old is nil for a file that does not exist yet.
	old, content []byte
	// remove says to delete the file, and found then says what else the install had made.
	remove bool
	found  level
}

// PlanInstall returns the changes that make the hooks run program, which is clawguest's absolute path.
// It warns on stderr of a file that its program may not read.
func PlanInstall(program string) ([]Change, error) { return planInstall(targets, program) }

// PlanRemoval returns the changes that take the hooks out.
func PlanRemoval() ([]Change, error) { return planRemoval(targets) }

func planInstall(targets []target, program string) (changes []Change, err error) {
	command := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'" + commandSuffix
	for _, t := range targets {
		old, err := userfile.Read(t.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, t.unusable(err)
		}
		content, err := withHooks(old, t.events, command, foundOnDisk(t.path))
		if err != nil {
			return nil, t.unusable(err)
		}
		if !json.Valid(content) {
			fmt.Fprintf(os.Stderr, "warning: %s may ignore all of %s, which is not strict JSON; take out any comments, trailing commas and byte-order mark\n", t.program, t.path)
		}
		if !bytes.Equal(old, content) {
			changes = append(changes, Change{Path: t.path, old: old, content: content})
		}
	}
	return changes, nil
}

func planRemoval(targets []target) (changes []Change, err error) {
	for _, t := range targets {
		if !t.installed() {
			continue
		}
		old, err := userfile.Read(t.path)
		if err != nil {
			return nil, t.unusable(err)
		}
		content, found, err := withoutHooks(old)
		if err != nil {
			return nil, t.unusable(err)
		}
		change := Change{Path: t.path, old: old, content: content, found: found}
		if before, isEmpty := cutEmptyObject(content); isEmpty && found == levelFile {
			change.content = before
		} else if isEmpty && found < levelFile {
			// A link that has been made since the install still needs the file.
			change.remove = found == levelLink || !isLinked(t.path)
		}
		if !bytes.Equal(old, change.content) {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (t target) unusable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot read %s: %w; run this as root", t.path, err)
	}
	return fmt.Errorf("cannot use %s: %w; correct it or move it away, and run this again", t.path, err)
}

// foundOnDisk returns the innermost level that exists, as far as the file.
func foundOnDisk(path string) level {
	exists := func(_ fs.FileInfo, err error) bool { return err == nil }
	folder := filepath.Dir(path)
	switch {
	case exists(os.Stat(path)):
		return levelFile
	case exists(os.Lstat(path)):
		return levelLink
	case exists(os.Stat(folder)):
		return levelFolder
	case exists(os.Stat(filepath.Dir(folder))):
		return levelParent
	default:
		return levelNothing
	}
}

// isLinked reports whether path is a symbolic link, or one of several hard links.
func isLinked(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && (stat.Mode&syscall.S_IFMT == syscall.S_IFLNK || stat.Nlink > 1)
}

// Apply makes the change.
func (c Change) Apply() error {
	var err error
	switch {
	case c.remove:
		err = c.removeFile()
	case c.old == nil:
		err = c.createFile()
	default:
		err = userfile.Rewrite(c.Path, c.old, c.content)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, userfile.ErrChanged):
		return fmt.Errorf("cannot change %s: %w; run this again", c.Path, err)
	default:
		return fmt.Errorf("cannot change the hooks: %w; run this as root, while the image is built", err)
	}
}

func (c Change) createFile() error {
	// The agent is another user, and must be able to read the file whatever root's umask.
	defer syscall.Umask(syscall.Umask(0o022))
	if err := os.MkdirAll(filepath.Dir(c.Path), 0o755); err != nil {
		return err
	}
	if foundOnDisk(c.Path) == levelLink {
		// Opening a link creates the file that it names, where a rename would replace the link.
		return os.WriteFile(c.Path, c.content, 0o644)
	}
	return atomicfile.WriteSynced(c.Path, c.content, 0o644)
}

// removeFile deletes the file, and the folders that the install made if they are now empty.
func (c Change) removeFile() error {
	file, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	if err := os.Remove(file); err != nil {
		return err
	}
	// Unlike os.Remove, Rmdir leaves a link to a folder alone.
	folder := filepath.Dir(c.Path)
	if c.found < levelFolder {
		_ = syscall.Rmdir(folder)
	}
	if c.found < levelParent {
		_ = syscall.Rmdir(filepath.Dir(folder))
	}
	return nil
}
