package journal

import (
	"errors"
	"log"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHeld means that another `clawguest run` is using the state folder.
var ErrHeld = errors.New("another clawguest run is using the state folder")

// The bytes of the folder that a guest locks. It has openingByte until its first
// Append, while the journal still tells of the last run, whose agent may be dead.
const (
	aliveByte   = 0
	openingByte = 1
)

// openingTimeout bounds a reader's wait for a guest that was stopped while opening.
const openingTimeout = time.Second

// RunLock makes its process the folder's one running guest. It is a lock on the folder
// itself, which works on a full or read-only disk and leaves no file to go stale.
// Give it to a [Writer], which then owns it.
type RunLock struct {
	folder folder
	// file is nil while the folder cannot be opened.
	file *os.File
}

// TakeRunLock fails only with [ErrHeld]. If the folder cannot be used, the guest
// carries on from memory, and the lock is taken once it can be.
func TakeRunLock(dir string) (*RunLock, error) {
	l := &RunLock{folder: newFolder(dir)}
	err := l.folder.create()
	if err == nil {
		err = l.lock(openingByte)
	}
	if errors.Is(err, ErrHeld) {
		return nil, err
	} else if err != nil {
		log.Printf("cannot take the run lock: %v", err)
	}
	return l, nil
}

// lock takes the folder that is now at the path, with its bytes up to last. flock keeps a
// second run out. It cannot be probed without being taken, so an OFD lock beside it shows that it is.
func (l *RunLock) lock(last int64) error {
	if l.covers() {
		return nil
	}
	dir, err := os.Open(string(l.folder))
	if err != nil {
		return err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrHeld
	} else if err == nil {
		err = unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: aliveByte, Len: last + 1})
	}
	l.release()
	if err != nil {
		_ = dir.Close()
		return err
	}
	l.file = dir
	return nil
}

// covers reports whether l, which may be nil, is on the folder that is now at the path.
func (l *RunLock) covers() bool { return l != nil && isAt(l.file, string(l.folder)) }

// renew locks a folder that has replaced the one that was locked. It fails only with [ErrHeld].
func (l *RunLock) renew() error {
	if l != nil && errors.Is(l.lock(aliveByte), ErrHeld) {
		return ErrHeld
	}
	return nil
}

// opened lets readers go on, once the new run is in the journal.
func (l *RunLock) opened() {
	if l != nil && l.file != nil {
		_ = unix.FcntlFlock(l.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: openingByte, Len: 1})
	}
}

// release does not rely on closing, since a child between fork and exec shares the descriptor.
func (l *RunLock) release() {
	if l == nil || l.file == nil {
		return
	}
	_ = unix.Flock(int(l.file.Fd()), unix.LOCK_UN)
	_ = unix.FcntlFlock(l.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	_ = l.file.Close()
	l.file = nil
}

func (f folder) awaitOpening() {
	for began := time.Now(); f.isLocked(openingByte) && time.Since(began) < openingTimeout; {
		time.Sleep(time.Millisecond)
	}
}

func (f folder) isLocked(offset int64) bool {
	dir, err := os.Open(string(f))
	if err != nil {
		return false
	}
	defer dir.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	return unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}
