package journal

import (
	"context"
	"path/filepath"
	"syscall"

	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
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

// watch compares the folder's outline after each event. It also polls, since a guest's death raises no event.
func (r *Reader) watch(ctx context.Context, seen outline, changes chan<- struct{}) {
	watcher := filewatch.New()
	defer watcher.Close()
	relevant := func(event filewatch.Event) bool {
		name := filepath.Base(event.Path)
		return name == logName || name == identityName
	}
	for ctx.Err() == nil {
		watcher.Watch([]string{string(r.folder)}, relevant)
		if now := r.folder.outline(); now != seen {
			seen = now
			sleep.Nudge(changes)
		}
		watcher.Wait(ctx, r.pollEvery)
	}
}
