package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// Step takes a database's tables from one version to a later one. An empty database is at version 0.
// A step that has been released is never edited.
type Step struct {
	From, To int
	SQL      string
}

// Counter is where a database keeps the version of its tables.
type Counter struct{ prepare, read, write string }

// UserVersion keeps it in a SQLite file's header, which suits a file that has one owner.
var UserVersion = Counter{read: "PRAGMA user_version", write: "PRAGMA user_version = %d"}

// VersionTable keeps it in a table of that name, which suits a database that has several owners.
func VersionTable(name string) Counter {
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

// MigrateIn does the work of [Store.Migrate] in the caller's transaction. The last step leads to the latest version.
func MigrateIn(ctx context.Context, tx Transaction, counter Counter, steps ...Step) error {
	if counter.prepare != "" {
		if _, err := tx.ExecContext(ctx, counter.prepare); err != nil {
			return err
		}
	}
	var version int
	if err := tx.QueryRowContext(ctx, counter.read).Scan(&version); err != nil {
		return err
	}
	latest := steps[len(steps)-1].To
	if version > latest {
		return fmt.Errorf("the format is at version %d, and this release knows only %d; run the newer release that wrote it", version, latest)
	}
	for version < latest {
		i := slices.IndexFunc(steps, func(step Step) bool { return step.From == version })
		if i < 0 {
			return fmt.Errorf("the format is at version %d, which no release has written; restore a backup, or start with an empty database", version)
		}
		version = steps[i].To
		for _, query := range []string{steps[i].SQL, fmt.Sprintf(counter.write, version)} {
			if _, err := tx.ExecContext(ctx, query); err != nil {
				return err
			}
		}
	}
	return nil
}
