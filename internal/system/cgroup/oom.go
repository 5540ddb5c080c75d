package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// OOMCounterPath is the file whose "oom_kill" line counts kills, or "" if there is none.
func (g *Group) OOMCounterPath() string {
	file := "memory.events"
	if g.memory.v1 {
		file = "memory.oom_control"
	}
	if dir, ok := g.memory.nearest(file); ok {
		return filepath.Join(dir, file)
	}
	return ""
}

// OOMKills reads the counter, and reports whether it could. The kernel raises it
// before it sends the signal, so it is up to date once a victim has been reaped.
func (g *Group) OOMKills() (int64, bool) {
	return keyed(read(g.OOMCounterPath(), ""), "oom_kill")
}

const (
	// oomPoll is for sandboxes that allow no watch, such as a read-only v1 mount.
	oomPoll = 500 * time.Millisecond
	// oomSettle follows each event. v1 signals before it has counted the kill, and
	// v2 signals a hundred times a second while it only drops cache.
	oomSettle = 50 * time.Millisecond
)

// WatchOOM calls look whenever the counter may have risen, until ctx ends.
func (g *Group) WatchOOM(ctx context.Context, look func()) {
	path := g.OOMCounterPath()
	if path == "" {
		return
	}
	watch := watchEventsFile
	if g.memory.v1 {
		watch = watchEventFD
	}
	// Whatever ends the watch early, polling takes over.
	_ = watch(ctx, path, func() {
		select {
		case <-ctx.Done():
		case <-time.After(oomSettle):
			look()
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(oomPoll):
			look()
		}
	}
}

func watchEventsFile(ctx context.Context, path string, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := watcher.Add(path); err != nil {
		return err
	}
	for {
		changed()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-watcher.Errors:
			return err
		case <-watcher.Events:
		}
	}
}

// watchEventFD uses v1's own interface, since inotify never fires there.
func watchEventFD(ctx context.Context, path string, changed func()) error {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return err
	}
	events := os.NewFile(uintptr(fd), "oom events")
	defer events.Close()
	if err := subscribe(fd, path); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { events.Close() })()
	for {
		changed()
		if _, err := events.Read(make([]byte, 8)); err != nil {
			return err
		}
	}
}

func subscribe(eventFD int, path string) error {
	counter, err := os.Open(path)
	if err != nil {
		return err
	}
	defer counter.Close()
	control, err := os.OpenFile(filepath.Join(filepath.Dir(path), "cgroup.event_control"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(control, "%d %d", eventFD, counter.Fd())
	return errors.Join(err, control.Close())
}
