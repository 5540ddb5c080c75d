package journal

import (
	"os"
	"syscall"
)

// sentMark is the highest seq of an incarnation that may have reached a hub. A hub that
// holds more has it from a future that this folder has lost, as by a restore from a snapshot.
type sentMark struct {
	incarnation string
	seq         uint64
}

func (m sentMark) of(incarnation string) uint64 {
	if m.incarnation != incarnation {
		return 0
	}
	return m.seq
}

// Sent returns the highest seq that a hub can rightly hold of this incarnation.
func (w *Writer) Sent() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	return w.highestSent()
}

func (w *Writer) highestSent() uint64 {
	seq := w.sent.of(w.identity.Incarnation)
	// The first release keeps no mark, so its cursors stand in.
	for _, acked := range w.cursors() {
		seq = max(seq, acked)
	}
	if file, err := os.Open(w.folder.path(counterName)); err == nil {
		defer file.Close()
		if w.inFolder() {
			seq = max(seq, (&counter{file: file}).sentMark())
		}
	}
	return seq
}

// lostSentReports reports whether the journal ends before what a hub may hold.
func (w *Writer) lostSentReports() bool { return w.index.last() < w.highestSent() }

// MarkSent notes that every report so far may reach a hub. Call it before sending them.
func (w *Writer) MarkSent() {
	w.mu.Lock()
	defer w.mu.Unlock()
	saved := false
	if w.inFolder() {
		if file, err := os.OpenFile(w.folder.path(counterName), os.O_RDWR|syscall.O_NOFOLLOW, 0); err == nil {
			saved = (&counter{file: file}).raiseSentMark(w.used()) == nil
			_ = file.Close()
		}
	}
	// Only the running guest survives a rollback of the folder, so only it trusts its memory over the file.
	if !saved || w.lock != nil {
		w.sent = sentMark{w.identity.Incarnation, w.used()}
	}
}
