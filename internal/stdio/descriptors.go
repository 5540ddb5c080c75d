package stdio

import (
	"log"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// IsInherited reports whether fd is open and survives an exec, which none that Go opens does.
func IsInherited(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

// ExtraDescriptors lists the descriptors beyond stderr that this process inherited, and would pass on.
func ExtraDescriptors() (fds []int) {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr && IsInherited(fd) {
			fds = append(fds, fd)
		}
	}
	return fds
}

// WithholdExtraDescriptors keeps them from the processes that are started from now on.
func WithholdExtraDescriptors() {
	for _, fd := range ExtraDescriptors() {
		unix.CloseOnExec(fd)
	}
}

// Release puts /dev/null in place of each descriptor that is a pipe or a socket, so that
// whoever has the other end does not wait for this process.
func Release(fds ...int) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		log.Printf("cannot release the guest's streams: %v", err)
		return
	}
	defer unix.Close(null)
	for _, fd := range fds {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && (stat.Mode&unix.S_IFMT == unix.S_IFIFO || stat.Mode&unix.S_IFMT == unix.S_IFSOCK) {
			_ = unix.Dup3(null, fd, 0) // It fails only on a bad descriptor.
		}
	}
}
