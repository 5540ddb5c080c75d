package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/report"
)

// maxWaiting is the number of reports without a seq at which they are thinned.
const maxWaiting = 1024

var (
	errBusy      = errors.New("another clawguest process keeps the writers' lock; resume or end it if it is stopped")
	errMovedOn   = errors.New("the folder has been used since this process last could write in it")
	errGuestOwns = errors.New("the running guest's files are not in the folder; it puts them back once the disk allows")
)

// Append stamps the reports and writes them, and returns once any failure among
// them is synced. What cannot be written stays in memory, and is tried again.
func (w *Writer) Append(reports ...report.Report) { w.AppendThen(func() {}, reports...) }

// AppendThen is [Writer.Append] that calls readable as soon as the reports can be read, which is before the sync.
func (w *Writer) AppendThen(readable func(), reports ...report.Report) {
	if len(reports) == 0 {
		return
	}
	w.mu.Lock()
	if w.mode == closed {
		w.mu.Unlock()
		log.Printf("dropped a %s report that came after the journal was closed", reports[0].Kind)
		return
	}
	now := time.Now().UTC()
	failed := false
	for _, r := range reports {
		r.Seq, r.At = 0, now
		if r.Failure != nil {
			failure := *r.Failure
			if failure.At.IsZero() {
				failure.At = now
			}
			failure.At = failure.At.UTC()
			r.Failure, failed = &failure, true
		}
		w.waiting = append(w.waiting, r)
	}
	w.flush()
	w.lock.opened()
	file := w.index.file
	w.mu.Unlock()
	if readable(); failed {
		// The file may have been closed since, but only for a successor that was synced.
		_ = file.Sync()
	}
}

// flush stores all that it can, and numbers in memory what it cannot.
func (w *Writer) flush() {
	defer w.reconcileBackup()
	w.writeErr = nil
	err := w.store()
	if err == nil {
		return
	}
	w.writeErr = fmt.Errorf("cannot write the journal in %s, so reports are kept in memory: %w", string(w.folder), err)
	log.Print(w.writeErr)
	if !isNewer(err) && !errors.Is(err, errMovedOn) {
		w.retryLater()
	}
	if w.lock != nil && w.mode == shared && w.counter != nil {
		// The open counter may still work when no file can be opened.
		_ = w.numberWaiting()
	}
	// A seq that the folder has no record of could be used again, so these reports
	// need an incarnation of their own. Beside another writer that would make the
	// receiver drop the other's, so then they wait.
	mayFork := w.lock != nil || !errors.Is(err, errBusy) && !w.besideGuest()
	if mayFork && (w.mode == reading || w.mode == shared && len(w.waiting) > 0) {
		w.fork(w.mode != reading)
	}
	if w.mode == private {
		w.number(w.waiting, w.used()+1)
		w.waiting = nil
	}
	if len(w.waiting) > maxWaiting {
		// What undoes a numbered report stays too.
		isNumbered := func(r report.Report) bool { return r.Seq != 0 }
		numbered, _ := w.index.reports(w.index.entries)
		w.waiting = slices.DeleteFunc(report.Essential(append(numbered, w.waiting...), isNumbered), isNumbered)
	}
	w.thinPending(&w.index, w.limit)
}

func (w *Writer) store() error {
	if w.ownsIncarnation && w.lock == nil {
		w.refresh()
	}
	if w.folderMovedOn() {
		return errMovedOn
	}
	if err := w.openFolder(); err != nil {
		return err
	}
	locked, err := w.lockCounter()
	if err != nil {
		return err
	}
	if locked {
		defer w.counter.unlock()
	}
	if w.refresh(); w.readErr != nil {
		return w.readErr
	}
	if err := w.join(locked); err != nil {
		return err
	}
	for {
		batch := w.waiting
		if err := w.numberWaiting(); err != nil {
			return err
		}
		last := w.index.last()
		if err := w.write(locked); err != nil {
			return err
		}
		if len(batch) == 0 || w.index.lastLate != last || w.lock != nil {
			return nil
		}
		// The supervisor went ahead while this process was stopped, so a receiver
		// is past these seqs. It gets the reports under new ones.
		w.waiting = batch
	}
}

