package journal

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"os"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/report"
)

// identity says whose reports the folder holds.
type identity struct {
	versioned
	Incarnation string `json:"incarnation"`
	ID          string `json:"id"`
	Sandbox     string `json:"sandbox"`
	Host        string `json:"host,omitempty"`
	// Counter is the id of the counter's file, which no copy of the folder shares.
	Counter string `json:"counter"`
	// Used is the last seq that was taken before this file was written.
	Used uint64 `json:"used"`
}

// join makes this process a writer of the folder's incarnation, starting a new one
// if that is not its to continue. Only with the writers' lock does it change the folder.
func (w *Writer) join(locked bool) error {
	stored, err := load[identity](w.folder.path(identityName))
	if err != nil {
		return err
	}
	intact := w.mode != private && w.identity.Incarnation != "" && stored == w.identity && stored.Counter == w.counter.id
	ours := w.mode != reading || w.options.sameSandbox(stored) && stored.ID == cmp.Or(w.options.ID, stored.ID)
	// A running guest owns the incarnation, whatever this process's settings say.
	guestRuns := (!intact || !ours) && w.besideGuest()
	switch {
	case intact && ours && w.mode == reading && locked && w.lostSentReports() && !w.besideGuest():
		// A hub's status would rest on reports that this one lacks.
		w.fork(true)
	case intact && (ours || guestRuns):
		w.mode = shared
		return nil
	case guestRuns:
		return errGuestOwns
	case !locked:
		return errBusy
	case w.mode == reading:
		w.fork(false)
	case stored.Incarnation != "" && stored.Incarnation != w.identity.Incarnation && stored.Incarnation != w.replaces:
		// A receiver may have seen that one, and would take ours for the older.
		w.fork(true)
	}
	return w.install(stored)
}

// Fork leaves an incarnation under which a hub cannot be told the truth, and takes the status
// and the unsent reports to a new one. It returns false if that is for the running guest to do.
func (w *Writer) Fork(incarnation string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mode == closed || w.lock == nil && w.besideGuest() || w.folderMovedOn() {
		return false
	}
	if w.refresh(); w.identity.Incarnation == incarnation {
		w.fork(true)
		w.flush()
	}
	return true
}

// fork starts an incarnation that as yet exists in memory alone. With carry it takes
// the status and the unsent reports along.
func (w *Writer) fork(carry bool) {
	var carried []report.Report
	if carry {
		all, _ := w.index.reports(w.index.entries)
		acked := w.cursor(w.options.Destination)
		carried = report.Essential(all, func(r report.Report) bool { return r.Seq > acked })
	}
	var random [16]byte
	_, _ = rand.Read(random[:])
	stored, _ := load[identity](w.folder.path(identityName))
	w.identity = identity{
		versioned: current, Incarnation: hex.EncodeToString(random[:]),
		ID: cmp.Or(w.options.ID, w.identity.ID, w.options.DefaultID), Sandbox: w.options.Sandbox, Host: w.options.Host,
	}
	if w.options.sameSandbox(stored) {
		w.identity.Sandbox = stored.Sandbox
	}
	w.replacedFile = w.folder.logVersion()
	w.mode, w.replaces, w.readErr = private, stored.Incarnation, nil
	w.index.reset(w.identity.Incarnation)
	w.number(carried, 1)
}

// detach keeps the incarnation going after its folder was deleted or replaced.
func (w *Writer) detach() {
	_ = w.index.scan()
	if w.counter != nil {
		_, slots, _ := w.counter.read()
		w.identity.Used = max(w.identity.Used, slots[sharedSlot], slots[runSlot])
	}
	w.mode, w.replaces = private, ""
}

// install puts this process's incarnation in the folder, in place of stored. The
// identity goes first, so a disk with no room for it keeps the old journal.
func (w *Writer) install(stored identity) error {
	if stored.Incarnation != w.identity.Incarnation {
		if err := w.folder.refuseNewer(); err != nil {
			return err
		}
	}
	// Rewriting the header claims the counter's disk block, if it has none yet.
	if bootID, _, err := w.counter.read(); err != nil {
		return err
	} else if _, err := w.counter.file.WriteAt(header(bootID), 0); err != nil {
		return err
	}
	next := w.identity
	next.Counter, next.Used = w.counter.id, w.used()
	if err := w.folder.saveWith(atomicfile.WriteSynced, identityName, next); err != nil {
		return err
	}
	w.identity, w.mode = next, shared
	if stored.Incarnation != next.Incarnation {
		_ = os.Rename(w.folder.path(logName), w.folder.path(previousName))
	}
	return w.counter.restart(w.bootID(), w.sent.of(next.Incarnation))
}

// folderMovedOn reports whether writing a private incarnation down would bury something newer. The running guest's is always the newest.
func (w *Writer) folderMovedOn() bool {
	return w.mode == private && w.lock == nil && w.folder.logVersion() != w.replacedFile
}

// counterIsOurs reports whether the folder still has the counter that this process wrote with.
func (w *Writer) counterIsOurs() bool {
	return w.counter != nil && isAt(w.counter.file, w.folder.path(counterName)) && w.identity.Counter == w.counter.id
}

// refuseNewer fails if the journal's file holds what a newer release wrote.
func (f folder) refuseNewer() error {
	var old index
	defer old.attach(nil)
	if err := old.follow(f.path(logName)); isNewer(err) {
		return err
	}
	return nil
}

// used is the highest seq known to be taken, apart from the counter's claims.
func (w *Writer) used() uint64 { return max(w.identity.Used, w.index.last()) }
