package journal

import (
	"errors"
	"log"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHeld means that a guest is running in the state folder, or that a command has kept its lock for too long.
var ErrHeld = errors.New("another clawguest process is using the state folder")

// The bytes of the folder that a guest locks, and a command does not. A guest has openingByte until its
// first report is saved, while the journal still tells of the last run, whose agent may be dead.
const (
	noByte      = -1
	aliveByte   = 0
	openingByte = 1
)

const (
	// openingTimeout bounds a reader's wait for a guest that was paused while opening.
	openingTimeout = time.Second
	// commandTimeout bounds the wait for commands, each of which has the lock for one write.
	commandTimeout = 10 * time.Second
)

// RunLock makes its process the journal's one writer. It is a lock on the folder
// itself, which works on a full or read-only disk and leaves no file to go stale.
type RunLock struct {
	folder folder
	// file is nil while the folder cannot be opened.
	file *os.File
}

// TakeRunLock takes the lock for a guest, to give to [NewRunWriter]. It fails only with [ErrHeld].
// If the folder cannot be used, the guest carries on from memory, and the lock is taken once it can be.
func TakeRunLock(dir string) (*RunLock, error) { return newFolder(dir).lock(openingByte) }

// lock takes the folder with its bytes up to last. It waits for commands, and not for a guest.
func (f folder) lock(last int64) (*RunLock, error) {
	l := &RunLock{folder: f}
	deadline := time.Now().Add(commandTimeout)
	// It polls, since a blocking flock cannot be given up.
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		err := l.try(last)
		switch {
		case err == nil:
			return l, nil
		case !errors.Is(err, ErrHeld):
			log.Printf("cannot take the run lock: %v", err)
			return l, nil
		case f.isLocked(aliveByte) || time.Now().After(deadline):
			return nil, ErrHeld
		}
		time.Sleep(pause)
	}
}

// try makes and locks the folder. flock keeps other writers out. It cannot be probed
// without being taken, so a guest shows itself with an OFD lock beside it.
func (l *RunLock) try(last int64) error {
	if err := l.folder.create(); err != nil {
		return err
	}
	dir, err := os.Open(string(l.folder))
	if err != nil {
		return err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrHeld
	} else if err == nil && last != noByte {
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

// renew locks the folder that is now at the path, if the one that was locked is gone. It fails only with
// [ErrHeld], since a file system may have no locks, and a write says what is wrong with any other folder.
func (l *RunLock) renew() error {
	if !isAt(l.file, string(l.folder)) && errors.Is(l.try(aliveByte), ErrHeld) {
		return ErrHeld
	}
	return nil
}

// opened lets readers go on, once the new run is in the journal.
func (l *RunLock) opened() {
	if l.file != nil {
		_ = unix.FcntlFlock(l.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: openingByte, Len: 1})
	}
}

// release does not rely on closing, since a child between fork and exec shares the descriptor.
func (l *RunLock) release() {
	if l.file == nil {
		return
	}
	_ = unix.FcntlFlock(l.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	_ = unix.Flock(int(l.file.Fd()), unix.LOCK_UN)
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
