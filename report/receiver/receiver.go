// Package receiver is the hub's end of the uplink. It stores each guest's reports
// exactly once, folds them into a status, and carries commands back.
//
// A hub makes a [Receiver] with [New] and mounts it, since it is the
// [http.Handler] for guests. Package receivergrpc serves the same over gRPC. The
// methods that read and command guests check no permission: that is the hub's part.
//
// This package is Go API. It imports neither gRPC nor a database driver.
package receiver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/outbox"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Errors that callers tell apart with [errors.Is].
var (
	ErrUnknownGuest = ingest.ErrUnknownGuest
	ErrCannotHear   = ingest.ErrCannotHear
	ErrUnauthorized = errors.New("invalid token for this guest id")
	ErrInvalid      = ingest.ErrInvalid
	ErrChanged      = ingest.ErrChanged
	ErrFull         = ingest.ErrFull
	ErrClosed       = store.ErrClosed
)

// Receiver keeps the record of every guest in a database, and only the living ones in
// memory. It is safe for concurrent use.
type Receiver struct {
	options Options

	// Only editor changes a guest's record. This package's queries read from table and store.
	store     *store.Store
	table     *live.Table
	editor    *ingest.Editor
	announcer *outbox.Announcer
	peers     cluster.Peers

	intake   intake.Limiter
	metrics  *metrics
	refusals refusalLog
	outage   outage
	// posting is full while a row is added to the update log.
	posting chan struct{}

	// life ends with Close.
	life  context.Context
	close func() error
}

// New brings the database's tables up to date and finds the living guests.
// ctx bounds only that; the receiver works until [Receiver.Close].
func New(ctx context.Context, options Options) (*Receiver, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	return NewReplica(ctx, options, sqlstore.For(options.DB), &cluster.Single{})
}

// NewReplica is [New] for one of several receivers that share db. It is exported for clawguest-hub, and is not Go API.
func NewReplica(ctx context.Context, options Options, db sqlstore.Store, peers cluster.Peers) (*Receiver, error) {
	r, err := open(ctx, options, db, peers)
	if err != nil {
		return nil, err
	}
	if err := r.loadLiving(ctx); err != nil {
		return nil, fmt.Errorf("cannot load the living guests: %w", err)
	}
	r.startWorkers()
	return r, nil
}

// open makes a receiver that does nothing by itself.
func open(ctx context.Context, options Options, db sqlstore.Store, peers cluster.Peers) (*Receiver, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	r := &Receiver{options: options, peers: peers, posting: make(chan struct{}, 1), outage: outage{turnedAway: map[string]bool{}}}
	r.metrics = newMetrics(r)
	var err error
	r.store, err = store.Open(ctx, db, options.Logger, r.metrics.observeCommit)
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the receiver's tables: %w", err)
	}
	r.table = live.New(r.store, options.timing())
	r.announcer = outbox.New(r.store, peers, options.Logger, options.announce)
	r.editor = ingest.New(ingest.Config{
		Limits: options.limits(), Store: r.store, Table: r.table, Peers: peers, Observer: r.metrics, Logger: options.Logger,
		QueueChanges: options.OnChange != nil || options.Announce != nil || options.Alert != nil, WakeOutbox: r.announcer.Wake,
	})
	if err := r.editor.ListMigrated(ctx); err != nil {
		return nil, fmt.Errorf("cannot prepare the receiver's tables: %w", err)
	}
	return r, nil
}

// Close ends guests' streams and waits, and finishes the writes in progress. Call
// it before shutting the servers down, which would wait for those streams, and
// before closing the database. It waits for OnChange, so that must not call it.
func (r *Receiver) Close() error { return r.close() }

// Import copies every guest of one receiver's database into another's, and returns their number. It may be
// repeated. Where both have a guest, the status is that of the one that saw it last, and the history is
// that of both. from is brought up to this release's tables.
func Import(ctx context.Context, to, from *sql.DB) (guests int, err error) {
	var receivers []*Receiver
	for _, db := range []*sql.DB{from, to} {
		// With a callback, changes are put in the outbox for the hub to announce.
		options := Options{DB: db, Authenticate: TokenAuthenticator(""), OnChange: func(Change) {}}
		r, err := open(ctx, options, sqlstore.For(db), &cluster.Single{})
		if err != nil {
			return 0, err
		}
		defer r.store.Close()
		receivers = append(receivers, r)
	}
	source, target := receivers[0], receivers[1]
	return target.editor.Import(ctx, source.store)
}
