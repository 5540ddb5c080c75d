package proc

import (
	"context"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// awaitPoll is the polling interval for kernels and seccomp filters that have no pidfd.
const awaitPoll = 200 * time.Millisecond

// Await returns when the process, which need not be a child, has ended, or ctx has.
func (id ID) Await(ctx context.Context) {
	id.awaitPidfd(ctx)
	for id.Alive() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(awaitPoll):
		}
	}
}

func (id ID) awaitPidfd(ctx context.Context) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // on failure the read below fails, and Await polls
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return !id.Alive() })
	}
}

// Signal signals the process, unless it has ended and its pid may have been reused.
func (id ID) Signal(signal syscall.Signal) {
	if id.Alive() {
		_ = syscall.Kill(id.PID, signal) // it may have just ended
	}
}

// SignalGroup signals the process group that the process leads.
func (id ID) SignalGroup(signal syscall.Signal) {
	if id.Alive() && syscall.Kill(-id.PID, signal) != nil {
		id.Signal(signal)
	}
}
