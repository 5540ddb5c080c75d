package filewatch

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/sleep"
)

// AwaitDamage calls check after a file in dir is deleted or moved, dir itself is, or the file named
// is written to, and at least once a period, until ctx ends. Unlike fsnotify, it is not woken by writes
// to the folder's other files, such as a busy log. It waits for settle first, so that an rm -r can finish.
func AwaitDamage(ctx context.Context, dir, name string, settle, period time.Duration, check func()) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		log.Printf("cannot watch %s, so it is polled: %v", dir, err)
		for sleep.For(ctx, unwatchedPeriod) {
			check()
		}
		return
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	defer context.AfterFunc(ctx, func() { _ = events.SetReadDeadline(time.Now()) })()
	buffer := make([]byte, 4096)
	for {
		// Adding a watch again changes nothing, unless the path has a new file.
		_, dirErr := unix.InotifyAddWatch(fd, dir, unix.IN_DELETE|unix.IN_MOVED_FROM|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF)
		_, fileErr := unix.InotifyAddWatch(fd, filepath.Join(dir, name), unix.IN_MODIFY)
		wait := period
		if dirErr != nil || fileErr != nil {
			wait = unwatchedPeriod
		}
		if _ = events.SetReadDeadline(time.Now().Add(wait)); ctx.Err() != nil {
			return
		}
		_, _ = events.Read(buffer) // an event or the deadline
		if !sleep.For(ctx, settle) {
			return
		}
		check()
	}
}

// unwatchedPeriod replaces the period while there is no watch.
const unwatchedPeriod = 3 * time.Second
