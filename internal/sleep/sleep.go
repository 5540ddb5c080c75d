// Package sleep sleeps in a way that a context can cut short.
package sleep

import (
	"context"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// For sleeps for d or until ctx ends, and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Briefly sleeps for a fraction of a millisecond, which [time.Sleep] would round up to a whole one.
// Go's scheduler is not told, so it wakes no other thread, and runs nothing in this one's place.
func Briefly(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0) // A signal only ends it early.
}

// Nudge wakes whoever waits on c, which has room for one signal. It never blocks, so nudges that come together count once.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
