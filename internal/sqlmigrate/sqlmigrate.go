// Package sqlmigrate brings SQLite tables up to date.
package sqlmigrate

import (
	"context"
	"database/sql"
	"fmt"
)

// Counter is where a database keeps the number of steps that it has had.
type Counter struct{ prepare, read, write string }

// UserVersion counts in the file's header, which suits a file that has one owner.
var UserVersion = Counter{read: "PRAGMA user_version", write: "PRAGMA user_version = %d"}

// Table counts in a table of that name, which suits a database that a hub shares with us.
func Table(name string) Counter {
	return Counter{
		prepare: "CREATE TABLE IF NOT EXISTS " + name + " (version INTEGER PRIMARY KEY)",
		read:    "SELECT coalesce(max(version), 0) FROM " + name,
		write:   "INSERT INTO " + name + " VALUES (%d)",
	}
}

// Transaction is a [sql.Tx], or a [sql.Conn] on which one has begun.
type Transaction interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Up runs the steps that db has not had yet, all or none. Steps are only ever appended.
func Up(ctx context.Context, db *sql.DB, counter Counter, steps ...string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	if err := Within(ctx, tx, counter, steps...); err != nil {
		return err
	}
	return tx.Commit()
}

// Within is [Up] in the caller's transaction.
func Within(ctx context.Context, tx Transaction, counter Counter, steps ...string) error {
	if counter.prepare != "" {
		if _, err := tx.ExecContext(ctx, counter.prepare); err != nil {
			return err
		}
	}
	var version int
	if err := tx.QueryRowContext(ctx, counter.read).Scan(&version); err != nil {
		return err
	}
	if version > len(steps) {
		return fmt.Errorf("the format is at version %d, and this release knows only %d; run the newer release that wrote it", version, len(steps))
	}
	for ; version < len(steps); version++ {
		for _, query := range []string{steps[version], fmt.Sprintf(counter.write, version+1)} {
			if _, err := tx.ExecContext(ctx, query); err != nil {
				return err
			}
		}
	}
	return nil
}
