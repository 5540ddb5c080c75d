package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// sqlite is a database that may be a hub's own, opened with any driver and any settings.
type sqlite struct{ db *sql.DB }

// numbered rewrites $1 as ?1. SQLite takes the first for a name, which drivers match to arguments in different ways.
func numbered(query string) string { return strings.ReplaceAll(query, "$", "?") }

func (sqlite) Shared() bool { return false }

func (s sqlite) Migrate(ctx context.Context, counter Counter, steps ...Step) error {
	return s.transact(ctx, func(conn *sql.Conn) error { return MigrateIn(ctx, conn, counter, steps...) })
}

func (s sqlite) Query(ctx context.Context, q Statement, fields []any, row func() error) error {
	return s.connect(ctx, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, numbered(q.Query), q.Args...)
		if err != nil {
			return err
		}
		return Scan(rows, fields, row)
	})
}

// Transact parses each distinct query once, since a transaction repeats a few many times.
func (s sqlite) Transact(ctx context.Context, do func(Exec) error) error {
	return s.transact(ctx, func(conn *sql.Conn) error {
		prepared := map[string]*sql.Stmt{}
		defer func() {
			for _, stmt := range prepared {
				_ = stmt.Close()
			}
		}()
		execute := func(s Statement) (int64, error) {
			if prepared[s.Query] == nil {
				stmt, err := conn.PrepareContext(ctx, numbered(s.Query))
				if err != nil {
					return 0, err
				}
				prepared[s.Query] = stmt
			}
			result, err := prepared[s.Query].ExecContext(ctx, s.Args...)
			if err != nil {
				return 0, err
			}
			return result.RowsAffected()
		}
		return do(func(statements ...Statement) (changed []int64, err error) {
			changed = make([]int64, len(statements))
			for i := 0; i < len(statements) && err == nil; i++ {
				changed[i], err = execute(statements[i])
			}
			return changed, err
		})
	})
}

// transact commits what do writes, and syncs it whatever the hub's own setting is.
func (s sqlite) transact(ctx context.Context, do func(*sql.Conn) error) error {
	const synchronousFull = 2
	return s.connect(ctx, func(conn *sql.Conn) error {
		return withPragma(ctx, conn, "synchronous", synchronousFull, func() error {
			// A deferred transaction that meets another writer fails without waiting.
			_, err := conn.ExecContext(ctx, "BEGIN IMMEDIATE")
			if err == nil {
				err = do(conn)
			}
			if err == nil {
				_, err = conn.ExecContext(ctx, "COMMIT")
			}
			if err != nil {
				// This fails only where SQLite has already rolled back.
				_, _ = conn.ExecContext(context.WithoutCancel(ctx), "ROLLBACK")
			}
			return err
		})
	})
}

// connect lends do a connection that waits for other users of the database.
func (s sqlite) connect(ctx context.Context, do func(*sql.Conn) error) error {
	const busyMilliseconds = 5000
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return withPragma(ctx, conn, "busy_timeout", busyMilliseconds, func() error { return do(conn) })
}

// withPragma raises a setting for the length of do. The connection is the hub's,
// so it goes back to the pool as it came.
func withPragma(ctx context.Context, conn *sql.Conn, name string, atLeast int, do func() error) error {
	var was int
	if err := conn.QueryRowContext(ctx, "PRAGMA "+name).Scan(&was); err != nil {
		return err
	}
	if was >= atLeast {
		return do()
	}
	set := func(value int) error {
		_, err := conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf("PRAGMA %s = %d", name, value))
		return err
	}
	if err := set(atLeast); err != nil {
		return err
	}
	// A setting that stays raised costs the hub only speed.
	defer func() { _ = set(was) }()
	return do()
}
