package journal

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
)

// ErrHeld means that another `clawguest run` is using the state folder.
var ErrHeld = errors.New("another clawguest run is using the state folder")

// The bytes of the folder that a guest locks. It has openingByte from Hold until its
// first Append, while the journal still tells of the last run, whose agent may be dead.
const (
	aliveByte   = 0
	openingByte = 1
)

// openingPatience bounds a reader's wait for a guest that was stopped while opening.
const openingPatience = time.Second

// Hold takes the run lock until Close or the end of the process, and settles the
// incarnation. Its only error is [ErrHeld]: in a folder that cannot be used the
// guest carries on from memory, and Err says why. Readers wait for the next Append.
func (j *Journal) Hold() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.holding {
		return nil
	}
	if j.makeFolder() == nil {
		if err := j.lockRun(); errors.Is(err, ErrHeld) {
			return err
		}
	}
	// The incarnation is judged afresh, since it may have been joined beside another guest.
	j.joined = j.private
	j.holding, j.closed = true, false
	_ = os.Remove(j.path(heartbeatName))
	j.flush()
	return nil
}

// Held reports whether a guest, in this process or another, has the run lock.
func (j *Journal) Held() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.holding || j.heldByAnother()
}

// lockRun locks the folder itself, which works on a full or read-only disk and
// leaves no file to go stale or be deleted. flock keeps a second run out. It cannot
// be probed without being taken, so a shared OFD lock beside it shows that it is.
func (j *Journal) lockRun() error {
	if isAt(j.runLock, j.dir) {
		return nil
	}
	dir, err := os.Open(j.dir)
	if err != nil {
		return err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrHeld
	} else if err == nil {
		bytes := unix.Flock_t{Type: unix.F_RDLCK, Start: aliveByte, Len: 1}
		if j.opening = !j.holding; j.opening {
			bytes.Len++
		}
		err = unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, &bytes)
	}
	j.unlockRun()
	if err != nil {
		_ = dir.Close()
		return err
	}
	j.runLock = dir
	return nil
}

// keepRunLock has a guest lock a folder that is new since Hold.
func (j *Journal) keepRunLock() error {
	if j.holding && errors.Is(j.lockRun(), ErrHeld) {
		return ErrHeld
	}
	return nil
}

// unlockRun does not rely on closing, since a child between fork and exec shares the descriptor.
func (j *Journal) unlockRun() {
	if j.runLock == nil {
		return
	}
	_ = unix.Flock(int(j.runLock.Fd()), unix.LOCK_UN)
	_ = unix.FcntlFlock(j.runLock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	_ = j.runLock.Close()
	j.runLock = nil
}

func (j *Journal) finishOpening() {
	if j.opening && j.runLock != nil {
		_ = unix.FcntlFlock(j.runLock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: openingByte, Len: 1})
	}
	j.opening = false
}

func (j *Journal) awaitOpening() {
	for began := time.Now(); !j.holding && isLocked(j.dir, openingByte) && time.Since(began) < openingPatience; {
		time.Sleep(time.Millisecond)
	}
}

func (j *Journal) heldByAnother() bool { return !isAt(j.runLock, j.dir) && isLocked(j.dir, aliveByte) }

func isLocked(path string, offset int64) bool {
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	return unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}

type storedHeartbeat struct {
	versioned
	Incarnation string    `json:"incarnation"`
	At          time.Time `json:"at"`
	report.Heartbeat
}

// SetHeartbeat stores the latest heartbeat for Document, here and in other processes.
func (j *Journal) SetHeartbeat(heartbeat report.Heartbeat) {
	j.mu.Lock()
	j.refresh()
	stored := storedHeartbeat{current, j.identity.Incarnation, time.Now().UTC(), heartbeat}
	j.heartbeat = stored
	shared := j.sharing()
	j.mu.Unlock()
	if shared && j.save(heartbeatName, stored) != nil {
		// An old one would show a turn that has long ended.
		_ = os.Remove(j.path(heartbeatName))
	}
}

// sharing reports whether the folder holds the incarnation that this process is on.
func (j *Journal) sharing() bool {
	return j.identity.Incarnation != "" && !j.private && j.readErr == nil
}

func (j *Journal) latestHeartbeat() storedHeartbeat {
	latest := j.heartbeat
	if !j.holding {
		latest, _ = load[storedHeartbeat](j.path(heartbeatName))
	}
	if latest.Incarnation != j.identity.Incarnation {
		return storedHeartbeat{}
	}
	return latest
}
