// Package sqlstore lets one query run on SQLite and on PostgreSQL. Queries are written in the
// SQL that both know, with $1, $2 and so on for their arguments. It imports no driver.
//
// It is exported for clawguest-hub, which has the store for PostgreSQL, and is not Go API.
package sqlstore

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
)

// Store is a database. It is safe for concurrent use.
type Store interface {
	// Shared reports whether other processes may write to the same tables.
	Shared() bool
	// Migrate runs the steps that the database has not had yet, all or none. Several
	// processes may call it at once. The steps are in the store's own dialect.
	Migrate(ctx context.Context, counter Counter, steps ...Step) error
	// Query calls row after scanning each row of the result into fields. row must not use the store.
	Query(ctx context.Context, q Statement, fields []any, row func() error) error
	// Transact commits what do executes, unless that fails, and returns once it is on disk.
	Transact(ctx context.Context, do func(Exec) error) error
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

// For returns the store for a database. That is SQLite unless the driver is itself a [Store].
func For(db *sql.DB) Store {
	if store, ok := db.Driver().(Store); ok {
		return store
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
