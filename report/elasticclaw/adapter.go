// Package elasticclaw joins ElasticClaw's hub to its guests. [Mount] takes their
// reports, serves their status, puts each failure's cause in the claw's record and
// chat, continues work that was cut short, and stops a claw whose sandbox cannot work.
//
// This package is Go API. It imports nothing of ElasticClaw, nor gRPC or a database driver.
package elasticclaw

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Route is where the adapter's routes lie, beneath the hub's address.
const Route = "/api/guests"

// Options configure [Mount]. Those from Workflows on are optional.
type Options struct {
	// DB is the hub's SQLite database. The adapter's tables start with "clawguest_".
	DB *sql.DB
	// HubURL is the hub's address as sandboxes reach it.
	HubURL string
	// Secret is what guests' tokens are made from. It must never reach a sandbox, so it cannot be the claw token.
	Secret string
	// Auth is the hub's check of a user's token. It guards every route but the guests' own.
	Auth  func(http.HandlerFunc) http.HandlerFunc
	Claws Claws

	// Workflows is needed for [Adapter.Start], and for restarting a bridge.
	Workflows Workflows
	// OfflineGrace is how long the hub lets a bridge stay away. The default is the hub's, 10 minutes.
	OfflineGrace time.Duration
	// Logger is told of what the adapter does and cannot do. The default is [slog.Default].
	Logger *slog.Logger
	// MetricsToken, if set, opens the route of Prometheus's metrics. They cover every tenant's claws, so no user's token does.
	MetricsToken string
	// PreviousSecret is an earlier Secret, whose tokens still count.
	PreviousSecret string
	// AllowCleartext allows an http:// HubURL on another machine, to which guests send their tokens unencrypted.
	AllowCleartext bool
}

// Adapter is a mounted receiver that acts on what it hears. It is safe for concurrent use.
type Adapter struct {
	options Options
	guests  *receiver.Receiver
	retries *retry.Retrier
	rules   []rule

	// ctx ends with Close. loaded is closed once guests is set, and the recent runs are known.
	ctx     context.Context
	cancel  context.CancelFunc
	loaded  chan struct{}
	workers sync.WaitGroup

	mu sync.Mutex
	// followed has an entry for each claw with a worker: true if its status has changed since the worker began.
	followed map[string]bool
	// laterGateways has the id of a gateway for each claw that has one as a run beside its first.
	laterGateways map[string]string
	// turnEnds has entries only for claws that are followed.
	turnEnds map[string]*turnEnd
}

const (
	retriesTable = "clawguest_retries"
	// keepFor matches the receiver's default.
	keepFor = 30 * 24 * time.Hour
	// followEndedFor is how long after a guest has ended a restarted hub still checks its claw.
	followEndedFor = 72 * time.Hour
	// closeTimeout bounds the wait for a call that ignores its context, as the hub's stop does.
	closeTimeout = 5 * time.Second
)

var migrations = []sqlstore.Step{{From: 0, To: 1, SQL: retry.Schema(retriesTable) + progressSchema + endingsSchema}}

// Mount adds the adapter's routes to mux and its tables to the database, and starts
// following the recent guests. ctx bounds only that; it works until [Adapter.Close].
func Mount(ctx context.Context, mux *http.ServeMux, options Options) (*Adapter, error) {
	if options.DB == nil || options.Auth == nil || options.Claws == nil || options.Secret == "" {
		return nil, errors.New("the adapter needs Options.DB, Secret, Auth and Claws")
	}
	if err := options.checkHubURL(); err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.OfflineGrace = cmp.Or(options.OfflineGrace, 10*time.Minute)
	a := &Adapter{
		options: options, rules: rules(options.OfflineGrace), loaded: make(chan struct{}),
		followed: map[string]bool{}, laterGateways: map[string]string{}, turnEnds: map[string]*turnEnd{},
	}
	a.ctx, a.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := a.open(ctx); err != nil {
		a.cancel()
		return nil, err
	}
	err := a.followRecent(ctx)
	close(a.loaded)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot list the guests: %w", err), a.Close())
	}
	a.route(mux)
	return a, nil
}

func (o Options) checkHubURL() error {
	hub, err := url.Parse(o.HubURL)
	if err != nil || hub.Hostname() == "" || hub.Scheme != "https" && hub.Scheme != "http" {
		return errors.New("the adapter needs Options.HubURL, such as https://hub.example.com")
	}
	ip, err := netip.ParseAddr(hub.Hostname())
	isLoopback := strings.EqualFold(hub.Hostname(), "localhost") || err == nil && ip.IsLoopback()
	if hub.Scheme == "http" && !isLoopback && !o.AllowCleartext {
		return errors.New("guests would send their tokens to Options.HubURL unencrypted; use https://, or accept that with Options.AllowCleartext")
	}
	return nil
}

// followRecent follows the claws whose guests have been seen lately. A change that waits
// to be announced brings its guest along too, however old that is.
func (a *Adapter) followRecent(ctx context.Context) error {
	ids, err := a.guests.Active(ctx, time.Now().Add(-followEndedFor))
	if err != nil {
		return err
	}
	for _, id := range ids {
		if retry.IsFirstRun(id) {
			a.follow(id)
			continue
		}
		doc, err := a.guests.Status(ctx, id)
		if err != nil {
			a.options.Logger.Error("cannot read a run's status", "guest", id, "error", err)
			continue
		}
		a.observe(doc)
	}
	return nil
}

func (a *Adapter) open(ctx context.Context) error {
	db := a.options.DB
	err := sqlstore.For(db).Migrate(ctx, sqlstore.VersionTable("clawguest_adapter_schema"), migrations...)
	if err == nil {
		err = errors.Join(dropOldProgress(ctx, db), dropOldEndings(ctx, db))
	}
	if err != nil {
		return fmt.Errorf("cannot prepare the adapter's tables: %w", err)
	}
	a.retries, err = retry.New(ctx, db, retriesTable, keepFor)
	if err != nil {
		return err
	}
	a.guests, err = receiver.New(ctx, receiver.Options{
		DB: db, Authenticate: receiver.RotatingAuthenticator(a.options.Secret, a.options.PreviousSecret), Logger: a.options.Logger,
		OnChange: func(change receiver.Change) { a.observe(change.Now) },
	})
	return err
}

// follow makes sure that a claw has a worker. Each has its own, so a slow one delays no other.
func (a *Adapter) follow(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, running := a.followed[id]
	a.followed[id] = running
	if running || a.ctx.Err() != nil {
		return
	}
	a.workers.Go(func() {
		<-a.loaded
		for {
			(&worker{Adapter: a, id: id}).run(a.ctx)
			if a.release(id) {
				return
			}
		}
	})
}

// release forgets a worker that has finished. It returns false instead if the status has changed
// meanwhile, and then the worker must run again.
func (a *Adapter) release(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.followed[id] && a.ctx.Err() == nil {
		a.followed[id] = false
		return false
	}
	delete(a.followed, id)
	delete(a.turnEnds, id)
	return true
}

// Close ends the guests' waiting requests and the adapter's work. Call it before
// shutting the server down, which would wait for those, and before closing the database.
func (a *Adapter) Close() error {
	a.mu.Lock()
	a.cancel()
	a.mu.Unlock()
	err := a.guests.Close()
	finished := make(chan struct{})
	go func() {
		a.workers.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(closeTimeout):
	}
	return err
}
