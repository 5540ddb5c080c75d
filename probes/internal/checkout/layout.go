package checkout

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// layout says where the parts of a checkout are. A linked worktree keeps its HEAD
// and index in gitDir, and shares the objects, refs and config in commonDir.
type layout struct {
	dir, gitDir, commonDir string
}

// Locate finds the git folder of the checkout in dir from a few stats. The verdict
// stays Healthy throughout any work that git does in the checkout.
func Locate(dir string) (gitDir string, verdict Verdict) {
	found, verdict := locate(dir)
	return found.gitDir, verdict
}

func locate(dir string) (layout, Verdict) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return layout{}, refusalFor(err, Missing)
	}
	l := layout{dir: dir, gitDir: filepath.Join(dir, ".git")}
	info, err := os.Stat(l.gitDir)
	switch {
	case err != nil && holdsOnly(dir, ""):
		return l, EmptyFolder
	case err != nil:
		return l, refusalFor(err, NotACheckout)
	case !info.IsDir():
		line, err := readLine(l.gitDir)
		target, ok := strings.CutPrefix(line, "gitdir: ")
		if !ok {
			return l, refusalFor(err, NotACheckout)
		}
		l.gitDir = follow(dir, target)
	default:
		l.gitDir = follow(dir, ".git")
	}
	l.commonDir = l.gitDir
	if target, err := readLine(filepath.Join(l.gitDir, "commondir")); err == nil {
		l.commonDir = follow(l.gitDir, target)
	}
	for _, part := range []string{l.own("HEAD"), l.common("objects"), l.common("refs")} {
		if _, err := os.Lstat(part); err != nil {
			return l, refusalFor(err, NotACheckout)
		}
	}
	return l, l.checkPlainFiles()
}

// checkPlainFiles returns Damaged if one of git's files is a FIFO, a device or the like,
// which git would wait on or read without end.
func (l layout) checkPlainFiles() Verdict {
	for _, path := range []string{
		l.own("HEAD"), l.own("index"), l.own("commondir"), l.own("config.worktree"), l.common("config"),
		l.common("packed-refs"), l.common("shallow"), l.common("info/grafts"), l.common("objects/info/alternates"),
	} {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return Damaged
		}
	}
	return Healthy
}

func (l layout) own(name string) string    { return filepath.Join(l.gitDir, name) }
func (l layout) common(name string) string { return filepath.Join(l.commonDir, name) }

func (l layout) lock() string {
	if path := l.own("index.lock"); exists(path) {
		return path
	}
	return ""
}

func (l layout) hasPacks() bool {
	return exists(l.common("objects/pack")) && !holdsOnly(l.common("objects/pack"), "")
}

// hasEmptyObject reports whether a loose object is empty, as a power cut can leave one.
func (l layout) hasEmptyObject() bool {
	folders, _ := os.ReadDir(l.common("objects"))
	for _, folder := range folders {
		if len(folder.Name()) != len("ff") || !folder.IsDir() {
			continue
		}
		objects, _ := os.ReadDir(l.common("objects/" + folder.Name()))
		for _, object := range objects {
			if info, err := object.Info(); err == nil && info.Size() == 0 {
				return true
			}
		}
	}
	return false
}

func refusalFor(err error, otherwise Verdict) Verdict {
	if errors.Is(err, fs.ErrPermission) {
		return Unreadable
	}
	return otherwise
}

// follow resolves a path that a file in base holds. It does not clean the path
// first, since ".." after a symbolic link leaves the link's target.
func follow(base, target string) string {
	if !filepath.IsAbs(target) {
		target = base + "/" + target
	}
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		return resolved
	}
	return target
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// holdsOnly reports whether dir is a folder with nothing in it but, at most, name.
func holdsOnly(dir, name string) bool {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(2)
	return len(names) == 0 || len(names) == 1 && names[0] == name
}

var errNotPlain = errors.New("not a regular file of a sensible size")

// openPlain opens a regular file, and never waits as opening a FIFO does.
func openPlain(path string) (*os.File, int64, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, 0, errNotPlain
	}
	return file, info.Size(), nil
}

// maxTextBytes bounds the config files and the like that are read whole.
const maxTextBytes = 4 << 20

func readText(path string) (string, error) {
	file, size, err := openPlain(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if size > maxTextBytes {
		return "", errNotPlain
	}
	text, err := io.ReadAll(io.LimitReader(file, maxTextBytes))
	return string(text), err
}

func readLine(path string) (string, error) {
	text, err := readText(path)
	return strings.TrimRight(text, "\r\n"), err
}
