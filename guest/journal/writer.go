package journal

import (
	"cmp"
	"os"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

// mode is how a writer stands to the folder. docs/architecture.md has the table.
type mode uint8

const (
	// reading follows the folder's incarnation, and has not written to it.
	reading mode = iota
	// shared writes to the folder's incarnation, beside any other process.
	shared
	// private has an incarnation that the folder does not hold, and numbers its reports in memory.
	private
	// closed takes no more reports.
	closed
)

// Writer appends to a state folder, and reads back what it and others have written.
// It is safe for concurrent use.
type Writer struct {
	tuning
	// lock is nil unless this is the running guest's writer.
	lock *RunLock
	// ownsIncarnation means that this is or was that writer, and so follows the folder to no other incarnation.
	ownsIncarnation bool

	mu sync.Mutex
	view
	mode mode
	// replaces is the incarnation that the folder held when the mode became private.
	replaces string
	// replacedFile is how the journal's file stood then.
	replacedFile fileVersion
	// backup is the running guest's copy of its reports, which outlasts damage to the file.
	backup  index
	counter *counter
	// timeouts counts the waits in a row for the writers' lock that were in vain.
	timeouts int
	// waiting holds reports that have no seq yet.
	waiting   []report.Report
	writeErr  error
	retry     *time.Timer
	acked     cursors
	sent      sentMark
	heartbeat storedHeartbeat
	// sealed is nil until it has been read.
	sealed *sealed
}

// NewWriter returns a writer for a command. It touches nothing on the disk until the first Append.
func NewWriter(dir string, options Options) *Writer {
	return &Writer{
		tuning: tuning{
			limit: 1 << 20, backupLimit: 128 << 10, lockTimeout: 5 * time.Second, retryAfter: time.Second, bootID: sync.OnceValue(proc.BootID),
		},
		view: view{folder: newFolder(dir), options: options},
	}
}

// NewRunWriter returns the running guest's writer, with its incarnation settled.
// Readers wait for its first Append.
func NewRunWriter(lock *RunLock, options Options) *Writer {
	w := NewWriter(string(lock.folder), options)
	w.lockTimeout = 250 * time.Millisecond
	w.open(lock)
	return w
}

func (w *Writer) open(lock *RunLock) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lock, w.ownsIncarnation = lock, true
	_ = os.Remove(w.folder.path(heartbeatName)) // it may not exist
	w.flush()
}

// refresh catches up with what other processes have done to the folder.
func (w *Writer) refresh() {
	if w.mode == closed {
		return
	}
	if w.mode == private {
		w.reconcileBackup()
		return
	}
	stored, err := w.loadIdentity()
	switch replaced := err == nil && stored.Incarnation != w.identity.Incarnation; {
	case replaced && w.ownsIncarnation && w.mode == shared:
		w.readErr = nil
		w.detach()
	case replaced:
		w.mode = reading
		fallthrough
	default:
		w.catchUp(stored, err)
	}
	w.reconcileBackup()
	if w.lock != nil && w.mode != reading && w.readErr == nil && w.unsaved() {
		// Not at once, which would make an rm -r in progress fail.
		w.retryLater()
	}
}

// besideGuest reports whether another process has the run lock.
func (w *Writer) besideGuest() bool { return !w.lock.covers() && w.folder.isLocked(aliveByte) }

// BesideGuest reports whether another process is the running guest.
func (w *Writer) BesideGuest() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.besideGuest()
}

// inFolder reports whether the folder holds the incarnation that this process is on.
func (w *Writer) inFolder() bool {
	return w.identity.Incarnation != "" && w.mode <= shared && w.readErr == nil
}

// Err says why the journal cannot be read, or why the last write fell short.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	return cmp.Or(w.readErr, w.writeErr)
}

// ID returns the guest id that the reports are filed under.
func (w *Writer) ID() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	return w.id()
}

// Incarnation is empty until something has been written. The first write may start a new
// one. Later it changes only if the disk fails so badly that no seq can be claimed, or the folder is replaced.
func (w *Writer) Incarnation() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	return w.identity.Incarnation
}

// After is [Reader.After], with the reports that the disk has refused.
func (w *Writer) After(seq uint64, limit int) ([]report.Report, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The guest's own reports go out whatever has become of the folder.
	if w.refresh(); w.readErr != nil && w.lock == nil {
		return nil, w.readErr
	}
	return w.after(seq, limit)
}

// Document returns the status, with the reports that the disk has refused.
func (w *Writer) Document() report.Document {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	fold := w.index.folded()
	if len(w.waiting) > 0 {
		fold = new(report.Fold)
		_ = w.index.each(w.index.entries, fold.Apply) // Err tells of a file that cannot be read
		for _, r := range w.waiting {
			fold.Apply(r)
		}
	}
	if w.lock != nil {
		return w.document(fold, report.Presence{Alive: true}, w.heartbeat)
	}
	heartbeat, _ := load[storedHeartbeat](w.folder.path(heartbeatName))
	return w.document(fold, report.Presence{Alive: w.besideGuest()}, heartbeat)
}

// SetLimit changes the size at which the journal is thinned.
func (w *Writer) SetLimit(bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit, w.backupLimit = bytes, min(w.backupLimit, bytes)
}

// Repair puts back what has been deleted, cut short or rolled back, and reports whether the folder is whole.
func (w *Writer) Repair() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mode == closed {
		return false
	}
	if w.refresh(); w.unsaved() || !w.counterIsOurs() {
		w.flush()
	}
	return w.inFolder()
}

// ReleaseRunLock lets a new run start, while this writer's reports can still be delivered.
func (w *Writer) ReleaseRunLock() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lock.release()
	w.lock, w.backup, w.replacedFile = nil, index{}, w.folder.logVersion()
}

// Close makes a last try at writing what is still in memory, and gives up the run lock.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mode == closed {
		return
	}
	if w.refresh(); (w.mode != reading || len(w.waiting) > 0) && w.unsaved() {
		w.lockTimeout = min(w.lockTimeout, w.retryAfter)
		w.flush()
		_ = w.index.file.Sync() // flush has logged a file that cannot be written
	}
	if w.mode = closed; w.retry != nil {
		w.retry.Stop()
	}
	w.lock.release()
	w.counter.close()
	w.index.attach(nil)
}
