// Package signals lets the guest stand between its caller and the agent without either noticing. It knows which signals
// the guest inherited as ignored, and tells a signal for the whole process group from one for the guest alone.
// It can also end or suspend the guest by the same signal as the agent.
package signals

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The real-time signals that programs may use. The C library keeps those below, and the witness uses the one above.
const firstRealTime, lastRealTime = 35, 63

// Forwarded lists the signals that are meant for the agent when the guest gets them. The others report
// the guest's own faults and children, or stop the whole process group by themselves.
func Forwarded() []os.Signal {
	list := []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
		syscall.SIGTERM, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGVTALRM, syscall.SIGWINCH, syscall.SIGPWR, syscall.SIGIO,
		// Go delivers these only if another process has sent them.
		syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSTKFLT, syscall.SIGSYS,
	}
	for number := firstRealTime; number <= lastRealTime; number++ {
		list = append(list, syscall.Signal(number))
	}
	return list
}

// AsksToStop reports whether a signal is the usual request to finish.
func AsksToStop(signal syscall.Signal) bool {
	return signal == syscall.SIGTERM || signal == syscall.SIGINT
}

// Set has a bit for each signal, as in /proc/PID/status.
type Set uint64

const lastSignal = 64

// Has reports whether the signal is in the set.
func (s Set) Has(signal syscall.Signal) bool { return s&(1<<(signal-1)) != 0 }

// Inherited holds the signals that were ignored when this process started. A command alone would inherit that.
var Inherited = func() (ignored Set) {
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if ignoredAtStart(signal) {
			ignored |= 1 << (signal - 1)
		}
	}
	return ignored
}()

// Ignore ignores every signal in the set, for a program that is about to be executed.
func (s Set) Ignore() {
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if s.Has(signal) {
			swapAction(signal, action{handler: ignoreHandler})
		}
	}
}

// Block makes the set this thread's signal mask, for a program that is about to be executed.
func (s Set) Block() {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{uint64(s)}}, nil) // It fails only on a bad argument.
}

// action is the kernel's struct sigaction. The zero value is the default action.
type action struct {
	handler uintptr
	_       [3]uint64
}

const ignoreHandler = 1

// swapAction sets a signal's action, which package os/signal cannot do for the default one.
func swapAction(signal syscall.Signal, next action) (previous action) {
	const maskBytes = 8
	// It fails only for SIGKILL and SIGSTOP, which always have their default action.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), maskBytes, 0, 0)
	return previous
}

// Die ends this process by the signal, so that its caller sees what it would have seen of the agent. A shell,
// for one, ends a loop only if Ctrl-C has ended the command. It returns in PID 1, which no signal of its own can end.
func Die(signal syscall.Signal) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // The agent's core dump must not be replaced by the guest's.
	raise(signal)
}

// Suspend stops this process as Ctrl-Z does, and returns when it is continued.
func Suspend() { raise(syscall.SIGTSTP) }

// raise takes a signal's default action.
func raise(signal syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var none, mask unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &none, &mask) // These calls fail only on a bad argument.
	previous := swapAction(signal, action{})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), signal)
	swapAction(signal, previous)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil)
}
