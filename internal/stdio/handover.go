package stdio

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// lateRelayName is the argv[0] that makes this program pass on the output that is left when a guest exits.
// Without it, a background job would be killed by SIGPIPE at its next write.
//
// Its stdin has what the guest had read and not written, its stdout is the destination, and descriptor 3 is the source.
const lateRelayName = "clawguest-relay"

// A background job that holds a pipe open keeps its reader waiting for at most lateGap at a time, and for lateTotal in all.
// A filter of the command's output, such as tee, ends by itself once it has drained, and gets filterPatience.
const lateGap, lateTotal, filterPatience = 2 * time.Second, 10 * time.Second, 30 * time.Second

// filterSettle is the time that a filter gets to write what it has just read.
const filterSettle = 200 * time.Millisecond

// init runs the late relay, so that every program that links this package can start one.
func init() {
	if len(os.Args) == 1 && os.Args[0] == lateRelayName {
		relayLate(os.Stdin, os.NewFile(3, "output"), os.Stdout)
		os.Exit(0)
	}
}

// handOver starts a process that writes queued, and then what comes from source.
func handOver(queued []byte, source, to *os.File) error {
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	first := os.NewFile(uintptr(fd), "queued")
	defer first.Close()
	if _, err := first.WriteAt(queued, 0); err != nil {
		return err
	}
	return startLateRelay([]uintptr{uintptr(fd), uintptr(descriptor(to)), uintptr(fd), uintptr(descriptor(source))})
}

// startLateRelay starts this program again as the late relay, with only those descriptors.
func startLateRelay(files []uintptr, args ...string) error {
	WithholdExtraDescriptors()
	// Its own session spares it the signals that the background job may be ignoring.
	_, err := syscall.ForkExec("/proc/self/exe", append([]string{lateRelayName}, args...), &syscall.ProcAttr{Dir: "/", Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	return err
}

// relayLate copies until the source ends or the reader goes. If the reader has been kept waiting
// too long it gets its end of file, and the rest is discarded.
func relayLate(queued, source, to *os.File) {
	if _, err := io.Copy(Blocking(to), queued); err != nil {
		return
	}
	wait, bounded := lateWait{source, lateGap, lateTotal, hasFilter}, IsChannel(to)
	buffer := make([]byte, readBytes)
	for !bounded || wait.more() {
		n, readErr := Blocking(source).Read(buffer)
		_, writeErr := Blocking(to).Write(buffer[:n])
		if errors.Join(readErr, writeErr) != nil {
			return
		}
	}
	to.Close()
	_, _ = io.Copy(io.Discard, Blocking(source))
}

// lateWait decides how long a reader is kept waiting for late output.
type lateWait struct {
	source *os.File
	// gap is the longest single wait, and patience is what remains of the time for all of them.
	gap, patience time.Duration
	hasFilter     func(*os.File) bool
}

// more waits until the source can be read, and reports false if the reader should wait no longer.
func (w *lateWait) more() bool {
	if w.await(w.gap) {
		return true
	}
	if w.gap == filterPatience {
		return false
	}
	if w.hasFilter(w.source) {
		w.gap, w.patience = filterPatience, filterPatience
		return w.await(w.gap)
	}
	// A filter that took its input during the search was not found, and has written it or is about to.
	return w.await(filterSettle)
}

func (w *lateWait) await(limit time.Duration) bool {
	began := time.Now()
	events, _ := poll(w.source, unix.POLLIN, int(min(limit, max(w.patience, 0)).Milliseconds()))
	w.patience -= time.Since(began)
	return events != 0
}

// hasFilter reports whether a process that writes to the pipe has input in a pipe of its own that it has yet to read.
func hasFilter(pipe *os.File) bool {
	name := fileName(int(descriptor(pipe)))
	stdouts, _ := filepath.Glob("/proc/[0-9]*/fd/1")
	return slices.ContainsFunc(stdouts, func(stdout string) bool {
		if target, _ := os.Readlink(stdout); target != name {
			return false
		}
		path := filepath.Join(filepath.Dir(stdout), "0")
		if info, err := os.Stat(path); err != nil || info.Mode().Type() != os.ModeNamedPipe {
			return false
		}
		stdin, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		defer stdin.Close()
		return unread(stdin) > 0
	})
}
