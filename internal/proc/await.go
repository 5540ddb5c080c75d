package proc

import (
	"context"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/sleep"
)

// awaitPoll is the polling interval for kernels and seccomp filters that have no pidfd.
const awaitPoll = 200 * time.Millisecond

// Await returns when the process, which need not be a child, has ended, or ctx has.
func (id ID) Await(ctx context.Context) {
	pidfd := id.openPidfd()
	defer pidfd.Close()
	id.await(ctx, pidfd)
}

// Follow is [ID.Await] in the background. It then calls ended, unless ctx has ended first, with
// the exit status if that can be had: from Linux 6.15 on, or if the parent is slow to collect it.
func (id ID) Follow(ctx context.Context, ended func(status syscall.WaitStatus, known bool)) {
	pidfd := id.openPidfd()
	go func() {
		defer pidfd.Close()
		id.await(ctx, pidfd)
		if ctx.Err() == nil {
			ended(id.exitStatus(pidfd))
		}
	}()
}

// openPidfd returns nil where there is none. The methods of a nil file return errors.
func (id ID) openPidfd() *os.File {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(fd, true) // on failure a read fails, and await polls
	return os.NewFile(uintptr(fd), "pidfd")
}

func (id ID) await(ctx context.Context, pidfd *os.File) {
	if conn, err := pidfd.SyscallConn(); err == nil {
		defer context.AfterFunc(ctx, func() { pidfd.Close() })()
		_ = conn.Read(func(uintptr) bool { return !id.Alive() })
	}
	for id.Alive() && sleep.For(ctx, awaitPoll) { //nolint:revive // the condition does the work
	}
}

// exitStatus asks the zombie, and once that has been collected, the pidfd.
func (id ID) exitStatus(pidfd *os.File) (status syscall.WaitStatus, known bool) {
	const tries, pause = 20, 5 * time.Millisecond
	for range tries {
		stat, err := Look(id.PID)
		if err != nil || stat.ID != id {
			break
		}
		if stat.exitStatus != 0 {
			return stat.exitStatus, true
		}
		time.Sleep(pause)
	}
	// This is struct pidfd_info, and the ioctl PIDFD_GET_INFO with PIDFD_INFO_EXIT.
	const getInfo, wantExit = 0xC040FF0B, 1 << 3
	info := struct {
		mask   uint64
		_      [52]byte
		status uint32
	}{mask: wantExit}
	if conn, err := pidfd.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, getInfo, uintptr(unsafe.Pointer(&info)))
			known = errno == 0 && info.mask&wantExit != 0
		})
	}
	return syscall.WaitStatus(info.status), known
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

// Ignores reports whether the process ignores the signal.
func (id ID) Ignores(signal syscall.Signal) bool {
	return id.status().number("SigIgn", 16)&(1<<(signal-1)) != 0
}

// Handles reports whether the process has a handler for the signal.
func (id ID) Handles(signal syscall.Signal) bool {
	return id.status().number("SigCgt", 16)&(1<<(signal-1)) != 0
}
