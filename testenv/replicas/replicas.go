// Package replicas starts receivers in the test's own process, whose way to their database can be broken.
// They may run on a fake clock.
package replicas

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/hub/replica"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/sqlstore"
	"github.com/clawguest/clawguest/testenv"
)

// Empty connects to a PostgreSQL database, and leaves only the receiver's tables in it, with no rows.
func Empty(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := postgres.Open(context.Background(), url)
	testenv.Must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(`DROP SCHEMA IF EXISTS public, backup CASCADE; CREATE SCHEMA public`)
	testenv.Must(t, err)
	testenv.Must(t, postgres.StoreOf(db).MigrateReceiver(context.Background()))
	return db
}

// Replica is a receiver with faults that a test can switch on.
type Replica struct {
	*receiver.Receiver
	*Faults
}

// Faults affect one replica. ReadOnly and Broken work only on PostgreSQL.
type Faults struct {
	ReadOnly, Broken atomic.Bool
	paused           atomic.Pointer[chan struct{}]
}

// Start starts a receiver on SQLite, or a replica on PostgreSQL, by Options.DB. The caller must close it.
func Start(t testing.TB, options receiver.Options) Replica {
	t.Helper()
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Authenticate == nil {
		options.Authenticate = receiver.TokenAuthenticator("")
	}
	faults := &Faults{}
	store, peers := sqlstore.For(options.DB), cluster.Peers(&cluster.Single{})
	if store.Shared() {
		shared := faultyDatabase{postgres.StoreOf(options.DB), faults}
		store, peers = shared, replica.New(shared)
	}
	r, err := receiver.NewReplica(context.Background(), options, store, pausablePeers{peers, faults})
	testenv.Must(t, err)
	return Replica{r, faults}
}

// Crash ends a replica on PostgreSQL with no last write.
func (r Replica) Crash() {
	r.Broken.Store(true)
	_ = r.Close()
}

// PauseTicks stops the replica's search for silent guests until resume is closed, as a pause of its process would.
func (f *Faults) PauseTicks(resume chan struct{}) { f.paused.Store(&resume) }

type pausablePeers struct {
	cluster.Peers
	faults *Faults
}

func (p pausablePeers) Check(ctx context.Context) (peerLost bool, err error) {
	if resume := p.faults.paused.Load(); resume != nil {
		<-*resume
	}
	return p.Peers.Check(ctx)
}

type faultyDatabase struct {
	replica.Database
	faults *Faults
}

var errUnreachable = errors.New("the database is out of reach")

// Listen hears nothing. To wait for a notification would stop a fake clock, and nothing but speed may depend on one.
func (faultyDatabase) Listen(context.Context, func(string), func()) {}

func (d faultyDatabase) Query(ctx context.Context, q sqlstore.Statement, fields []any, row func() error) error {
	if d.faults.Broken.Load() {
		return errUnreachable
	}
	return d.Database.Query(ctx, q, fields, row)
}

func (d faultyDatabase) Transact(ctx context.Context, do func(sqlstore.Exec) error) error {
	if d.faults.Broken.Load() || d.faults.ReadOnly.Load() {
		return errUnreachable
	}
	return d.Database.Transact(ctx, do)
}