// lockCounter takes the writers' lock. The running guest goes on without it if a stopped
// process has it, and then waits no more until it has found the lock free again.
func (w *Writer) lockCounter() (locked bool, err error) {
	timeout := w.lockTimeout
	if w.timeouts > 0 && w.lock != nil {
		timeout = 0
	}
	switch err := w.counter.lock(timeout); {
	case err == nil:
		w.timeouts = 0
		return true, nil
	case errors.Is(err, errBusy) && w.lock != nil:
		w.timeouts++
		return false, nil
	default:
		return false, err
	}
}

// openFolder makes sure that the run lock and the counter are those of the folder
// now at the path, which may have been deleted since the last write.
func (w *Writer) openFolder() error {
	if w.counter != nil && isAt(w.counter.file, w.folder.path(counterName)) {
		return w.lock.renew()
	}
	if _, err := os.Stat(w.folder.path(counterName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if w.lock != nil && w.mode == shared {
		w.detach()
	}
	if err := w.folder.create(); err != nil {
		return err
	}
	if err := w.lock.renew(); err != nil {
		return err
	}
	counter, err := openCounter(w.folder.path(counterName))
	if err != nil {
		return err
	}
	atomicfile.GiveToFolderOwner(w.folder.path(counterName))
	w.counter.close()
	w.counter = counter
	return nil
}

func (w *Writer) numberWaiting() error {
	if len(w.waiting) == 0 {
		return nil
	}
	own := sharedSlot
	if w.lock.covers() {
		own = runSlot
	}
	first, err := w.counter.claim(own, w.used(), len(w.waiting), w.bootID())
	if err != nil {
		return err
	}
	if w.afterClaim != nil {
		w.afterClaim()
	}
	w.number(w.waiting, first)
	w.waiting = nil
	return nil
}

// number gives reports their seqs, and adds them to the index as pending.
func (w *Writer) number(reports []report.Report, first uint64) {
	for i, r := range reports {
		r.Seq, r.Incarnation = first+uint64(i), w.identity.Incarnation
		line, err := encodeLine(r)
		if err != nil {
			w.writeErr = cmp.Or(w.writeErr, err)
			continue
		}
		w.index.add(entry{seq: r.Seq, size: len(line), line: line}, r)
	}
}

// write brings the file up to date with the index.
func (w *Writer) write(locked bool) error {
	path := w.folder.path(logName)
	if !isAt(w.index.file, path) {
		if w.besideGuest() {
			return errGuestOwns
		}
		if err := w.rewrite(w.index.entries); err != nil {
			return err
		}
	}
	err := w.index.writePending(path)
	if err == nil && w.index.pendingSize > 0 {
		// The file was replaced, or a line was torn, by a process that had been stopped.
		err = w.index.writePending(path)
	}
	if locked && w.index.size > max(w.limit, w.index.floor+w.limit/8) {
		if w.compact() == nil {
			return w.index.writePending(path)
		}
		w.index.floor = w.index.size
	}
	return err
}

// unsaved reports whether this process knows something that the folder does not.
func (w *Writer) unsaved() bool {
	return len(w.waiting) > 0 || w.index.pendingSize > 0 || w.mode == private ||
		w.lock != nil && !isAt(w.index.file, w.folder.path(logName))
}

func (w *Writer) retryLater() {
	if w.retry != nil || w.mode == closed {
		return
	}
	w.retry = time.AfterFunc(w.retryAfter, func() {
		w.mu.Lock()
		w.retry = nil
		if w.mode != closed && (w.unsaved() || w.writeErr != nil) {
			w.flush()
		}
		file := w.index.file
		w.mu.Unlock()
		_ = file.Sync()
	})
}
