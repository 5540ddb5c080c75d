package stdio

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/sleep"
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

// Release puts /dev/null in place of each descriptor, so that nobody waits for this process to close it.
func Release(fds ...int) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		log.Printf("cannot release the guest's descriptors: %v", err)
		return
	}
	defer unix.Close(null)
	for _, fd := range fds {
		_ = unix.Dup3(null, fd, 0) // It fails only on a bad descriptor.
	}
}

// ReleaseChannels releases those of the streams that are pipes or sockets.
func ReleaseChannels(streams ...*os.File) {
	for _, stream := range streams {
		if IsChannel(stream) {
			Release(int(descriptor(stream)))
		}
	}
}

// A process's descriptors are checked at intervals that double from firstCheck to lastCheck.
const firstCheck, lastCheck = 20 * time.Millisecond, 2560 * time.Millisecond

// FollowDescriptors releases each of this process's descriptors once a child that inherited it has closed it, as it may to
// free a lock or to end a pipe. Until then they are kept for a restart. It returns when ctx ends, or goesOn returns false.
func FollowDescriptors(ctx context.Context, pid int, fds []int, goesOn func() bool) {
	fds = slices.Clone(fds)
	for pause := firstCheck; len(fds) > 0 && sleep.For(ctx, pause); pause = min(2*pause, lastCheck) {
		closed := slices.DeleteFunc(slices.Clone(fds), func(fd int) bool { return mayHold(pid, fd) })
		if len(closed) == 0 {
			continue
		}
		if !goesOn() {
			return
		}
		Release(closed...)
		fds = slices.DeleteFunc(fds, func(fd int) bool { return slices.Contains(closed, fd) })
	}
}

// mayHold reports whether a process has the file that is this process's fd open, or hides what it has.
func mayHold(pid, fd int) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	ours := fileName(fd)
	same := func(name string) bool {
		theirs, err := os.Readlink(dir + name)
		return theirs == ours || errors.Is(err, fs.ErrPermission)
	}
	if same(strconv.Itoa(fd)) {
		return true
	}
	open, err := os.ReadDir(dir)
	return errors.Is(err, fs.ErrPermission) || slices.ContainsFunc(open, func(entry fs.DirEntry) bool { return same(entry.Name()) })
}
