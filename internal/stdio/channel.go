package stdio

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// channel reads a pipe or a stream socket, with or without consuming what it reads. It never blocks.
type channel struct {
	fd int
	// scratch is a pipe that what is read from a pipe passes through. It is nil for a socket.
	scratch []int
}

// openChannel returns a channel with a descriptor of its own.
func openChannel(file *os.File) (*channel, error) {
	fd, err := unix.FcntlInt(uintptr(descriptor(file)), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	c := &channel{fd: fd}
	if fileType(file) == os.ModeNamedPipe {
		scratch := make([]int, 2)
		if err := unix.Pipe2(scratch, unix.O_CLOEXEC); err != nil {
			c.close()
			return nil, os.NewSyscallError("pipe", err)
		}
		c.scratch = scratch
	}
	return c, nil
}

func (c *channel) isPipe() bool { return c.scratch != nil }

// peek copies the first of the waiting bytes to buffer, and leaves them there. It fails with [io.EOF] at the end.
func (c *channel) peek(buffer []byte) ([]byte, error) {
	if !c.isPipe() {
		return receive(c.fd, buffer, unix.MSG_PEEK)
	}
	n, err := unix.Tee(c.fd, c.scratch[1], len(buffer), unix.SPLICE_F_NONBLOCK)
	return c.readScratch(buffer, int(n), err)
}

// take is like peek, but consumes the bytes.
func (c *channel) take(buffer []byte) ([]byte, error) {
	if !c.isPipe() {
		return receive(c.fd, buffer, 0)
	}
	// Unlike read(2), this does not need O_NONBLOCK, which other processes would share.
	n, err := unix.Splice(c.fd, nil, c.scratch[1], nil, len(buffer), unix.SPLICE_F_NONBLOCK)
	return c.readScratch(buffer, int(n), err)
}

func (c *channel) readScratch(buffer []byte, n int, err error) ([]byte, error) {
	if err != nil || n == 0 {
		return nil, endOrError(err)
	}
	// A pipe in packet mode gives one packet at a time.
	for filled := 0; filled < n; {
		more, err := unix.Read(c.scratch[0], buffer[filled:n])
		if err != nil {
			return nil, err
		}
		filled += more
	}
	return buffer[:n], nil
}

func receive(socket int, buffer []byte, flags int) ([]byte, error) {
	n, _, err := unix.Recvfrom(socket, buffer, flags|unix.MSG_DONTWAIT)
	if err != nil || n == 0 {
		return nil, endOrError(err)
	}
	return buffer[:n], nil
}

// endOrError returns the error for a read that gave no bytes, which is nil if more may come.
func endOrError(err error) error {
	switch {
	case err == nil:
		return io.EOF
	case wouldBlock(err):
		return nil
	default:
		return err
	}
}

func wouldBlock(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

// endsAfter reports whether the writers have gone, and have left no more than n bytes.
func (c *channel) endsAfter(n int) bool {
	if eventsOf(c.fd, unix.POLLRDHUP)&(unix.POLLHUP|unix.POLLRDHUP) == 0 {
		return false
	}
	waiting, err := unix.IoctlGetInt(c.fd, unix.TIOCINQ)
	return err == nil && waiting <= n
}

// eventsOf returns the events of poll(2) that hold now.
func eventsOf(fd int, wanted int16) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: wanted}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}

func (c *channel) close() {
	for _, fd := range append(c.scratch, c.fd) {
		unix.Close(fd)
	}
}
