package journal

import (
	"maps"
	"time"

	"github.com/clawguest/clawguest/report"
)

// This file has what an uplink asks of the journal. Beside another process's guest a writer
// can store none of it, which costs nothing, since a hub says what it holds when it is greeted.

const (
	// maxDestinations bounds the cursors kept. Forgetting one only has reports sent again.
	maxDestinations = 8
	// markPatience bounds the wait in [Writer.MarkSent]. Sending unmarked reports only costs a new incarnation.
	markPatience = time.Second
)

// After returns, in order, up to limit reports whose seq is above seq. A limit of 0 gives them all.
// It returns none while another process's guest delivers them to the same hub.
func (w *Writer) After(seq uint64, limit int) (reports []report.Report, err error) {
	w.read(func() {
		switch {
		case w.readErr != nil && !w.owns && !w.apart:
			err = w.readErr
		case w.guestDelivers():
		default:
			reports = w.after(seq, limit)
		}
	})
	return reports, err
}

// guestDelivers reports whether another process's guest has this writer's hub. If it found
// reports there that it has not marked as sent, it would take them for lost ones.
func (w *Writer) guestDelivers() bool {
	return w.cursors != nil && w.cursors.GuestsHub == destinationKey(w.options.Destination) && w.besideGuest()
}

// Undelivered reports whether the hub lacks reports of the run that this writer has ended.
func (w *Writer) Undelivered() (lacks bool) {
	w.read(func() { lacks = w.acked(w.options.Destination) < min(w.lastOfRun, w.last()) })
	return lacks
}

// Acked returns the last seq of this incarnation that destination is known to have stored.
func (w *Writer) Acked(destination string) (seq uint64) {
	w.read(func() { seq = w.acked(destination) })
	return seq
}

// SetAcked records a receiver's cursor, even one lower than before.
func (w *Writer) SetAcked(destination string, seq uint64) {
	w.changeIncarnation(func() {
		next, key := w.copyCursors(), destinationKey(destination)
		if _, listed := next.Seqs[key]; !listed && len(next.Seqs) >= maxDestinations {
			clear(next.Seqs)
		}
		next.Seqs[key] = seq
		w.cursors = next
	})
}

// changeIncarnation is [Writer.change] for what holds only of the incarnation that the caller last saw.
func (w *Writer) changeIncarnation(apply func()) {
	w.mu.Lock()
	if w.seen == nil {
		w.refresh()
	}
	incarnation := w.identity.Incarnation
	w.mu.Unlock()
	if incarnation == "" {
		return
	}
	_ = w.change(func() { // it fails beside a guest
		if w.identity.Incarnation == incarnation {
			apply()
		}
	})
}

func (w *Writer) copyCursors() *cursors {
	next := &cursors{V: formatVersion, Incarnation: w.identity.Incarnation, Seqs: map[string]uint64{}}
	if w.cursors != nil {
		maps.Copy(next.Seqs, w.cursors.Seqs)
		next.GuestsHub = w.cursors.GuestsHub
	}
	return next
}

// SetDestination changes the running guest's hub, whose unsent failures compaction keeps.
func (w *Writer) SetDestination(destination string) {
	w.changeIncarnation(func() {
		w.options.Destination = destination
		w.announceDestination()
	})
}

// announceDestination lets other processes know which hub the running guest delivers to.
func (w *Writer) announceDestination() {
	next, key := w.copyCursors(), ""
	if w.options.Destination != "" {
		key = destinationKey(w.options.Destination)
	}
	if next.GuestsHub != key {
		next.GuestsHub = key
		w.cursors = next
	}
}

// MarkSent notes that every report so far may reach a hub. Call it before sending them.
func (w *Writer) MarkSent() {
	w.mu.Lock()
	last := w.last()
	w.mu.Unlock()
	for began := time.Now(); time.Since(began) < markPatience; time.Sleep(5 * time.Millisecond) {
		marked := false
		w.changeIncarnation(func() { w.sent, marked = max(w.sent, w.last()), true })
		if !marked {
			// A guest has started since the caller read them. It marks them as soon as it has greeted its hub.
			w.read(func() { marked = w.sent >= last || w.guestHasAnotherHub() })
		}
		if marked {
			return
		}
	}
}

// guestHasAnotherHub is false until a guest that is starting has said which hub it has.
func (w *Writer) guestHasAnotherHub() bool {
	return w.besideGuest() && !w.folder.isLocked(openingByte) && !w.guestDelivers()
}

// Sent returns the highest seq that a hub can rightly hold of this incarnation.
func (w *Writer) Sent() (seq uint64) {
	w.read(func() {
		seq = w.highestSent()
		// Commands beside a guest may have sent any report to a hub of their own, and could not say so.
		if w.besideGuest() {
			seq = max(seq, w.last())
		}
	})
	return seq
}

// Fork leaves an incarnation of which a hub holds reports that the journal has lost, and takes the status
// and the unsent reports to a new one. It returns false if that is for another process to do.
func (w *Writer) Fork(incarnation string) (done bool) {
	_ = w.change(func() { // it fails beside a guest
		done = !w.apart
		if done && w.identity.Incarnation == incarnation {
			w.startIncarnation(w.statusAndUnsent())
		}
	})
	return done
}
