package stdio

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Blocking returns a reader and writer of file that waits instead of failing with EAGAIN.
//
// O_NONBLOCK belongs to the open file description, so any process that shares one of our
// standard streams can set it at any time, as Node does. Clearing it would break that process.
func Blocking(file *os.File) io.ReadWriter { return blockingFile{file} }

type blockingFile struct{ file *os.File }

func (b blockingFile) Read(p []byte) (int, error) {
	for {
		n, err := b.file.Read(p)
		if !errors.Is(err, unix.EAGAIN) {
			return n, err
		}
		if _, err := poll(b.file, unix.POLLIN, noTimeout); err != nil {
			return 0, err
		}
	}
}

func (b blockingFile) Write(p []byte) (written int, err error) {
	for {
		n, err := b.file.Write(p[written:])
		written += n
		if !errors.Is(err, unix.EAGAIN) {
			return written, err
		}
		if _, err := poll(b.file, unix.POLLOUT, noTimeout); err != nil {
			return written, err
		}
	}
}

const noTimeout = -1

// poll is poll(2) on one file, and returns the events that occurred.
func poll(file *os.File, events int16, timeoutMS int) (occurred int16, err error) {
	err = control(file, func(fd int) error {
		fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
		for {
			if _, err := unix.Poll(fds, timeoutMS); !errors.Is(err, unix.EINTR) {
				occurred = fds[0].Revents
				return err
			}
		}
	})
	return occurred, err
}

// control calls do with file's descriptor. Unlike [os.File.Fd], it never changes O_NONBLOCK.
func control(file *os.File, do func(fd int) error) (err error) {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if err := conn.Control(func(fd uintptr) { err = do(int(fd)) }); err != nil {
		return err
	}
	return err
}

// statusFlags returns file's access mode and flags, such as O_NONBLOCK.
func statusFlags(file *os.File) (flags int, err error) {
	err = control(file, func(fd int) (err error) {
		flags, err = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		return err
	})
	return flags, err
}

// procPath returns a path that names the open file even if it is a pipe, or has been renamed or deleted.
func procPath(file *os.File) string { return descriptorPath(int(descriptor(file))) }

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// reopen opens a pipe or a terminal again for reading or for writing. The result is in blocking mode,
// and does not share O_NONBLOCK with file. It fails for a socket, and for another user's pipe.
func reopen(file *os.File, access int) (*os.File, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for its other end.
	fd, err := unix.Open(procPath(file), access|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, false); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// fileType returns the type bits of file's mode, such as [os.ModeNamedPipe], or [os.ModeIrregular] if it is closed.
func fileType(file *os.File) os.FileMode {
	info, err := file.Stat()
	if err != nil {
		return os.ModeIrregular
	}
	return info.Mode().Type()
}

// IsChannel reports whether file is a pipe or a socket, whose other end waits for it to be closed.
func IsChannel(file *os.File) bool { return fileType(file)&(os.ModeNamedPipe|os.ModeSocket) != 0 }

// isTerminal reports whether file is a terminal. The controlling side of a pseudo-terminal
// does not count, since opening that again would make a new terminal.
func isTerminal(file *os.File) (terminal bool) {
	_ = control(file, func(fd int) error { // A closed file is no terminal.
		_, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		terminal = term.IsTerminal(fd) && err != nil
		return nil
	})
	return terminal
}

func isNull(file *os.File) bool {
	info, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && os.SameFile(info, null)
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// unread returns the number of bytes that wait in a pipe or a terminal, or 0 if that is unknown.
func unread(file *os.File) (n int) {
	_ = control(file, func(fd int) (err error) {
		n, err = unix.IoctlGetInt(fd, unix.TIOCINQ)
		return err
	})
	return n
}

// descriptor returns file's descriptor, or -1 if it is closed. Unlike [os.File.Fd], it never changes O_NONBLOCK.
func descriptor(file *os.File) int32 {
	number := -1
	_ = control(file, func(fd int) error {
		number = fd
		return nil
	})
	return int32(number)
}
