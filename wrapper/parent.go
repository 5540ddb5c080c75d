package wrapper

import (
	"log"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
)

// becomeParent makes this process a subreaper, and protects it from running out of pids or memory.
func (r *Reaper) becomeParent(group *cgroup.Group) {
	// Without this, orphans go to PID 1, where only their mark tells whose they were.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		log.Printf("cannot become a subreaper: %v", err)
	}
	catchIgnoredSignals()
	current, limit := group.Pids()
	if limit == 0 {
		current, limit = proc.ID{PID: os.Getpid()}.UserThreads(0.1)
	}
	if limit > 0 {
		reserveThreads(int(min(spareThreads, (limit-current)/3)))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.oom = newOOMBias(group)
}

// Go will not catch these two, which C libraries keep for themselves and posix_spawn leaves ignored.
const libcCancel, libcSyncCall = 32, 34

// catchIgnoredSignals installs a handler for each ignored signal. A child inherits an
// ignored signal, but gets the default action for a caught one.
func catchIgnoredSignals() {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Printf("cannot read which signals are ignored: %v", err)
	}
	_, rest, _ := strings.Cut(string(status), "SigIgn:\t")
	hex, _, _ := strings.Cut(rest, "\n")
	ignored, _ := strconv.ParseUint(hex, 16, 64)
	unread := make(chan os.Signal, 1)
	for number := 1; ignored != 0; number, ignored = number+1, ignored>>1 {
		switch {
		case ignored&1 == 0:
		case number == libcCancel || number == libcSyncCall:
			var byDefault [4]uint64
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0)
		default:
			signal.Notify(unread, syscall.Signal(number))
		}
	}
}

// unblockSignals clears this thread's signal mask until restore, so that a child forked meanwhile has none.
func unblockSignals() (restore func()) {
	runtime.LockOSThread()
	var none, before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &none, &before) // fails only on a bad argument
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
		runtime.UnlockOSThread()
	}
}

const spareThreads = 12

// reserveThreads makes the runtime start threads now. It keeps idle ones, and it
// aborts if it needs another when the sandbox is out of pids.
func reserveThreads(count int) {
	var locked, release sync.WaitGroup
	release.Add(1)
	defer release.Done()
	for range count {
		locked.Add(1)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			release.Wait()
		}()
	}
	locked.Wait()
}
