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
		return d.writeLines(p)
	}
	return d.write(p)
}

// writeLines writes the start of p to a pipe, in pieces that another process that writes there cannot split.
func (d destination) writeLines(p []byte) (written int, err error) {
	room := d.room()
	if room == 0 {
		return 0, unix.EAGAIN
	}
	for room > 0 && written < len(p) && err == nil {
		var n int
		n, err = d.write(firstPiece(p[written:], room))
		// A piece may take up all of its last page in the pipe.
		written, room = written+n, room-(n+atomicBytes-1)/atomicBytes*atomicBytes
	}
	return written, err
}

func (d destination) write(p []byte) (n int, err error) {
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

// firstPiece returns the whole lines at the start of p that a pipe takes in one piece.
// If the first line is too long for that, it returns up to limit bytes of that line.
func firstPiece(p []byte, limit int) []byte {
	if len(p) <= atomicBytes {
		return p
	}
	if end := bytes.LastIndexByte(p[:atomicBytes], '\n'); end >= 0 {
		return p[:end+1]
	}
	p = p[:min(len(p), limit)]
	if end := bytes.IndexByte(p, '\n'); end >= 0 {
		return p[:end+1]
	}
	return p
}

// readerGone reports whether the other end of a pipe or a socket has been closed.
func (d destination) readerGone() bool {
	events, _ := poll(d.File, 0, 0)
	return events&(unix.POLLERR|unix.POLLHUP) != 0
}
