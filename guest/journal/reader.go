package journal

import (
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Reader reads a state folder. It is safe for concurrent use.
type Reader struct {
	// pollEvery paces the look for changes that raise no event.
	pollEvery time.Duration

	mu sync.Mutex
	view
}

// NewReader touches nothing on the disk.
func NewReader(dir string, options Options) *Reader {
	return &Reader{pollEvery: 200 * time.Millisecond, view: view{folder: newFolder(dir), options: options}}
}

func (r *Reader) refresh() { r.catchUp(r.loadIdentity()) }

// Err says why the journal cannot be read. It is nil for a folder that is missing.
func (r *Reader) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refresh()
	return r.readErr
}

// GuestRuns reports whether a process has the run lock.
func (r *Reader) GuestRuns() bool { return r.folder.isLocked(aliveByte) }

// After returns, in order, up to limit reports whose seq is above seq. A limit of 0 gives them all.
func (r *Reader) After(seq uint64, limit int) ([]report.Report, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refresh(); r.readErr != nil {
		return nil, r.readErr
	}
	return r.after(seq, limit)
}

// Document returns the status. When Err says that the journal cannot be read, it rests on the part that can.
func (r *Reader) Document() report.Document {
	r.mu.Lock()
	defer r.mu.Unlock()
	alive := r.readWithLiveness()
	heartbeat, _ := load[storedHeartbeat](r.folder.path(heartbeatName))
	return r.document(r.index.folded(), report.Presence{Alive: alive}, heartbeat)
}

// DocumentOfSilentGuest returns the status for a guest that has the lock, and does not answer.
func (r *Reader) DocumentOfSilentGuest() report.Document {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refresh()
	heartbeat, _ := load[storedHeartbeat](r.folder.path(heartbeatName))
	return r.document(r.index.folded(), report.Presence{MayReturn: true}, heartbeat)
}

// readWithLiveness reads the journal and says whether a guest is alive. A guest writes only
// while it has the lock, so it is gone only if the lock was free between two reads
// that gave the same. A run that starts or ends meanwhile shows in the second read.
func (r *Reader) readWithLiveness() (alive bool) {
	const tries = 16 // other commands may append for ever
	type position struct {
		incarnation string
		last        uint64
		entries     int
	}
	read := func() position {
		r.refresh()
		return position{r.identity.Incarnation, r.index.last(), len(r.index.entries)}
	}
	before := read()
	for range tries {
		if r.GuestRuns() {
			r.folder.awaitOpening()
			r.refresh()
			return true
		}
		after := read()
		if after == before {
			return false
		}
		before = after
	}
	return r.GuestRuns()
}

// Close frees the open file.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index.attach(nil)
}

// GuestRuns reports whether a guest has the run lock of the folder.
func GuestRuns(dir string) bool { return newFolder(dir).isLocked(aliveByte) }

// StoredID returns the id that the folder's reports are filed under, or "".
func StoredID(dir string) string {
	stored, _ := load[identity](newFolder(dir).path(identityName))
	return stored.ID
}
