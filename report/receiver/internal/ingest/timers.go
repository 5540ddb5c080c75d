package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
)

// This file makes the edits that time alone calls for. Every replica makes them for every
// guest, and the first to write one is the one whose write counts.

// dueTime is when the database should next be asked for records that are due. Its zero value means at once.
type dueTime struct {
	mu sync.Mutex
	at time.Time
}

func (d *dueTime) set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = at
}

func (d *dueTime) lower(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = record.Earlier(d.at, at)
}

// HasDue reports whether the deadline of some record may have come.
func (ed *Editor) HasDue() bool {
	ed.due.mu.Lock()
	defer ed.due.mu.Unlock()
	return !time.Now().Before(ed.due.at)
}

// ApplyTime updates the records of the guests that have gone silent, and those whose deadline has come.
func (ed *Editor) ApplyTime(ctx context.Context) error {
	refresh := func(id string) error { return ed.refresh(ctx, id) }
	if err := each(ed.Table.Silent(), refresh); err != nil {
		return err
	}
	now := time.Now()
	horizon := now.Add(time.Minute)
	// This comes before the query, so that a deadline that is written meanwhile is not lost.
	ed.due.set(horizon)
	ids, next, err := ed.Store.Due(ctx, now, horizon)
	if err != nil {
		ed.due.lower(now)
		return err
	}
	defer ed.due.lower(next)
	return each(ids, refresh)
}

// refresh brings a guest's record up to the present. A damaged one is no error, so that it does not hold up the rest.
func (ed *Editor) refresh(ctx context.Context, id string) error {
	err := ed.update(ctx, id, func(e *edit) error {
		if e.awaitsPromotion() {
			return e.promoteSuccessor()
		}
		return nil
	})
	if errors.Is(err, store.ErrDamaged) {
		return nil
	}
	return err
}

// ListMigrated completes the records that a migration has made.
func (ed *Editor) ListMigrated(ctx context.Context) error {
	ids, err := ed.Store.Unlisted(ctx)
	if err != nil {
		return err
	}
	return ed.updateAll(ctx, ids, func(*edit) error { return nil })
}

// Prune deletes the history, and the silent guests, that are older than KeepFor. It leaves a large backlog to the next call.
func (ed *Editor) Prune(ctx context.Context) error {
	began := time.Now()
	cutoff := began.Add(-ed.KeepFor)
	for time.Since(began) < cluster.JobTimeout/2 {
		expired, more, err := ed.Store.Prune(ctx, cutoff)
		if err != nil {
			return err
		}
		err = ed.updateAll(ctx, expired, func(e *edit) error {
			// The guest may have reported since it was listed.
			if !e.next.Connected && e.next.Owner().LastSeen.Before(cutoff) {
				e.forget()
			}
			return nil
		})
		if err != nil || !more {
			return err
		}
	}
	return nil
}
