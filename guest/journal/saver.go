package journal

import (
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
)

const (
	// retryAfter is the pause before a save that failed is tried again.
	retryAfter = time.Second
	// savePatience is how long [Writer.Save] waits for the disk, and exitPatience how long the end of a run does.
	savePatience = 500 * time.Millisecond
	exitPatience = 10 * time.Second
)

// saver is the goroutine that does the running guest's I/O. The writer's mutex guards next and stopping.
type saver struct {
	lock  *RunLock
	woken chan struct{}
	// next is closed when the next save to begin has ended, and exited when the run lock is free.
	next, exited chan struct{}
	stopping     bool
}

func (s *saver) wake() { sleep.Nudge(s.woken) }

// NewRunWriter returns the running guest's writer, which owns the lock from now on, and the
// status that the last guest left. Readers wait for its first report.
func NewRunWriter(lock *RunLock, options Options) (w *Writer, before report.Document) {
	w = NewWriter(string(lock.folder), options)
	return w, w.startSaver(lock)
}

func (w *Writer) startSaver(lock *RunLock) (before report.Document) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	// The lock is ours, and is no sign that the folder is of this sandbox.
	if !w.options.sameSandbox(w.identity) {
		w.contents, w.folded = contents{}, nil
	}
	before = w.documentWith(report.Presence{})
	w.own()
	w.heartbeat = nil
	w.announceDestination()
	w.saveNow()
	// The next run would use the same seqs for other reports.
	if w.writeErr != nil && w.last() > 0 {
		w.startIncarnation(nil)
	}
	w.saver = &saver{lock: lock, woken: make(chan struct{}, 1), next: make(chan struct{}), exited: make(chan struct{})}
	go w.keepSaving(w.saver, w.last())
	return before
}

// keepSaving saves after each change, until the run lock is given up. opening is the last seq of the run before.
func (w *Writer) keepSaving(s *saver, opening uint64) {
	defer close(s.exited)
	var retry <-chan time.Time
	for stopping := false; !stopping; {
		select {
		case <-s.woken:
		case <-retry:
		}
		w.mu.Lock()
		now, done, foreign := w.contents, s.next, w.newer != nil
		s.next, stopping = make(chan struct{}), s.stopping
		// This save covers every request so far.
		select {
		case <-s.woken:
		default:
		}
		w.mu.Unlock()

		err := s.lock.renew()
		if err == nil && !foreign {
			err = w.store.save(now)
		}
		if now.last() != opening {
			s.lock.opened()
		}
		retry = nil
		if err != nil {
			retry = time.After(retryAfter)
		}
		w.finishSave(s, err, stopping)
		close(done)
	}
}

func (w *Writer) finishSave(s *saver, err error, last bool) {
	var seen stamps
	if last {
		seen = w.folder.stamps()
		s.lock.release()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteSave(err)
	if last {
		w.saver, w.seen, w.lastOfRun = nil, seen, w.last()
		close(s.next)
	}
}

// Save has the running guest write what is not on the disk, and put back what was deleted, cut short or
// rolled back there. It waits only a moment for that, and reports whether the folder is whole.
func (w *Writer) Save() bool {
	w.mu.Lock()
	s := w.saver
	if s == nil {
		w.mu.Unlock()
		return false
	}
	done := s.next
	s.wake()
	w.mu.Unlock()
	select {
	case <-done:
	case <-time.After(savePatience):
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writeErr == nil && w.newer == nil
}

// ReleaseRunLock saves once more, and lets a new run start. The reports can still be delivered.
// If the disk does not answer, the lock is held until it does, or the process ends.
func (w *Writer) ReleaseRunLock() {
	w.mu.Lock()
	s := w.saver
	if s == nil || s.stopping {
		w.mu.Unlock()
		return
	}
	s.stopping = true
	w.mu.Unlock()
	s.wake()
	select {
	case <-s.exited:
	case <-time.After(exitPatience):
	}
}
