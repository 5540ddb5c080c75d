package stdio

import (
	"errors"
	"io"
	"os"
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
const lateGap, lateTotal = 2 * time.Second, 10 * time.Second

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
	WithholdExtraDescriptors()
	files := []uintptr{uintptr(fd), uintptr(descriptor(to)), uintptr(fd), uintptr(descriptor(source))}
	// Its own session spares it the signals that the background job may be ignoring.
	_, err = syscall.ForkExec("/proc/self/exe", []string{lateRelayName}, &syscall.ProcAttr{Dir: "/", Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	return err
}

// relayLate copies until the source ends or the reader goes. If the reader has been kept waiting
// too long it gets its end of file, and the rest is discarded.
func relayLate(queued, source, to *os.File) {
	if _, err := io.Copy(Blocking(to), queued); err != nil {
		return
	}
	patience, bounded := lateTotal, isChannel(to)
	buffer := make([]byte, readBytes)
	for {
		if bounded {
			began := time.Now()
			events, _ := poll(source, unix.POLLIN, int(min(lateGap, max(patience, 0)).Milliseconds()))
			patience -= time.Since(began)
			if events == 0 {
				break
			}
		}
		n, readErr := Blocking(source).Read(buffer)
		_, writeErr := Blocking(to).Write(buffer[:n])
		if errors.Join(readErr, writeErr) != nil {
			return
		}
	}
	to.Close()
	_, _ = io.Copy(io.Discard, Blocking(source))
}
