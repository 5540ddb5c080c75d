package simulation_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/clawguest/clawguest/internal/sqlstore"
	"github.com/clawguest/clawguest/internal/sqlstore/postgres"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
)

// Every test of this package runs on both stores. TestRealPostgres sets this flag.
var postgresURLs = flag.String("postgres", "", "run on these empty PostgreSQL databases, with spaces between them, in place of SQLite")

func onPostgres() bool { return *postgresURLs != "" }

// inUse has the URLs of the databases that a test has taken.
var inUse sync.Map

// database returns an empty PostgreSQL database.
func database(t testing.TB) *sql.DB {
	for url := range strings.FieldsSeq(*postgresURLs) {
		if _, taken := inUse.LoadOrStore(url, true); taken {
			continue
		}
		t.Cleanup(func() { inUse.Delete(url) })
		db, err := postgres.Open(context.Background(), url)
		testenv.Must(t, err)
		t.Cleanup(func() { db.Close() })
		_, err = db.Exec(`DROP SCHEMA IF EXISTS public, backup CASCADE; CREATE SCHEMA public`)
		testenv.Must(t, err)
		return db
	}
	t.Fatal("-postgres names too few databases")
	return nil
}

// connection is a replica's way to PostgreSQL, which can break. It hears no notification: to wait for one
// would stop a fake clock, and nothing but speed may depend on them. test/hub tries them.
type connection struct {
	sqlstore.Shared
	readOnly, broken atomic.Bool
}

var errDatabase = errors.New("the database is out of reach")

func (*connection) Listen(context.Context, func(string), func()) {}

func (c *connection) Query(ctx context.Context, q sqlstore.Statement, fields []any, row func() error) error {
	if c.broken.Load() {
		return errDatabase
	}
	return c.Shared.Query(ctx, q, fields, row)
}

func (c *connection) Transact(ctx context.Context, do func(sqlstore.Exec) error) error {
	if c.broken.Load() || c.readOnly.Load() {
		return errDatabase
	}
	return c.Shared.Transact(ctx, do)
}

// replica is a receiver, with its connection if it is on PostgreSQL.
type replica struct {
	*receiver.Receiver
	*connection
}

func newReplica(t testing.TB, db *sql.DB, options receiver.Options) replica {
	t.Helper()
	options.DB, options.Authenticate, options.Logger = db, receiver.TokenAuthenticator("secret-0000"), slog.New(slog.DiscardHandler)
	store, c := sqlstore.For(db), &connection{}
	if shared, ok := store.(sqlstore.Shared); ok {
		c.Shared, store = shared, c
	}
	r, err := receiver.NewOn(store, options)
	testenv.Must(t, err)
	return replica{r, c}
}

// crash ends a replica with no last write.
func (r replica) crash() {
	r.broken.Store(true)
	_ = r.Close()
}
