package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// fileWatch tells of changes to files. It watches their folders, since a file
// that is replaced by rename takes its own watch with it.
type fileWatch struct {
	// notifier is nil where the kernel has no inotify instance left to give.
	notifier *fsnotify.Watcher
	paths    []string
	// blind says that some folder is not watched, so that only polling finds a change.
	blind bool
}

func newFileWatch() *fileWatch {
	notifier, _ := fsnotify.NewWatcher()
	return &fileWatch{notifier: notifier}
}

func (f *fileWatch) close() {
	if f.notifier != nil {
		_ = f.notifier.Close()
	}
}

// follow replaces the files of interest, and renews the watch on any folder that was replaced.
func (f *fileWatch) follow(paths []string) {
	f.paths, f.blind = nil, false
	for _, path := range paths {
		f.paths = append(f.paths, path)
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			f.paths = append(f.paths, target)
		}
	}
	for _, path := range f.paths {
		f.blind = f.notifier == nil || f.notifier.Add(filepath.Dir(path)) != nil || f.blind
	}
}

func (f *fileWatch) channels() (<-chan fsnotify.Event, <-chan error) {
	if f.notifier == nil {
		return nil, nil
	}
	return f.notifier.Events, f.notifier.Errors
}

// concerns goes by the last element, since an event names one of the ways to a folder that has several.
func (f *fileWatch) concerns(event fsnotify.Event) bool {
	return slices.ContainsFunc(f.paths, func(path string) bool {
		return filepath.Base(path) == filepath.Base(event.Name) || filepath.Dir(path) == event.Name
	})
}

// fingerprint differs whenever one of the files has been changed, replaced or deleted.
func fingerprint(paths []string) string {
	var out strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprint(&out, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
		out.WriteByte(';')
	}
	return out.String()
}
