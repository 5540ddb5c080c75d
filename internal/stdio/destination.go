package stdio

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

// atomicBytes is PIPE_BUF: a pipe that has any room takes this much at once, in one piece.
const atomicBytes = 4096

// destination is one of the guest's own streams. Others may share it, so it cannot be put in non-blocking mode.
type destination struct {
	*os.File
	kind os.FileMode
}

func newDestination(file *os.File) destination { return destination{file, fileType(file)} }

// writeSome writes the start of p. It fails with EAGAIN where a pipe or a socket would block.
func (d destination) writeSome(p []byte) (n int, err error) {
	if d.kind == os.ModeNamedPipe {
		room := d.room()
		if room == 0 {
			return 0, unix.EAGAIN
		}
		p = wholeLines(p, room)
	}
	err = control(d.File, func(fd int) (err error) {
		if d.kind == os.ModeSocket {
			n, err = unix.SendmsgN(fd, p, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		} else {
			n, err = unix.Write(fd, p)
		}
		return err
	})
	return max(n, 0), err
}

// room returns how much a pipe surely takes without blocking.
func (d destination) room() int {
	if unread(d.File) == 0 {
		return max(d.capacity(), atomicBytes)
	}
	if events, _ := poll(d.File, unix.POLLOUT, 0); events == 0 {
		return 0
	}
	return atomicBytes
}

// capacity returns the size of a pipe, and -1 for anything else.
func (d destination) capacity() int {
	size, _ := unix.FcntlInt(uintptr(descriptor(d.File)), unix.F_GETPIPE_SZ, 0)
	return size
}

// wholeLines returns at most limit bytes from the start of p. It cuts at the end of a line
// if it can, so that another process that writes to the same pipe does not split one.
func wholeLines(p []byte, limit int) []byte {
	if len(p) <= limit {
		return p
	}
	if end := bytes.LastIndexByte(p[:limit], '\n'); end >= 0 {
		return p[:end+1]
	}
	return p[:limit]
}

// readerGone reports whether the other end of a pipe or a socket has been closed.
func (d destination) readerGone() bool {
	events, _ := poll(d.File, 0, 0)
	return events&(unix.POLLERR|unix.POLLHUP) != 0
}
