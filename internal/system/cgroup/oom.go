package cgroup

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/system/filewatch"
	"github.com/clawguest/clawguest/internal/system/sleep"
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
	// oomPoll is the polling interval where no watch is allowed, as on a read-only v1 mount.
	oomPoll = 500 * time.Millisecond
	// oomDebounce is the delay after each event. v1 signals before it has counted the kill,
	// and v2 signals a hundred times a second while it only drops cache.
	oomDebounce = 50 * time.Millisecond
)

// WatchOOM calls check whenever the counter may have risen, until ctx ends.
func (g *Group) WatchOOM(ctx context.Context, check func()) {
	path := g.OOMCounterPath()
	if path == "" {
		return
	}
	watch := watchEventsFile
	if g.memory.v1 {
		watch = watchEventFD
	}
	err := watch(ctx, path, func() {
		if sleep.For(ctx, oomDebounce) {
			check()
		}
	})
	if ctx.Err() == nil {
		log.Printf("cannot get OOM events, so the counter is polled: %v", err)
	}
	for sleep.For(ctx, oomPoll) {
		check()
	}
}

// watchEventsFile calls changed at once, and after each change to v2's memory.events.
func watchEventsFile(ctx context.Context, path string, changed func()) error {
	watcher := filewatch.New()
	defer watcher.Close()
	for ctx.Err() == nil {
		if !watcher.Watch([]string{path}, nil) {
			return errors.New("no inotify watch on " + path)
		}
		changed()
		watcher.Wait(ctx, time.Hour)
	}
	return ctx.Err()
}

// watchEventFD is watchEventsFile for v1, where inotify never fires and an eventfd does.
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
