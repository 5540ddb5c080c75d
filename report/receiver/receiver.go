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
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clawguest/clawguest/internal/sqlstore"
	"github.com/clawguest/clawguest/report/receiver/internal/intake"
)

// Options configure a [Receiver]. DB and Authenticate are required.
type Options struct {
	// DB is a SQLite database in a file, which the hub may share: the receiver's
	// tables all start with "clawguest_". One receiver uses it at a time.
	DB *sql.DB
	// Authenticate says whether token is valid for the guest called id. It is asked
	// about every delivery. An error means that it cannot tell, and the guest tries again.
	Authenticate func(ctx context.Context, id, token string) (bool, error)
	// OnChange is called when a guest's status or its highest failure changes. Calls
	// come one at a time, in order for each guest, and hold up no guest. A guest's last change
	// may be announced again after the process has died. One that came and went while the
	// guest could not deliver is announced too, with [Change].Past set.
	OnChange func(Change)
	// Announce is OnChange for a callback that can fail. After an error it is given the
	// same change again, each second, and OnChange waits for it.
	Announce func(Change) error
	// Logger hears of refused tokens and of trouble with the database. The default is [slog.Default].
	Logger *slog.Logger

	// OfflineAfter is the silence that makes a guest offline. The default is 15 s.
	OfflineAfter time.Duration
	// Grace is the time that guests have to return after [New]. The default is 30 s.
	Grace time.Duration
	// CommandTTL is how long a command waits to be delivered. The default is 30 s.
	CommandTTL time.Duration
	// OutcomeWait is how long after it is issued a command may lack an outcome
	// before it counts as unanswered. The default is 5 minutes.
	OutcomeWait time.Duration

	// Rate and Burst bound one guest's reports: Rate a second, after a first Burst.
	// The guest keeps the rest for later. The defaults are 50 and 1,000.
	Rate, Burst int
	// MaxFacts bounds the failures, warnings, checks, processes and capabilities in
	// one guest's status. The default is 1,000.
	MaxFacts int
	// MaxGuests bounds the living guests. Those that have ended do not count. The default is 50,000.
	MaxGuests int
	// KeepReports is how many of an incarnation's latest reports are kept, beside
	// those that its status rests on. The default is 2,000.
	KeepReports int
	// KeepFor is how long history, and a silent guest, is kept. The default is 30 days.
	KeepFor time.Duration
	// AttentionFor is how long a guest that has failed for good, or gone offline, needs
	// attention if nobody acknowledges that. The default is 24 hours.
	AttentionFor time.Duration
}

