package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// IO counts the bytes that a process has read and written, and the calls that did so. It includes
// the children that the process has waited for, and leaves out what send and recv move on a socket.
type IO struct{ Read, Written, Reads, Writes uint64 }

// IO reports false for a process that this user may not inspect.
func (id ID) IO() (IO, bool) {
	text, err := os.ReadFile(path(id.PID, "io"))
	counts := status("\n" + string(text))
	return IO{counts.number("rchar", 10), counts.number("wchar", 10), counts.number("syscr", 10), counts.number("syscw", 10)}, err == nil
}

// File returns what a descriptor refers to, such as a path, "pipe:[123]" or "socket:[456]". It is empty if that cannot be read.
func (id ID) File(fd int) string {
	target, _ := os.Readlink(path(id.PID, "fd/"+strconv.Itoa(fd)))
	return target
}

// FileType returns the type of the file behind a descriptor, or [os.ModeIrregular] if that cannot be read.
func (id ID) FileType(fd int) os.FileMode {
	info, err := os.Stat(path(id.PID, "fd/"+strconv.Itoa(fd)))
	if err != nil {
		return os.ModeIrregular
	}
	return info.Mode().Type()
}

// Files returns [ID.File] of each open descriptor.
func (id ID) Files() map[int]string {
	files := map[int]string{}
	for _, name := range names(path(id.PID, "fd")) {
		if fd, err := strconv.Atoi(name); err == nil {
			files[fd] = id.File(fd)
		}
	}
	return files
}

// PolledForInput returns the descriptors that an epoll descriptor watches for something to read.
func (id ID) PolledForInput(epoll int) (fds []int) {
	text, _ := os.ReadFile(path(id.PID, "fdinfo/"+strconv.Itoa(epoll)))
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[0] != "tfd:" {
			continue
		}
		const readable = 1
		fd, _ := strconv.Atoi(fields[1])
		events, _ := strconv.ParseUint(fields[3], 16, 32)
		if events&readable != 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// OpenStderr opens the process's stderr for appending, without blocking. A socket cannot be opened so.
func (id ID) OpenStderr() (*os.File, error) {
	return os.OpenFile(path(id.PID, "fd/2"), os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}
