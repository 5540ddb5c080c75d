// Package outbox announces the changes of status that wait in the database, at least once and in order for each guest.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
)

const (
	// retryAfter is the pause after a failure. It is also how often a replica checks for changes that another has left.
	retryAfter = time.Second
	// maxBatchTime keeps a replica's batch well within [cluster.JobTimeout].
	maxBatchTime = time.Second
)

// Change has the fields of package receiver's type of that name, and the guest's incident.
type Change struct {
	Was      report.Status
	WasClass report.Class
	Now      report.Document
	Past     bool
	Incident record.Mark
	// SameStatus means that the status has been announced already, so at most the incident is new.
	SameStatus bool
}

// Announcer empties the outbox in batches. Of several replicas, one does so at a time.
type Announcer struct {
	store    *store.Store
	peers    cluster.Peers
	logger   *slog.Logger
	announce func(Change) error
	wake     chan struct{}

	// delivered has the changes that have been announced and are still in the outbox. It is kept
	// until they have been removed, so that a full disk repeats nothing. Only Run uses it.
	delivered []store.Change

	mu sync.Mutex
	// err is that of the last call of announce.
	err error
}

// New returns an announcer that calls announce with each change, again and again until that succeeds.
func New(s *store.Store, peers cluster.Peers, logger *slog.Logger, announce func(Change) error) *Announcer {
	return &Announcer{store: s, peers: peers, logger: logger, announce: announce, wake: make(chan struct{}, 1)}
}

// Wake says that the outbox may have a new change.
func (a *Announcer) Wake() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Run announces until ctx ends. What is left then is found at the next start, or by another replica.
func (a *Announcer) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var found bool
		err := a.peers.Exclusive(ctx, "announce", func() (err error) {
			found, err = a.announceBatch(ctx)
			return err
		})
		var again <-chan time.Time
		wake := a.wake
		switch {
		case err != nil:
			again, wake = time.After(retryAfter), nil
		case found:
			continue
		case a.store.Shared():
			again = time.After(retryAfter)
		}
		select {
		case <-wake:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (a *Announcer) announceBatch(ctx context.Context) (found bool, err error) {
	if err := a.removeDelivered(); err != nil {
		return false, err
	}
	began := time.Now()
	changes, err := a.store.OldestChanges(ctx)
	if err != nil {
		return false, err
	}
	if len(changes) == 0 {
		// Another replica may have announced what this one could not.
		a.setError(nil, "")
	}
	for _, change := range changes {
		err = a.deliver(change)
		if err != nil || ctx.Err() != nil || time.Since(began) > maxBatchTime {
			break
		}
	}
	return len(changes) > 0, errors.Join(err, a.removeDelivered())
}

// deliver announces a change, unless it is damaged, and adds it to a.delivered.
func (a *Announcer) deliver(change store.Change) error {
	was, now := change.Announced, record.HeadlineOf(change.Status)
	if change.Damage != nil {
		a.logger.Error("passing over a change whose row is damaged", "guest", change.Guest, "error", change.Damage)
	} else {
		err := a.announce(Change{
			Was: was.Status, WasClass: was.Class, Now: change.Status, Past: now != change.Latest, Incident: change.Incident, SameStatus: now == was,
		})
		a.setError(err, change.Guest)
		if err != nil {
			return err
		}
		change.Announced = now
	}
	a.delivered = append(a.delivered, change)
	return nil
}

func (a *Announcer) removeDelivered() error {
	err := a.store.RemoveChanges(a.delivered)
	if err == nil {
		a.delivered = nil
	}
	return err
}

func (a *Announcer) setError(err error, guest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && a.err == nil {
		a.logger.Error("cannot announce a change; it is tried again until that works", "guest", guest, "error", err)
	}
	a.err = err
}

// Health returns an error while a change cannot be announced.
func (a *Announcer) Health() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		return fmt.Errorf("cannot announce a change: %w", a.err)
	}
	return nil
}
