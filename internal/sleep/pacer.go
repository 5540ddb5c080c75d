package sleep

import (
	"context"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Pacer sleeps for a loop that wakes many times a second. It uses a timer of the kernel's,
// since one of Go's also wakes the runtime's monitor thread and costs twice as much.
// A nil Pacer uses Go's timers, and cannot be woken.
type Pacer struct{ timer syscall.RawConn }

// NewPacer returns a pacer that lasts until ctx ends, or nil if the kernel gives no timer.
func NewPacer(ctx context.Context) *Pacer {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), "timer")
	context.AfterFunc(ctx, func() { file.Close() })
	timer, _ := file.SyscallConn() // it fails only for a nil file
	return &Pacer{timer}
}

// For is [For], given the context that the pacer was made with. [Pacer.Wake] ends it early.
func (p *Pacer) For(ctx context.Context, d time.Duration) bool {
	if !p.set(d) {
		return For(ctx, d)
	}
	err := p.timer.Read(func(fd uintptr) bool {
		var expiries uint64
		_, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&expiries)), unsafe.Sizeof(expiries))
		return errno == 0
	})
	if err != nil {
		return For(ctx, d)
	}
	return ctx.Err() == nil
}

// Wake ends the sleep in progress, if there is one.
func (p *Pacer) Wake() { p.set(0) }

// set uses a raw call, as For does, since an ordinary one wakes the monitor thread too.
func (p *Pacer) set(d time.Duration) (ok bool) {
	if p == nil {
		return false
	}
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(d), 1))} // 0 would disarm it
	_ = p.timer.Control(func(fd uintptr) {
		_, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
		ok = errno == 0
	})
	return ok
}