func (o *Options) complete() error {
	if o.DB == nil || o.Authenticate == nil {
		return errors.New("a receiver needs Options.DB and Options.Authenticate")
	}
	if min(o.OfflineAfter, o.Grace, o.CommandTTL, o.OutcomeWait, o.KeepFor, o.AttentionFor) < 0 || min(o.Rate, o.Burst, o.MaxFacts, o.MaxGuests, o.KeepReports) < 0 {
		return errors.New("a receiver's limits cannot be negative; leave one at zero for its default")
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.OfflineAfter = cmp.Or(o.OfflineAfter, 15*time.Second)
	o.Grace = cmp.Or(o.Grace, 30*time.Second)
	o.CommandTTL = cmp.Or(o.CommandTTL, 30*time.Second)
	o.OutcomeWait = cmp.Or(o.OutcomeWait, 5*time.Minute)
	o.Rate = cmp.Or(o.Rate, 50)
	o.Burst = cmp.Or(o.Burst, 1000)
	o.MaxFacts = cmp.Or(o.MaxFacts, defaultMaxFacts)
	o.MaxGuests = cmp.Or(o.MaxGuests, 50_000)
	o.KeepReports = cmp.Or(o.KeepReports, 2000)
	o.KeepFor = cmp.Or(o.KeepFor, 30*24*time.Hour)
	o.AttentionFor = cmp.Or(o.AttentionFor, 24*time.Hour)
	return nil
}

// Errors that callers tell apart with [errors.Is].
var (
	ErrUnknownGuest = errors.New("no guest of that id has reported")
	ErrCannotHear   = errors.New("the guest takes no commands now")
	ErrUnauthorized = errors.New("invalid token for this guest id")
	ErrInvalid      = errors.New("invalid request")
	ErrChanged      = errors.New("the guest has changed meanwhile")
	ErrFull         = errors.New("the hub is full")
	ErrClosed       = errors.New("the receiver is closed")
)

// Receiver keeps the record of every guest in a database, and only the living ones in
// memory. It is safe for concurrent use.
type Receiver struct {
	options Options
	store   sqlstore.Store
	// shared is the store if other replicas use it too, and otherwise nil.
	shared  sqlstore.Shared
	writer  *writer
	metrics *metrics
	intake  intake.Limiter
	// name tells this process from other replicas, and started is when it began.
	name    string
	started time.Time

	// mu guards the fields below and those of every guest. It is never held
	// across a database call or a callback.
	mu sync.Mutex
	// guests has those that are connected or in use, and living counts the former.
	guests map[string]*guest
	living int
	feed   feed
	clock  clock
	// unposted has what the next row of bulletins will say.
	unposted map[string]*bulletin
	// announceErr is the error of the last call of Options.Announce.
	announceErr error
	// refused lists the ids whose refusal has been logged since refusedSince.
	refused      []string
	refusedSince time.Time

	board board
	// beforeTick lets a test hold the ticks back, as a pause of the process does.
	beforeTick atomic.Pointer[func()]

	hasNews, hasWork chan struct{}
	// life ends with Close.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	close   func() error
}

// New brings the database's tables up to date and finds the living guests.
// ctx bounds only that; the receiver works until [Receiver.Close].
func New(ctx context.Context, options Options) (*Receiver, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	return start(ctx, options, sqlstore.For(options.DB))
}

func start(ctx context.Context, options Options, store sqlstore.Store) (*Receiver, error) {
	r, err := open(ctx, options, store)
	if err != nil {
		return nil, err
	}
	if err := r.recall(ctx); err != nil {
		return nil, fmt.Errorf("cannot load the living guests: %w", err)
	}
	r.workers.Go(r.announce)
	r.workers.Go(r.attend)
	r.workers.Go(func() { r.every(options.tickInterval(), r.tick) })
	r.workers.Go(func() { r.every(r.postInterval(), func() { _ = r.post() }) }) // The writer logs a failure.
	r.workers.Go(func() { r.every(max(min(options.KeepFor/4, time.Minute), time.Millisecond), r.tidy) })
	if r.shared != nil {
		r.workers.Go(func() { r.shared.Listen(r.life, r.hearNotification, r.distrustMemory) })
	}
	return r, nil
}

// open makes a receiver that does nothing by itself.
func open(ctx context.Context, options Options, store sqlstore.Store) (*Receiver, error) {
	r := &Receiver{
		options: options, store: store, name: rand.Text(), started: time.Now(),
		guests: map[string]*guest{}, unposted: map[string]*bulletin{},
		hasNews: make(chan struct{}, 1), hasWork: make(chan struct{}, 1), board: board{posting: make(chan struct{}, 1)},
	}
	r.shared, _ = store.(sqlstore.Shared)
	r.metrics, r.feed.version = newMetrics(r), uint64(r.started.UnixMicro())
	r.writer = &writer{store: store, logger: options.Logger, seconds: r.metrics.commitSeconds}
	r.life, r.end = context.WithCancel(context.Background())
	r.close = sync.OnceValue(func() error {
		r.end()
		r.workers.Wait()
		defer r.writer.close()
		return r.post()
	})
	if err := r.migrate(ctx); err != nil {
		return nil, fmt.Errorf("cannot prepare the receiver's tables: %w", err)
	}
	return r, nil
}

// Close ends guests' streams and waits, and finishes the writes in progress. Call
// it before shutting the servers down, which would wait for those streams, and
// before closing the database. It waits for OnChange, so that must not call it.
func (r *Receiver) Close() error { return r.close() }

// Health returns an error while the receiver cannot write to its database, or cannot announce a change.
func (r *Receiver) Health() error {
	if err := r.writer.recentError(); err != nil {
		return fmt.Errorf("cannot write to the database: %w", err)
	}
	if err := r.checkNotCutOff(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.announceErr != nil {
		return fmt.Errorf("cannot announce a change: %w", r.announceErr)
	}
	return nil
}

func (r *Receiver) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-r.life.Done():
			return
		}
	}
}

func (r *Receiver) closed() bool { return r.life.Err() != nil }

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
