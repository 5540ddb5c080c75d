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
func (j *Journal) Changes(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	j.mu.Lock()
	j.watchers[changes] = struct{}{}
	j.mu.Unlock()
	seen := j.look()
	go func() {
		j.watch(ctx, seen, changes)
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.watchers, changes)
	}()
	return changes
}

func signal(changes chan<- struct{}) {
	select {
	case changes <- struct{}{}:
	default:
	}
}

func (j *Journal) wake() {
	for changes := range j.watchers {
		signal(changes)
	}
}

func (j *Journal) wakeIfNews(before position) {
	if j.position() != before {
		j.wake()
	}
}

// outline is what can be seen of the folder without reading a file.
type outline struct {
	folder, identity, log uint64 // inodes, or 0
	size, modified        int64
	held                  bool
}

func (j *Journal) look() outline {
	stat := func(path string) (found syscall.Stat_t) {
		_ = syscall.Stat(path, &found)
		return found
	}
	file := stat(j.path(logName))
	return outline{stat(j.dir).Ino, stat(j.path(identityName)).Ino, file.Ino, file.Size, file.Mtim.Nano(), isLocked(j.dir, aliveByte)}
}

// watch looks at the folder after each event. It also polls, unless events tell it
// all: a guest's death raises none, so only the guest itself can do without.
func (j *Journal) watch(ctx context.Context, seen outline, changes chan<- struct{}) {
	var events folderEvents
	defer events.close()
	for ctx.Err() == nil {
		watching := events.follow(j.dir)
		now := j.look()
		if now != seen {
			seen = now
			signal(changes)
		}
		j.mu.Lock()
		holding := j.holding
		j.mu.Unlock()
		var poll <-chan time.Time
		switch {
		case !holding:
			poll = time.After(j.pollEvery)
		case !watching || now.log == 0:
			poll = time.After(j.retryAfter)
		}
		events.wait(ctx, poll)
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
