package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/clawguest/clawguest/report"
)

// maxWaiting is the number of reports without a seq at which they are thinned.
const maxWaiting = 1024

var (
	errBusy      = errors.New("another clawguest process keeps the writers' lock; resume or end it if it is stopped")
	errGuestOwns = errors.New("the running guest's files are not in the folder; it puts them back once the disk allows")
)

// Append stamps the reports and writes them, and returns once any failure among
// them is synced. What cannot be written stays in memory, and is tried again.
func (j *Journal) Append(reports ...report.Report) {
	if len(reports) == 0 {
		return
	}
	j.mu.Lock()
	now := time.Now().UTC()
	failed := false
	for _, r := range reports {
		r.At = now
		if r.Failure != nil {
			failure := *r.Failure
			if failure.At.IsZero() {
				failure.At = now
			}
			failure.At = failure.At.UTC()
			r.Failure, failed = &failure, true
		}
		j.waiting = append(j.waiting, r)
	}
	j.flush()
	j.finishOpening()
	file := j.log.file
	j.mu.Unlock()
	if failed {
		// The file may have been closed since, but only for a successor that was synced.
		_ = file.Sync()
	}
}

// flush stores all that it can, and numbers in memory what it cannot.
func (j *Journal) flush() {
	defer j.wakeIfNews(j.position())
	j.writeErr = nil
	err := j.store()
	if err == nil {
		return
	}
	j.writeErr = fmt.Errorf("cannot write the journal in %s, so reports are kept in memory: %w", j.dir, err)
	if !isNewer(err) {
		j.retryLater()
	}
	if j.holding && j.joined && !j.private && j.counter != nil {
		// The open counter may still work when no file can be opened.
		_ = j.numberWaiting()
	}
	// A seq that the folder has no record of could be used again, so these reports
	// need an incarnation of their own. Beside another writer that would make the
	// receiver drop the other's, so then they wait.
	mayFork := j.holding || !errors.Is(err, errBusy) && !j.heldByAnother()
	if !j.private && mayFork && (len(j.waiting) > 0 || !j.joined) {
		j.fork()
	}
	if j.private {
		j.number(j.waiting, j.used()+1)
		j.waiting = nil
	}
	if len(j.waiting) > maxWaiting {
		j.waiting = report.Essential(j.waiting, nil)
	}
	j.thinPending()
}

func (j *Journal) store() error {
	if err := j.openFolder(); err != nil {
		return err
	}
	err := j.counter.lock(j.lockPatience())
	locked := err == nil
	j.overtaking = j.holding && errors.Is(err, errBusy)
	if locked {
		defer j.counter.unlock()
	} else if !j.overtaking {
		return err
	}
	if j.refresh(); j.readErr != nil {
		return j.readErr
	}
	if err := j.join(locked); err != nil {
		return err
	}
	for {
		batch := j.waiting
		if err := j.numberWaiting(); err != nil {
			return err
		}
		last := j.log.last()
		if err := j.write(locked); err != nil {
			return err
		}
		if len(batch) == 0 || j.log.lastLate != last || j.holding {
			return nil
		}
		// The supervisor went ahead while this process was stopped, so a receiver
		// is past these seqs. It gets the reports under new ones.
		j.waiting = batch
	}
}

func (j *Journal) lockPatience() time.Duration {
	switch {
	case j.overtaking:
		return 0
	case j.holding:
		return j.runPatience
	case j.closed:
		return j.retryAfter
	default:
		return j.patience
	}
}

// openFolder makes sure that the run lock and the counter are those of the folder
// now at j.dir, which may have been deleted since the last write.
func (j *Journal) openFolder() error {
	if j.counter != nil && isAt(j.counter.file, j.path(counterName)) {
		return j.keepRunLock()
	}
	if _, err := os.Stat(j.path(counterName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if j.holding && j.joined && !j.private {
		j.detach()
	}
	if err := j.makeFolder(); err != nil {
		return err
	}
	if err := j.keepRunLock(); err != nil {
		return err
	}
	counter, err := openCounter(j.path(counterName))
	if err != nil {
		return err
	}
	j.giveToOwner(counterName)
	j.counter.close()
	j.counter = counter
	return nil
}

func (j *Journal) numberWaiting() error {
	if len(j.waiting) == 0 {
		return nil
	}
	own := sharedSlot
	if j.runLock != nil {
		own = runSlot
	}
	first, err := j.counter.claim(own, j.used(), len(j.waiting), j.bootID())
	if err != nil {
		return err
	}
	if j.afterClaim != nil {
		j.afterClaim()
	}
	j.number(j.waiting, first)
	j.waiting = nil
	return nil
}

// number gives reports their seqs, and adds them to the log as pending.
func (j *Journal) number(reports []report.Report, first uint64) {
	for i, r := range reports {
		r.Seq, r.Incarnation = first+uint64(i), j.identity.Incarnation
		line, err := encodeLine(r)
		if err != nil {
			j.writeErr = cmp.Or(j.writeErr, err)
			continue
		}
		j.log.add(entry{seq: r.Seq, size: len(line), line: line}, r)
	}
}

// write brings the file up to date with the log.
func (j *Journal) write(locked bool) error {
	path := j.path(logName)
	if !isAt(j.log.file, path) {
		if j.heldByAnother() {
			return errGuestOwns
		}
		if err := j.rewrite(j.log.entries); err != nil {
			return err
		}
	}
	err := j.log.writePending(path)
	if err == nil && j.log.pendingSize > 0 {
		// The file was replaced, or a line was torn, by a process that had been stopped.
		err = j.log.writePending(path)
	}
	if locked && j.log.size > max(j.limit, j.log.floor+j.limit/8) {
		if j.compact() == nil {
			return j.log.writePending(path)
		}
		j.log.floor = j.log.size
	}
	return err
}

// unsaved reports whether this process knows something that the folder does not.
func (j *Journal) unsaved() bool {
	return len(j.waiting) > 0 || j.log.pendingSize > 0 || j.private ||
		j.holding && !isAt(j.log.file, j.path(logName))
}

func (j *Journal) retryLater() {
	if j.retry != nil || j.closed {
		return
	}
	j.retry = time.AfterFunc(j.retryAfter, func() {
		j.mu.Lock()
		j.retry = nil
		if !j.closed && (j.unsaved() || j.writeErr != nil) {
			j.flush()
		}
		file := j.log.file
		j.mu.Unlock()
		_ = file.Sync()
	})
}
