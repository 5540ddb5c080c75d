package receiver

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// store is the database. Writes that arrive while one transaction commits share
// the next, so a thousand guests cost one sync of the disk.
type store struct {
	db     *sql.DB
	logger *slog.Logger

	mu sync.Mutex
	// next gathers writes, and committing says that a goroutine will come for it.
	next       *batch
	committing bool
	closed     bool
	idle       sync.WaitGroup
	// err is that of the last commit, which ended at errAt. loggedAt is when one was last logged.
	err             error
	errAt, loggedAt time.Time
}

type statement struct {
	query string
	args  []any
}

func sqlf(query string, args ...any) statement { return statement{query, args} }

type batch struct {
	statements []statement
	// err is set before done is closed.
	err  error
	done chan struct{}
}

// write returns once the statements are on disk, all of them or none.
func (s *store) write(statements ...statement) error {
	if len(statements) == 0 {
		return nil
	}
	b := s.writeSoon(statements...)
	if b == nil {
		return ErrClosed
	}
	<-b.done
	return b.err
}

// writeSoon returns the batch that the statements joined, or nil if the store is closed.
func (s *store) writeSoon(statements ...statement) *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if s.next == nil {
		s.next = &batch{done: make(chan struct{})}
	}
	s.next.statements = append(s.next.statements, statements...)
	if !s.committing {
		s.committing = true
		s.idle.Go(s.commitBatches)
	}
	return s.next
}

func (s *store) commitBatches() {
	for {
		s.mu.Lock()
		b := s.next
		s.next, s.committing = nil, b != nil
		s.mu.Unlock()
		if b == nil {
			return
		}
		ctx := context.Background()
		b.err = s.transact(ctx, func(conn *sql.Conn) error { return execute(ctx, conn, b.statements) })
		s.noteCommit(b.err)
		close(b.done)
	}
}

// errorMemory is how long a failed commit counts if no other follows, and how often one is logged.
const errorMemory = 30 * time.Second

func (s *store) noteCommit(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && (s.err == nil || time.Since(s.loggedAt) >= errorMemory) {
		s.logger.Error("cannot write to the receiver's database; guests keep their reports until it works", "error", err)
		s.loggedAt = time.Now()
	}
	s.err, s.errAt = err, time.Now()
}

func (s *store) recentError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.errAt) >= errorMemory {
		return nil
	}
	return s.err
}

// failed reports whether b, which may be nil, has ended in an error.
func (b *batch) failed() bool {
	if b == nil {
		return false
	}
	select {
	case <-b.done:
		return b.err != nil
	default:
		return false
	}
}

func (s *store) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.idle.Wait()
}

// execute parses each distinct query once, since a batch repeats a few many times.
func execute(ctx context.Context, conn *sql.Conn, statements []statement) error {
	prepared := map[string]*sql.Stmt{}
	defer func() {
		for _, stmt := range prepared {
			_ = stmt.Close()
		}
	}()
	for _, s := range statements {
		if prepared[s.query] == nil {
			stmt, err := conn.PrepareContext(ctx, s.query)
			if err != nil {
				return err
			}
			prepared[s.query] = stmt
		}
		if _, err := prepared[s.query].ExecContext(ctx, s.args...); err != nil {
			return err
		}
	}
	return nil
}

// transact commits what do writes, and syncs it whatever the hub's own setting is.
func (s *store) transact(ctx context.Context, do func(*sql.Conn) error) error {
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
func (s *store) connect(ctx context.Context, do func(*sql.Conn) error) error {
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

// query calls row after scanning each row of the result into fields.
func (s *store) query(ctx context.Context, q statement, fields []any, row func() error) error {
	return s.connect(ctx, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, q.query, q.args...)
		if err != nil {
			return err
		}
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
	})
}
