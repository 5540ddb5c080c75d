package cgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
)

// killCounter is what keeps the count of OOM kills steady. A cgroup gains and loses its memory
// files when its parent's cgroup.subtree_control is written, as nested Docker does.
type killCounter struct {
	mu sync.Mutex
	// path is the file in use. The count is that file's, plus offset.
	path   string
	offset int64
	// last holds the last reading at each level, since a parent's counter includes its children's.
	last map[string]int64
}

// OOMCounterPath is the file whose "oom_kill" line counts kills, or "" if there is none.
func (g *Group) OOMCounterPath() string {
	g.OOMKills()
	g.kills.mu.Lock()
	defer g.kills.mu.Unlock()
	return g.kills.path
}

// OOMKills reads the counter, and reports whether it could. The kernel raises it
// before it sends the signal, so it is up to date once a victim has been reaped.
func (g *Group) OOMKills() (int64, bool) {
	file := "memory.events"
	if g.memory.v1 {
		file = "memory.oom_control"
	}
	c := &g.kills
	c.mu.Lock()
	defer c.mu.Unlock()
	now, nearest := map[string]int64{}, ""
	for _, dir := range g.memory.dirs {
		if kills, ok := keyed(read(dir, file), "oom_kill"); ok {
			path := filepath.Join(dir, file)
			now[path], nearest = kills, cmp.Or(nearest, path)
			if g.memory.v1 {
				break // its files never come or go
			}
		}
	}
	if nearest == "" && g.vmBytes > 0 {
		// The root of cgroup v2 has no counter, and every kill on the machine is the sandbox's.
		if kills, ok := keyed(read(g.root, "proc/vmstat"), "oom_kill"); ok {
			nearest = filepath.Join(g.root, "proc/vmstat")
			now[nearest] = kills
		}
	}
	if nearest == "" {
		return 0, false
	}
	if kills, ok := now[c.path]; !ok || kills < c.last[c.path] {
		c.offset += c.last[c.path]
		if nearest != c.path {
			c.offset -= c.last[nearest]
		}
		c.path = nearest
	}
	c.last = now
	return now[c.path] + c.offset, true
}

// GroupKill reports whether the kernel, at the memory limit, kills all of this cgroup's
// processes together. The kubelet asks for that in each container, from Kubernetes 1.28 on.
func (g *Group) GroupKill() bool {
	if g.memory.v1 {
		return false
	}
	limited, limit := g.limited()
	return limit > 0 && slices.ContainsFunc(g.memory.dirs[:slices.Index(g.memory.dirs, limited)+1], func(dir string) bool {
		return read(dir, "memory.oom.group") == "1\n"
	})
}

// ID tells the cgroup that counts OOM kills from any other of this boot. It is 0 if there is none.
func (g *Group) ID() uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(g.OOMCounterPath(), &stat) // a failure leaves 0
	return stat.Ino
}

// oomDebounce is the delay before a second check for each event. v1 signals before it has counted the kill,
// and v2 signals a hundred times a second while it only drops cache.
const oomDebounce = 20 * time.Millisecond

// WatchOOM calls check whenever the counter may have risen, until ctx ends or the
// counter cannot be watched. It returns nil at once if there is no counter.
func (g *Group) WatchOOM(ctx context.Context, check func()) error {
	path := g.OOMCounterPath()
	if path == "" {
		return nil
	}
	watch := watchEventsFile
	if g.memory.v1 {
		watch = watchEventFD
	}
	return watch(ctx, path, func() {
		check()
		if sleep.For(ctx, oomDebounce) {
			check()
		}
	})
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
	events := os.NewFile(uintptr(fd), "cgroup events")
	defer events.Close()
	if err := errors.Join(ctx.Err(), subscribe(fd, path)); err != nil {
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
