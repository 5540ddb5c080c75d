package journal

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"log"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
)

// defaultLimit is the size at which the journal is compacted.
const defaultLimit = 1 << 20

// Writer appends to a journal, and reads it back with whatever the disk has refused. It is safe for concurrent use.
type Writer struct {
	folder folder

	// mu guards the rest. The running guest never holds it during I/O.
	mu      sync.Mutex
	options Options
	contents
	// folded is nil until it is needed.
	folded *status
	// limit is the size at which the journal is compacted, and floor the size that the last compaction could not get below.
	limit, floor int64
	// sealedReport remembers where the failure of the sealed post-mortem is.
	sealedReport sealedReport
	// saver is nil unless this is the running guest's writer. It then owns store.
	saver *saver
	store store
	// seen are the stamps that the files had when they were last read or written. It is nil before that.
	seen stamps
	// owns says that the incarnation is this writer's to add to.
	owns bool
	// lastOfRun is the last seq of the run that this writer was made for, once that is over.
	lastOfRun uint64
	// apart says that the folder no longer holds this writer's reports, and is left alone.
	apart bool
	// newer, readErr and writeErr are the reasons that [Writer.Err] gives.
	newer, readErr, writeErr error
	closed                   bool
}

// NewWriter returns a writer for a command. It touches nothing on the disk until it is used.
func NewWriter(dir string, options Options) *Writer {
	f := newFolder(dir)
	return &Writer{folder: f, options: options, limit: defaultLimit, store: store{folder: f, sync: (*os.File).Sync}}
}

// refresh reads the folder if another process has changed it. The running guest's memory is always the newer.
func (w *Writer) refresh() {
	if w.saver != nil || w.closed || w.seen != nil && maps.Equal(w.seen, w.folder.stamps()) {
		return
	}
	l := w.folder.load(w.options)
	w.seen, w.readErr, w.newer = maps.Clone(l.stamps), l.err, nil
	if statefile.IsNewer(l.err) {
		w.newer = l.err
	}
	// A run that has ended keeps its last reports for the hub, unless the folder has gone on from them.
	wentOn := l.identity.Incarnation == w.identity.Incarnation && len(l.entries) > 0 &&
		(l.last() >= w.last() || !w.holds(l.entries[len(l.entries)-1]))
	w.apart = w.lastOfRun > 0 && !wentOn
	if !w.apart {
		w.contents, w.folded, w.owns = l.contents, nil, false
		w.store.startFrom(l)
	}
}

// change applies a change to the contents, and has it saved. It fails with [ErrHeld],
// having changed nothing, while another process runs a guest in the folder.
func (w *Writer) change(apply func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return os.ErrClosed
	}
	if w.saver != nil {
		apply()
		w.saver.wake()
		return nil
	}
	w.refresh()
	if w.apart {
		apply()
		return nil
	}
	lock, err := w.folder.lock(noByte)
	if err != nil {
		return err
	}
	defer lock.release()
	w.refresh()
	apply()
	w.saveNow()
	return nil
}

// saveNow saves on the caller's goroutine. The caller holds mu and the run lock.
func (w *Writer) saveNow() {
	switch {
	case w.apart || w.newer != nil:
		return
	case w.owns:
		w.noteSave(w.store.save(w.contents))
	case w.identity.Incarnation != "" && w.store.untouched(markName):
		w.store.saveDelivery(w.contents)
	}
	w.seen = w.folder.stamps()
}

func (w *Writer) noteSave(err error) {
	if err == nil {
		w.writeErr, w.readErr = nil, nil
		return
	}
	w.writeErr = fmt.Errorf("cannot write the journal in %s, so reports are kept in memory: %w", string(w.folder), err)
	log.Print(w.writeErr)
}

// own makes the incarnation this writer's, and starts a new one if it cannot go on with the stored one.
func (w *Writer) own() {
	if w.owns || w.apart {
		return
	}
	stored := w.identity
	switch {
	case stored.Incarnation == "" || w.readErr != nil, !w.options.sameSandbox(stored),
		stored.ID != cmp.Or(w.options.ID, stored.ID), stored.MarkFile != fileID(w.folder.path(markName)):
		// The folder may be a copy, which must not pass for the original.
		w.identity.Key = ""
		w.startIncarnation(nil)
	case w.last() < w.highestSent():
		// A hub's status would rest on reports that this one lacks.
		w.startIncarnation(w.statusAndUnsent())
	}
	w.owns = true
}

