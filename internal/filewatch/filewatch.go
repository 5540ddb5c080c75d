// Package filewatch wakes a polling loop early when files change. It says only that
// something may have changed, and the loop reads the files to learn what:
//
//	for ctx.Err() == nil {
//		watcher.Watch(folders, relevant)
//		read()
//		watcher.Wait(ctx, pollInterval)
//	}
//
// Watching before reading leaves no gap in which a change is missed. Where inotify is
// not available, as when the user's instances are used up, the loop just polls.
package filewatch

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/clawguest/clawguest/internal/sleep"
)

// Event is a change to a watched path, or to an entry of a watched folder.
type Event struct {
	Path string
	// Structural is true if the path was created, deleted or renamed, and false if only its content or mode changed.
	Structural bool
}

// Watcher watches a set of files and folders. It is safe for concurrent use.
type Watcher struct {
	changed  chan struct{}
	relevant atomic.Pointer[func(Event) bool]

	// mu guards the rest. It is held while a watch is added, which can hang on a dead mount.
	mu sync.Mutex
	// notifier is nil until there is something to watch, and while inotify is not available.
	notifier *fsnotify.Watcher
	// watched holds the file that each path named when its watch was added.
	watched        map[string]os.FileInfo
	closed, logged bool
}

// New returns a watcher that watches nothing yet.
func New() *Watcher {
	return &Watcher{changed: make(chan struct{}, 1), watched: map[string]os.FileInfo{}}
}

// Watch replaces the set of watched paths, renews the watch on any path that now names
// another file, and forgets earlier events. It reports whether every path is watched.
//
// Wait returns for the events that relevant accepts, or for all if it is nil, and whenever
// a watched path is itself deleted or renamed. relevant is called from another goroutine.
func (w *Watcher) Watch(paths []string, relevant func(Event) bool) (complete bool) {
	wanted := map[string]os.FileInfo{}
	for _, path := range paths {
		wanted[filepath.Clean(path)], _ = os.Stat(path) // nil for a path that is missing
	}
	filter := func(event Event) bool {
		_, self := wanted[event.Path]
		return self && event.Structural || relevant == nil || relevant(event)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.relevant.Store(&filter)
	select {
	case <-w.changed:
	default:
	}
	if w.closed {
		return false
	}
	w.removeStale(wanted)
	complete = true
	for path, file := range wanted {
		if w.watched[path] == nil && (file == nil || !w.add(path, file)) {
			complete = false
		}
	}
	return complete
}

// removeStale removes the watches that are no longer wanted, or whose path names another file.
func (w *Watcher) removeStale(wanted map[string]os.FileInfo) {
	if w.notifier == nil {
		return
	}
	// A watch ends with its file, whose successor may get the same inode number.
	active := w.notifier.WatchList()
	for path, file := range w.watched {
		if !os.SameFile(file, wanted[path]) || !slices.Contains(active, path) {
			_ = w.notifier.Remove(path) // It fails if the kernel has removed the watch already.
			delete(w.watched, path)
		}
	}
}

func (w *Watcher) add(path string, file os.FileInfo) (ok bool) {
	var err error
	if w.notifier == nil {
		w.notifier, err = fsnotify.NewWatcher()
		if err == nil {
			go w.forward(w.notifier)
		}
	}
	if err == nil {
		err = w.notifier.Add(path)
	}
	if err == nil {
		w.watched[path] = file
	} else if !w.logged && !errors.Is(err, fs.ErrNotExist) {
		w.logged = true
		log.Printf("cannot watch %s, so it is polled: %v", path, err)
	}
	return err == nil
}

// forward turns events into wake-ups until the notifier is closed. It never waits for the
// caller, because fsnotify can hold its own lock while it sends, which would block Watch.
func (w *Watcher) forward(notifier *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-notifier.Events:
			if !open {
				return
			}
			relevant := *w.relevant.Load()
			if !relevant(Event{Path: filepath.Clean(event.Name), Structural: event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename)}) {
				continue
			}
		case _, open := <-notifier.Errors: // Events may have been lost.
			if !open {
				return
			}
		}
		w.Wake()
	}
}

// Wake makes Wait return as if there had been an event.
func (w *Watcher) Wake() { sleep.Nudge(w.changed) }

// Wait returns true if there has been an event since the last Watch or Wait, or when one
// comes. It returns false when timeout passes or ctx ends.
func (w *Watcher) Wait(ctx context.Context, timeout time.Duration) (changed bool) {
	select {
	case <-w.changed:
		return true
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return false
}

// Close releases the watches in the background, so that a Watch that is stuck does not block it.
func (w *Watcher) Close() {
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.closed = true
		if w.notifier != nil {
			_ = w.notifier.Close() // Nothing was written, so nothing can be lost.
		}
	}()
}
