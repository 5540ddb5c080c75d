package live

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Lease is the right to edit one guest in this process, so that overlapping senders take turns.
type Lease struct {
	table *Table
	guest *guest
}

// Acquire waits for a guest's lease. The caller must release it.
func (t *Table) Acquire(ctx context.Context, id string) (*Lease, error) {
	t.mu.Lock()
	g := t.entry(id)
	g.users++
	t.mu.Unlock()
	select {
	case g.lock <- struct{}{}:
		return &Lease{t, g}, nil
	case <-ctx.Done():
		t.mu.Lock()
		defer t.mu.Unlock()
		g.users--
		return nil, ctx.Err()
	}
}

// Release ends the lease.
func (l *Lease) Release() {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.guest.users--
	l.guest.editedAt = time.Time{}
	<-l.guest.lock
}

// Rates returns the guest's rate limiters, which may be used until the lease ends.
func (l *Lease) Rates() *Rates { return &l.guest.rates }

// Start is what an edit starts from.
type Start struct {
	View
	// Cached means that the record was not read from the database just now.
	Cached bool
	// GraceUntil ends the time that guests have to return, after trouble at the hub.
	GraceUntil time.Time
	// Living counts the connected guests.
	Living int
}

// Begin starts an edit. It reads the record from the database if reload is set, or if none is cached.
func (l *Lease) Begin(ctx context.Context, reload bool) (Start, error) {
	t, g := l.table, l.guest
	t.mu.Lock()
	rec, version := g.cached(), g.version
	t.mu.Unlock()
	cached := rec != nil && !reload
	if !cached {
		records, err := t.source.Load(ctx, g.id)
		if err != nil {
			return Start{}, err
		}
		rec = records[0]
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if !cached {
		t.cache(g, rec, version)
	}
	view := t.view(rec)
	g.editedAt = view.Now
	return Start{View: view, Cached: cached, GraceUntil: t.graceUntil, Living: t.connected}, nil
}

// Result is what an edit has brought about.
type Result struct {
	// Saved is the record that was written, or nil if none was needed.
	Saved *record.Record
	// Heartbeat is the owner's, if the edit came of one.
	Heartbeat *report.Heartbeat
	// Wanted names a runner that should send a heartbeat at once.
	Wanted string
}

// Finish makes memory reflect an edit that has succeeded.
func (l *Lease) Finish(start Start, result Result) {
	t, g := l.table, l.guest
	t.mu.Lock()
	defer t.mu.Unlock()
	if rec := result.Saved; rec != nil {
		if !rec.Known() {
			rec, g.samples = record.Empty(g.id), nil
		}
		t.cache(g, rec, start.Version)
		t.publish(g.id)
	}
	if result.Wanted != "" {
		t.requestHeartbeat(g, result.Wanted)
	}
	if result.Heartbeat != nil && g.connected {
		t.hear(g, start.Now, *result.Heartbeat)
	}
}

// Invalidate makes the next use of the guest read its record from the database.
func (l *Lease) Invalidate() {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.guest.stale = true
}

// Rates are one guest's limiters. Snapshots have their own, since the backlog that one overtakes uses up the other.
type Rates struct{ Reports, Snapshots RateLimiter }

// RateLimiter is a token bucket. Its zero value is full.
type RateLimiter struct {
	// refilledAt is when all that has been spent will have come back.
	refilledAt time.Time
}

// Take spends count tokens if there is at least one, and otherwise says how long to wait for one.
func (l *RateLimiter) Take(now time.Time, count, rate, burst int) time.Duration {
	each := time.Second / time.Duration(rate)
	spent := max(l.refilledAt.Sub(now), 0)
	if wait := spent + each - time.Duration(burst)*each; wait > 0 {
		return wait
	}
	l.refilledAt = now.Add(spent + time.Duration(count)*each)
	return 0
}

func (l *RateLimiter) isFull(now time.Time) bool { return !l.refilledAt.After(now) }
