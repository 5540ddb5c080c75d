// Package revoked stores the serials of the fleet tokens that an operator has revoked.
package revoked

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// steps suit both SQLite and PostgreSQL. They have a version of their own, so that a
// command can make the table beside a running hub without touching that hub's others.
var steps = []sqlstore.Step{{From: 0, To: 1, SQL: `CREATE TABLE clawguest_revoked_tokens (serial TEXT PRIMARY KEY)`}}

// Table is the list in a database.
type Table struct{ store sqlstore.Store }

// Open makes the table, unless it is there.
func Open(ctx context.Context, db *sql.DB) (Table, error) {
	store := sqlstore.For(db)
	if err := store.Migrate(ctx, sqlstore.VersionTable("clawguest_revoked_schema"), steps...); err != nil {
		return Table{}, fmt.Errorf("cannot prepare the list of revoked tokens: %w", err)
	}
	return Table{store}, nil
}

// Add revokes tokens for good. A repeat changes nothing.
func (t Table) Add(ctx context.Context, serials ...string) error {
	for _, serial := range serials {
		if _, err := sqlstore.Run(ctx, t.store, sqlstore.SQL(`INSERT INTO clawguest_revoked_tokens VALUES ($1) ON CONFLICT DO NOTHING`, serial)); err != nil {
			return fmt.Errorf("cannot store the revoked token: %w", err)
		}
	}
	return nil
}

// Serials returns the list, sorted.
func (t Table) Serials(ctx context.Context) ([]string, error) {
	serials, err := sqlstore.Column[string](ctx, t.store, sqlstore.SQL(`SELECT serial FROM clawguest_revoked_tokens`))
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of revoked tokens: %w", err)
	}
	slices.Sort(serials)
	return serials, nil
}

// Import adds the list in one database to that in another.
func Import(ctx context.Context, to, from *sql.DB) error {
	source, err := Open(ctx, from)
	if err != nil {
		return err
	}
	target, err := Open(ctx, to)
	if err != nil {
		return err
	}
	serials, err := source.Serials(ctx)
	if err != nil {
		return err
	}
	return target.Add(ctx, serials...)
}

// readEvery bounds how long a token works after another process has revoked it.
const readEvery = time.Second

// List is a copy of the table in memory, so that a heartbeat costs no query. It is safe for concurrent use.
type List struct {
	serials atomic.Pointer[[]string]
	stop    context.CancelFunc
	reading sync.WaitGroup
}

// Follow reads the table, and keeps reading it until [List.Close]. While the database is away, the last copy counts.
func Follow(ctx context.Context, db *sql.DB, log *slog.Logger) (*List, error) {
	table, err := Open(ctx, db)
	if err != nil {
		return nil, err
	}
	l := &List{}
	if err := l.read(ctx, table); err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.reading.Go(func() { l.keepReading(ctx, table, log) })
	return l, nil
}

func (l *List) read(ctx context.Context, table Table) error {
	serials, err := table.Serials(ctx)
	if err == nil {
		l.serials.Store(&serials)
	}
	return err
}

func (l *List) keepReading(ctx context.Context, table Table, log *slog.Logger) {
	ticker := time.NewTicker(readEvery)
	defer ticker.Stop()
	failing := false
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		err := l.read(ctx, table)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("keeping the last list of revoked tokens", "error", err)
		}
		failing = err != nil
	}
}

// Has reports whether the token with that serial has been revoked.
func (l *List) Has(serial string) bool {
	_, found := slices.BinarySearch(*l.serials.Load(), serial)
	return found
}

// Close stops reading the table.
func (l *List) Close() error {
	l.stop()
	l.reading.Wait()
	return nil
}
