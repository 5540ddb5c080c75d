package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CallKind is a family of system calls in which a thread can block.
type CallKind uint8

// The kinds of call.
const (
	// OtherCall is any other call, or a call that the kernel does not show.
	OtherCall CallKind = iota
	Reading
	Writing
	// OpeningPipe waits for the other end of a named pipe to be opened.
	OpeningPipe
	Locking
	Sleeping
	AwaitingChild
	// Polling is poll, select or a futex, whose objects are not shown. EventLoop is epoll.
	Polling
	EventLoop
)

// Call is the system call that a thread is blocked in.
type Call struct {
	Kind CallKind
	// FD is the descriptor that it reads, writes, locks or polls, or -1 if there is none or it is unknown.
	FD int
	// Timed says that it ends by itself after some time. Timeout is that time, or 0 if it is not shown.
	Timed   bool
	Timeout time.Duration
}

// MainCall returns the call of the process's main thread.
func (id ID) MainCall() Call { return readCall(path(id.PID, "")) }

// OtherCalls returns the calls of at most limit other threads.
func (id ID) OtherCalls(limit int) (calls []Call) {
	for _, thread := range names(path(id.PID, "task")) {
		if thread != strconv.Itoa(id.PID) && len(calls) < limit {
			calls = append(calls, readCall(path(id.PID, "task/"+thread+"/")))
		}
	}
	return calls
}

// readCall asks the file "syscall", which takes the right to trace the process. Otherwise it goes
// by the name of the kernel's function, which shows less and changes from one kernel to the next.
func readCall(dir string) Call {
	line, _ := os.ReadFile(dir + "syscall")
	if call := parseCall(string(line)); call.Kind != OtherCall {
		return call
	}
	function, _ := os.ReadFile(dir + "wchan")
	return callOfFunction(string(function))
}

// parseCall reads a call's number, which is followed by its six arguments in hexadecimal.
func parseCall(line string) Call {
	fields := strings.Fields(line)
	if len(fields) < 7 {
		return Call{FD: -1}
	}
	number, err := strconv.Atoi(fields[0])
	if err != nil {
		return Call{FD: -1}
	}
	arg := func(i int) uint64 {
		value, _ := strconv.ParseUint(fields[i], 0, 64)
		return value
	}
	fd := int(int32(arg(1)))
	timedInMilliseconds := func(kind CallKind, fd, i int) Call {
		timeout := time.Duration(int32(arg(i))) * time.Millisecond
		return Call{Kind: kind, FD: fd, Timed: timeout >= 0, Timeout: max(timeout, 0)}
	}
	switch number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return Call{Kind: Reading, FD: fd}
	case unix.SYS_WRITE, unix.SYS_WRITEV:
		return Call{Kind: Writing, FD: fd}
	case unix.SYS_FLOCK:
		return Call{Kind: Locking, FD: fd}
	case unix.SYS_FCNTL:
		if arg(2) == unix.F_SETLKW || arg(2) == unix.F_OFD_SETLKW {
			return Call{Kind: Locking, FD: fd}
		}
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP:
		return Call{Kind: Sleeping, FD: -1, Timed: true}
	case unix.SYS_WAIT4, unix.SYS_WAITID:
		return Call{Kind: AwaitingChild, FD: -1}
	case sysPoll:
		return timedInMilliseconds(Polling, -1, 3)
	case unix.SYS_PPOLL:
		return Call{Kind: Polling, FD: -1, Timed: arg(3) != 0}
	case sysSelect, unix.SYS_PSELECT6:
		return Call{Kind: Polling, FD: -1, Timed: arg(5) != 0}
	case unix.SYS_FUTEX:
		return Call{Kind: Polling, FD: -1, Timed: arg(4) != 0}
	case sysEpollWait, unix.SYS_EPOLL_PWAIT:
		return timedInMilliseconds(EventLoop, fd, 4)
	case unix.SYS_EPOLL_PWAIT2:
		return Call{Kind: EventLoop, FD: fd, Timed: arg(4) != 0}
	}
	return Call{FD: -1}
}

func callOfFunction(function string) Call {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(function, part) })
	}
	call := Call{FD: -1}
	switch {
	case has("pipe_read", "tty_read"):
		call.Kind = Reading
	case has("pipe_write"):
		call.Kind = Writing
	case has("wait_for_partner", "fifo_open"):
		call.Kind = OpeningPipe
	case has("lock_inode_wait", "fcntl_setlk"):
		call.Kind = Locking
	case has("nanosleep"):
		call.Kind, call.Timed = Sleeping, true
	case function == "do_wait":
		call.Kind = AwaitingChild
	}
	return call
}