// startIncarnation replaces the contents with a new incarnation that begins with those reports.
func (w *Writer) startIncarnation(carried []report.Report) {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	next := identity{
		V: formatVersion, Incarnation: hex.EncodeToString(random[:]), Key: cmp.Or(w.identity.Key, rand.Text()),
		ID: cmp.Or(w.options.ID, w.identity.ID, w.options.DefaultID), Sandbox: w.options.Sandbox, Host: w.options.Host,
	}
	if w.identity.Incarnation != "" && w.options.sameSandbox(w.identity) {
		next.Sandbox = w.identity.Sandbox
	}
	w.contents, w.folded, w.floor, w.owns = contents{identity: next, sealed: w.sealed}, nil, 0, true
	for _, r := range carried {
		w.add(r)
	}
	if w.saver != nil {
		w.announceDestination()
	}
}

func (w *Writer) statusAndUnsent() []report.Report {
	acked := w.acked(w.options.Destination)
	return report.Essential(w.after(0, 0), func(r report.Report) bool { return r.Seq > acked })
}

// add gives a report the next seq. One that cannot be stored is only logged.
func (w *Writer) add(r report.Report) {
	r.Seq, r.Incarnation = w.last()+1, w.identity.Incarnation
	line, err := encodeLine(r)
	if err != nil {
		log.Print(err)
		return
	}
	w.entries, w.size = append(w.entries, entry{r.Seq, line}), w.size+int64(len(line))
	if w.folded != nil {
		// The fold keeps parts of a report, which the caller may go on to change.
		stored, _ := decodeLine(line) // it has just been encoded
		w.folded.apply(stored)
	}
}

// Append is [Writer.Record] for a caller that has no other way to record the reports.
func (w *Writer) Append(reports ...report.Report) {
	if err := w.Record(reports...); err != nil {
		log.Printf("dropped a %s report: %v", reports[0].Kind, err)
	}
}

// Record stamps the reports and appends them. The running guest returns at once, and any other writer
// once they are saved. What the disk refuses stays in memory, and [Writer.Err] says why. Record fails only
// if it has taken nothing: with [ErrHeld] beside another process's guest, or after Close.
func (w *Writer) Record(reports ...report.Report) error {
	if len(reports) == 0 {
		return nil
	}
	return w.change(func() {
		w.own()
		now := time.Now().UTC()
		for _, r := range reports {
			r.At = now
			if r.Failure != nil {
				failure := *r.Failure
				failure.At = cmp.Or(failure.At, now).UTC()
				r.Failure = &failure
			}
			w.add(r)
		}
		if w.size > max(w.limit, w.floor+w.limit/8) {
			w.compact(w.limit, w.options.Destination)
			w.floor = w.size
		}
	})
}

// SetHeartbeat stores the latest heartbeat for Document, here and in other processes.
func (w *Writer) SetHeartbeat(beat report.Heartbeat) {
	_ = w.change(func() { // only the running guest has heartbeats
		w.heartbeat = &heartbeat{formatVersion, w.identity.Incarnation, time.Now().UTC(), beat}
	})
}

// read calls use with the contents up to date.
func (w *Writer) read(use func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	use()
}

// Err says why the journal cannot be read, or why the last write fell short.
func (w *Writer) Err() (err error) {
	w.Save()
	w.read(func() { err = cmp.Or(w.newer, w.writeErr, w.readErr) })
	return err
}

// ID returns the guest id that the reports are filed under.
func (w *Writer) ID() (id string) {
	w.read(func() { id = w.id(w.options) })
	return id
}

// Incarnation is empty until something has been written. The first write may start a new one, and so does [Writer.Fork].
func (w *Writer) Incarnation() (incarnation string) {
	w.read(func() { incarnation = w.identity.Incarnation })
	return incarnation
}

// Key returns the folder's secret, which a fork keeps. It is empty for an incarnation that an earlier release began.
func (w *Writer) Key() (key string) {
	w.read(func() { key = w.identity.Key })
	return key
}

// Document returns the status.
func (w *Writer) Document() (doc report.Document) {
	w.read(func() { doc = w.documentWith(report.Presence{Alive: w.saver != nil || w.besideGuest()}) })
	return doc
}

func (w *Writer) documentWith(presence report.Presence) report.Document {
	if w.folded == nil {
		w.folded = w.status()
	}
	return w.document(w.folded, w.options, presence)
}

// besideGuest reports whether another process runs a guest on this writer's journal.
func (w *Writer) besideGuest() bool {
	return w.saver == nil && !w.apart && w.folder.isLocked(aliveByte)
}

// SetLimit changes the size at which the journal is compacted.
func (w *Writer) SetLimit(bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = bytes
}

// Close gives up the run lock, if the writer has it, and takes no more reports.
func (w *Writer) Close() {
	w.ReleaseRunLock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
}
