// Package ingest makes every change to a guest's record: from a delivery, an operator's request, the
// passing of time, or an import. Each is an edit, which is worked out aside, stored, and only then
// applied to memory, so that memory never gets ahead of the database.
package ingest

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
)

// Package receiver exports these errors.
var (
	ErrUnknownGuest = errors.New("no guest of that id has reported")
	ErrCannotHear   = errors.New("the guest takes no commands now")
	ErrInvalid      = errors.New("invalid request")
	ErrChanged      = errors.New("the guest has changed meanwhile")
	ErrFull         = errors.New("the hub is full")
)

// Limits has the receiver's options of the same names.
type Limits struct {
	OfflineAfter, CommandTTL, OutcomeWait, KeepFor, AttentionFor, SettleAfter time.Duration
	Rate, Burst, MaxFacts, MaxGuests, KeepReports                             int
}

// Observer is told of what has been stored, for metrics.
type Observer interface {
	ReportStored(report.Report)
	FailureRaised(report.Class)
	AgentRestarted()
}

// Config is what an [Editor] works with.
type Config struct {
	Limits
	Store    *store.Store
	Table    *live.Table
	Peers    cluster.Peers
	Observer Observer
	Logger   *slog.Logger
	// QueueChanges puts changes of status in the outbox. WakeOutbox is called when it may have a new one.
	QueueChanges bool
	WakeOutbox   func()
}

// Editor edits guests' records. It is safe for concurrent use.
type Editor struct {
	Config
	started time.Time
	due     dueTime
}

// New returns an editor.
func New(config Config) *Editor { return &Editor{Config: config, started: time.Now()} }

// NoteWrite wakes the work that a write of any replica's has brought.
func (ed *Editor) NoteWrite(u cluster.Update) {
	if u.HasNews {
		ed.WakeOutbox()
	}
	if u.Due != 0 {
		ed.due.lower(time.UnixMilli(u.Due))
	}
}

// Excuse gives time, at every replica, to a guest that was turned away for a fault of the hub's.
func (ed *Editor) Excuse(id string) {
	if ed.Table.Excuse(id) {
		ed.Peers.Share(cluster.Update{ID: id, Excused: true})
	}
}

// each calls do for every id until one fails. The calls run side by side, so that their writes share commits.
func each(ids []string, do func(id string) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(128)
	for _, id := range ids {
		if failed.Err() == nil {
			group.Go(func() error { return do(id) })
		}
	}
	return group.Wait()
}

// updateAll edits many guests that are mostly not connected, and keeps few of them in memory.
func (ed *Editor) updateAll(ctx context.Context, ids []string, change func(*edit) error) error {
	return each(ids, func(id string) error {
		defer ed.Table.Evict(id)
		return ed.update(ctx, id, change)
	})
}
