// Package sqlstore hides how SQLite and PostgreSQL differ. Queries are written once, in
// the SQL that both know, with $1, $2 and so on for their arguments.
//
// It imports no driver. Package postgres has the one store that needs its own.
package sqlstore

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/sqlmigrate"
)

// JobTimeout is how long a replica may take over a job in [Shared.Alone].
const JobTimeout = 10 * time.Second

// Store is a database. It is safe for concurrent use.
type Store interface {
	// Migrate runs the steps that the database has not had yet, all or none. Several
	// processes may call it at once. The steps are in the store's own dialect.
	Migrate(ctx context.Context, counter sqlmigrate.Counter, steps ...string) error
	// Query calls row after scanning each row of the result into fields. row must not use the store.
	Query(ctx context.Context, q Statement, fields []any, row func() error) error
	// Transact commits what do executes, unless that fails, and returns once it is on disk.
	Transact(ctx context.Context, do func(Exec) error) error
}

// Shared is a store that several replicas use at once.
type Shared interface {
	Store
	// Alone calls do, unless another replica is doing that job. A replica that dies, or
	// hangs in do for [JobTimeout], loses the job.
	Alone(ctx context.Context, job string, do func() error) error
	// Notify returns a statement that passes a short text to every listener when it is committed.
	Notify(text string) Statement
	// Listen calls hear with each such text until ctx ends. It calls missed whenever some may have been lost.
	Listen(ctx context.Context, hear func(text string), missed func())
}

// Exec runs statements in order, and returns the number of rows that each has changed.
type Exec func(statements ...Statement) (changed []int64, err error)

// Statement is a query with its arguments.
type Statement struct {
	Query string
	Args  []any
}

// SQL makes a [Statement].
func SQL(query string, args ...any) Statement { return Statement{query, args} }

// List adds values to the statement's arguments, and returns their placeholders, as for IN.
func List[T any](s *Statement, values ...T) string {
	var names []string
	for _, value := range values {
		s.Args = append(s.Args, value)
		names = append(names, "$"+strconv.Itoa(len(s.Args)))
	}
	return strings.Join(names, ", ")
}

// For returns the store for a database. That is SQLite unless the driver is itself a [Shared].
func For(db *sql.DB) Store {
	if shared, ok := db.Driver().(Shared); ok {
		return shared
	}
	return sqlite{db}
}

// Run commits statements in a transaction of their own, and returns how many rows they have changed.
func Run(ctx context.Context, store Store, statements ...Statement) (total int64, err error) {
	err = store.Transact(ctx, func(exec Exec) error {
		changed, err := exec(statements...)
		for _, rows := range changed {
			total += rows
		}
		return err
	})
	return total, err
}

// Column returns the only column of a query's result.
func Column[T any](ctx context.Context, store Store, q Statement) (values []T, err error) {
	var value T
	err = store.Query(ctx, q, []any{&value}, func() error {
		values = append(values, value)
		return nil
	})
	return values, err
}

// Scan is the loop of [Store.Query]. It closes rows.
func Scan(rows *sql.Rows, fields []any, row func() error) error {
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := row(); err != nil {
			return err
		}
	}
	return rows.Err()
}
