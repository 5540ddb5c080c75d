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
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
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
	// come one at a time and in order, and hold up no guest. A change whose call had
	// not returned when the process died is announced again. So is one that came and went
	// while the guest could not deliver, with [Change].Past set.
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
	// MaxGuests bounds the guests on record. The default is 50,000.
	MaxGuests int
	// KeepReports is how many of an incarnation's latest reports are kept, beside
	// those that its status rests on. The default is 2,000.
	KeepReports int
	// KeepFor is how long history, and a silent guest, is kept. The default is 30 days.
	KeepFor time.Duration
}

func (o *Options) complete() error {
	if o.DB == nil || o.Authenticate == nil {
		return errors.New("a receiver needs Options.DB and Options.Authenticate")
	}
	if min(o.OfflineAfter, o.Grace, o.CommandTTL, o.OutcomeWait, o.KeepFor) < 0 || min(o.Rate, o.Burst, o.MaxFacts, o.MaxGuests, o.KeepReports) < 0 {
		return errors.New("a receiver's limits cannot be negative; leave one at zero for its default")
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.OfflineAfter = cmp.Or(o.OfflineAfter, 15*time.Second)
	o.Grace = cmp.Or(o.Grace, 30*time.Second)
	o.CommandTTL = cmp.Or(o.CommandTTL, 30*time.Second)
	o.OutcomeWait = cmp.Or(o.OutcomeWait, 5*time.Minute)
	o.Rate = cmp.Or(o.Rate, 50)
	o.Burst = cmp.Or(o.Burst, 1000)
	o.MaxFacts = cmp.Or(o.MaxFacts, 1000)
	o.MaxGuests = cmp.Or(o.MaxGuests, 50_000)
	o.KeepReports = cmp.Or(o.KeepReports, 2000)
	o.KeepFor = cmp.Or(o.KeepFor, 30*24*time.Hour)
	return nil
}

// Errors that callers tell apart with [errors.Is].
var (
	ErrUnknownGuest = errors.New("no guest of that id has reported")
	ErrCannotHear   = errors.New("the guest takes no commands now")
	ErrUnauthorized = errors.New("invalid token for this guest id")
	ErrInvalid      = errors.New("invalid request")
	ErrClosed       = errors.New("the receiver is closed")
)

// Receiver holds the record of every guest. It is safe for concurrent use.
type Receiver struct {
	options Options
	store   *store

	// mu guards the fields below and those of every guest. It is never held
	// across a database call or a callback.
	mu     sync.Mutex
	guests map[string]*guest
	// ids holds the keys of guests in order, for paging.
	ids []string
	// version counts changes to the fleet.
	version uint64
	changed signal
	news    []*news
	// announceErr is the error of the last call of Options.Announce.
	announceErr error
	// awakeAt is when this process last read the time.
	awakeAt time.Time
	// refused lists the ids whose refusal has been logged since refusedSince.
	refused      []string
	refusedSince time.Time

	// lastNews is the highest number given to a row of news.
	lastNews atomic.Int64
	// beforeTick lets a test hold the ticks back, as a pause of the process does.
	beforeTick atomic.Pointer[func()]

	hasNews chan struct{}
	closing chan struct{}
	workers sync.WaitGroup
	close   func() error
}

// New brings the database's tables up to date and loads the guests on record.
// ctx bounds only that; the receiver works until [Receiver.Close].
func New(ctx context.Context, options Options) (*Receiver, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	r := &Receiver{
		options: options, store: &store{db: options.DB, logger: options.Logger},
		guests: map[string]*guest{}, hasNews: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	if err := r.store.migrate(ctx); err != nil {
		return nil, fmt.Errorf("cannot prepare the receiver's tables: %w", err)
	}
	if err := r.load(ctx); err != nil {
		return nil, fmt.Errorf("cannot load the guests on record: %w", err)
	}
	r.close = sync.OnceValue(func() error {
		close(r.closing)
		r.workers.Wait()
		defer r.store.close()
		r.mu.Lock()
		for _, g := range r.guests {
			if g.savingAnnounced.failed() {
				r.saveAnnounced(g)
			}
		}
		r.mu.Unlock()
		return r.saveLastSeen()
	})
	r.workers.Go(r.announce)
	r.workers.Go(func() { r.every(options.tickInterval(), r.tick) })
	r.workers.Go(func() { r.every(max(min(options.KeepFor/4, 5*time.Minute), time.Millisecond), r.tidy) })
	return r, nil
}

// Close ends guests' streams and waits, and finishes the writes in progress. Call
// it before shutting the servers down, which would wait for those streams, and
// before closing the database. It waits for OnChange, so that must not call it.
func (r *Receiver) Close() error { return r.close() }

func (r *Receiver) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-r.closing:
			return
		}
	}
}

func (r *Receiver) closed() bool {
	select {
	case <-r.closing:
		return true
	default:
		return false
	}
}
