package journal

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Changes signals, until ctx ends, that After or Document may have something new:
// a process appended, the file was made or replaced, or a guest came or went.
// Signals are coalesced, and the channel is never closed. Call it before the
// first read, and no change is missed.
func (r *Reader) Changes(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	go r.watch(ctx, r.folder.outline(), changes)
	return changes
}

// outline is what can be seen of the folder without reading a file.
type outline struct {
	folder, identity, log uint64 // inodes, or 0
	size, modified        int64
	held                  bool
}

func (f folder) outline() outline {
	stat := func(path string) (found syscall.Stat_t) {
		_ = syscall.Stat(path, &found) // a missing file has the zero value
		return found
	}
	file := stat(f.path(logName))
	return outline{stat(string(f)).Ino, stat(f.path(identityName)).Ino, file.Ino, file.Size, file.Mtim.Nano(), f.isLocked(aliveByte)}
}

// watch looks at the folder after each event. It also polls, since a guest's death raises none.
func (r *Reader) watch(ctx context.Context, seen outline, changes chan<- struct{}) {
	var events folderEvents
	defer events.close()
	for ctx.Err() == nil {
		events.follow(string(r.folder))
		if now := r.folder.outline(); now != seen {
			seen = now
			select {
			case changes <- struct{}{}:
			default:
			}
		}
		events.wait(ctx, time.After(r.pollEvery))
	}
}

// folderEvents is an inotify watch that may not be had: the folder can be missing,
// and the number of watches is limited.
type folderEvents struct {
	watcher *fsnotify.Watcher
	folder  os.FileInfo
}

// follow reports whether the folder now at dir is being watched.
func (e *folderEvents) follow(dir string) bool {
	folder, err := os.Stat(dir)
	if err == nil && e.watcher != nil && os.SameFile(folder, e.folder) {
		return true
	}
	e.close()
	if err != nil {
		return false
	}
	if e.watcher, err = fsnotify.NewWatcher(); err != nil {
		return false
	}
	if e.folder = folder; e.watcher.Add(dir) != nil {
		e.close()
	}
	return e.watcher != nil
}

func (e *folderEvents) wait(ctx context.Context, poll <-chan time.Time) {
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if e.watcher != nil {
		events, overflows = e.watcher.Events, e.watcher.Errors
	}
	for {
		select {
		case event := <-events:
			switch filepath.Base(event.Name) {
			case logName, identityName:
			case e.folder.Name():
				// The watch ends with its folder, whose successor may get the same inode.
				e.close()
			default:
				continue
			}
		case <-overflows:
		case <-poll:
		case <-ctx.Done():
		}
		return
	}
}

func (e *folderEvents) close() {
	if e.watcher != nil {
		_ = e.watcher.Close()
		e.watcher = nil
	}
}
