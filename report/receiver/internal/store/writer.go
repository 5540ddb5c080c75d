package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// write is one change, which is stored whole or not at all.
type write struct {
	// guest is the id whose rows it changes, if any.
	guest string
	// guard locks a row. If it changes none, another writer came first, and the rest is left out.
	guard statement
	rest  []statement
	// from and to are the groups that the guest leaves and joins.
	from, to record.Group

	conflict bool
}

// writer commits writes. Those that arrive while one transaction commits share the next,
// so a thousand guests cost one sync of the disk.
type writer struct {
	db      sqlstore.Store
	logger  *slog.Logger
	observe func(time.Duration)

	mu sync.Mutex
	// next gathers writes, and committing says that a goroutine will come for it.
	next       *batch
	committing bool
	closed     bool
	idle       sync.WaitGroup
	// beganAt is when the latest commit began, and err is the result of the last that has ended.
	beganAt time.Time
	err     error
	// loggedAt is when an error was last logged.
	loggedAt time.Time
}

type batch struct {
	writes []*write
	// err is set before done is closed.
	err  error
	done chan struct{}
}

// commit returns once the writes are on disk. It returns [ErrConflict] if one of them was left out.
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
		w.committing, w.beganAt = true, time.Now()
		w.idle.Go(w.commitBatches)
	}
	w.mu.Unlock()

	<-b.done
	if b.err == nil && slices.ContainsFunc(writes, func(w *write) bool { return w.conflict }) {
		return ErrConflict
	}
	return b.err
}

const (
	// After a batch that writes busyGuests or more, the next starts no sooner than busyPace after it did.
	// That makes batches larger under load, and a transaction costs far more than a write in it.
	busyGuests = 3
	busyPace   = 12 * time.Millisecond
)

func (w *writer) commitBatches() {
	for {
		w.mu.Lock()
		b := w.next
		w.next, w.committing = nil, b != nil
		if b == nil {
			w.mu.Unlock()
			return
		}
		began := time.Now()
		w.beganAt = began
		w.mu.Unlock()
		b.err = w.db.Transact(context.Background(), b.execute)
		w.observe(time.Since(began))
		w.noteCommit(b.err)
		close(b.done)
		if b.guests() >= busyGuests {
			time.Sleep(busyPace - time.Since(began))
		}
	}
}

// guests counts the guests that the batch writes.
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
	moves := map[record.Group]int{}
	for i, w := range b.writes {
		w.conflict = changed[i] == 0
		if !w.conflict {
			rest = append(rest, w.rest...)
			moves[w.from]--
			moves[w.to]++
		}
	}
	delete(moves, record.Group{})
	for _, group := range slices.SortedFunc(maps.Keys(moves), compareGroups) {
		rest = append(rest, addToCount(group, moves[group])...)
	}
	_, err = exec(rest...)
	return err
}

func compareGroups(a, b record.Group) int {
	return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Status, b.Status), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Reason, b.Reason))
}

func addToCount(g record.Group, guests int) (statements []statement) {
	if guests != 0 {
		statements = append(statements, sqlf(`INSERT INTO clawguest_counts VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tier, status, class, reason)
			DO UPDATE SET guests = clawguest_counts.guests + excluded.guests`, int(g.Tier), string(g.Status), g.Class, g.Reason, guests))
	}
	if guests < 0 {
		statements = append(statements, sqlf(`DELETE FROM clawguest_counts WHERE tier = $1 AND status = $2 AND class = $3 AND reason = $4 AND guests = 0`,
			int(g.Tier), string(g.Status), g.Class, g.Reason))
	}
	return statements
}

const (
	// logEvery is how often a failure that lasts is logged.
	logEvery = 30 * time.Second
	// hangsAfter is how long a commit may take before it counts as failing. A guest gives up its wait for a receipt then.
	hangsAfter = 10 * time.Second
)

func (w *writer) noteCommit(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil && w.err != nil:
		w.logger.Info("the receiver's database takes writes again")
	case err != nil && (w.err == nil || time.Since(w.loggedAt) >= logEvery):
		w.logger.Error("cannot write to the receiver's database; guests keep their reports until it works", "error", err)
		w.loggedAt = time.Now()
	}
	w.err = err
}

func (w *writer) health() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && w.committing && time.Since(w.beganAt) > hangsAfter {
		return fmt.Errorf("a commit has taken more than %s", hangsAfter)
	}
	return w.err
}

func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.idle.Wait()
}
