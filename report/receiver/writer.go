package receiver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clawguest/clawguest/internal/sqlstore"
)

type statement = sqlstore.Statement

var sqlf = sqlstore.SQL

// write is one change, which is stored whole or not at all.
type write struct {
	// guest is the id whose rows it changes, if any.
	guest string
	// guard locks a row. If it changes none, the write has been overtaken, and the rest is left out.
	guard statement
	rest  []statement
	// from and to are the counts that the guest leaves and joins.
	from, to tally

	overtaken bool
}

var errOvertaken = errors.New("another replica keeps changing the same row")

// writer commits writes. Those that arrive while one transaction commits share the next,
// so a thousand guests cost one sync of the disk.
type writer struct {
	store   sqlstore.Store
	logger  *slog.Logger
	seconds prometheus.Observer

	mu sync.Mutex
	// next gathers writes, and committing says that a goroutine will come for it.
	next       *batch
	committing bool
	closed     bool
	idle       sync.WaitGroup
	// err is that of the last commit, which ended at errAt. loggedAt is when one was last logged.
	err             error
	errAt, loggedAt time.Time
}

type batch struct {
	writes []*write
	// err is set before done is closed.
	err  error
	done chan struct{}
}

// commit returns once the writes are on disk. It gives errOvertaken if one of them was left out.
func (w *writer) commit(writes ...*write) error {
	w.mu.Lock()
	if w.closed {
		w.mu.Unlock()
		return ErrClosed
	}
	if w.next == nil {
		w.next = &batch{done: make(chan struct{})}
	}
	b := w.next
	b.writes = append(b.writes, writes...)
	if !w.committing {
		w.committing = true
		w.idle.Go(w.commitBatches)
	}
	w.mu.Unlock()

	if <-b.done; b.err == nil && slices.ContainsFunc(writes, func(w *write) bool { return w.overtaken }) {
		return errOvertaken
	}
	return b.err
}

const (
	// A batch with writes of busyGuests shows that many are reporting. The next then starts no sooner
	// than busyPace after it, since a transaction costs far more than a write in it.
	busyGuests = 3
	busyPace   = 12 * time.Millisecond
)

func (w *writer) commitBatches() {
	for {
		w.mu.Lock()
		b := w.next
		w.next, w.committing = nil, b != nil
		w.mu.Unlock()
		if b == nil {
			return
		}
		began := time.Now()
		b.err = w.store.Transact(context.Background(), b.execute)
		w.seconds.Observe(time.Since(began).Seconds())
		w.noteCommit(b.err)
		close(b.done)
		if b.guests() >= busyGuests {
			time.Sleep(busyPace - time.Since(began))
		}
	}
}

// guests counts the different ones that the batch writes.
func (b *batch) guests() int {
	ids := map[string]bool{}
	for _, w := range b.writes {
		ids[w.guest] = true
	}
	delete(ids, "")
	return len(ids)
}

// execute locks guests and then counts, each in a fixed order, so that two replicas never deadlock.
func (b *batch) execute(exec sqlstore.Exec) error {
	slices.SortStableFunc(b.writes, func(a, b *write) int { return cmp.Compare(a.guest, b.guest) })
	var guards, rest []statement
	for _, w := range b.writes {
		guards = append(guards, w.guard)
	}
	changed, err := exec(guards...)
	if err != nil {
		return err
	}
	moves := map[tally]int{}
	for i, w := range b.writes {
		if w.overtaken = changed[i] == 0; !w.overtaken {
			rest = append(rest, w.rest...)
			moves[w.from]--
			moves[w.to]++
		}
	}
	delete(moves, tally{})
	for _, t := range slices.SortedFunc(maps.Keys(moves), tally.compare) {
		rest = append(rest, t.add(moves[t])...)
	}
	_, err = exec(rest...)
	return err
}

// errorMemory is how long a failed commit counts if no other follows, and how often one is logged.
const errorMemory = 30 * time.Second

func (w *writer) noteCommit(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && (w.err == nil || time.Since(w.loggedAt) >= errorMemory) {
		w.logger.Error("cannot write to the receiver's database; guests keep their reports until it works", "error", err)
		w.loggedAt = time.Now()
	}
	w.err, w.errAt = err, time.Now()
}

func (w *writer) recentError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.errAt) >= errorMemory {
		return nil
	}
	return w.err
}

func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.idle.Wait()
}
