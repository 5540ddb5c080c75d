// Package store has all of a receiver's SQL. It reads and writes records, and decides nothing about them.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// Errors that callers tell apart.
var (
	ErrClosed = errors.New("the receiver is closed")
	// ErrConflict means that a row was not written, because it had changed since it was read.
	ErrConflict = errors.New("another replica keeps changing the same row")
	// ErrDamaged means that a row could not be decoded, and ErrUnencodable that a value could not be encoded.
	ErrDamaged     = errors.New("damaged")
	ErrUnencodable = errors.New("cannot be stored")
)

// MaxTries bounds how often a write is tried again after [ErrConflict].
const MaxTries = 8

type statement = sqlstore.Statement

var sqlf = sqlstore.SQL

// Store is a receiver's tables. It is safe for concurrent use.
type Store struct {
	db     sqlstore.Store
	writer *writer
}

// Open brings SQLite's tables up to date. Those of a shared database must be so already.
// observeCommit is told how long each transaction took.
func Open(ctx context.Context, db sqlstore.Store, logger *slog.Logger, observeCommit func(time.Duration)) (*Store, error) {
	if !db.Shared() {
		// PRAGMA user_version may be in use by the hub that owns the file.
		if err := db.Migrate(ctx, sqlstore.VersionTable("clawguest_schema"), sqliteSteps...); err != nil {
			return nil, err
		}
	}
	return &Store{db: db, writer: &writer{db: db, logger: logger, observe: observeCommit}}, nil
}

// Shared reports whether other replicas write to the same tables.
func (s *Store) Shared() bool { return s.db.Shared() }

// WriteError returns the error of the last commit, or one for a commit that hangs.
func (s *Store) WriteError() error { return s.writer.health() }

// IdleFor returns the time since a commit last began.
func (s *Store) IdleFor() time.Duration {
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	return time.Since(s.writer.beganAt)
}

// Close finishes the writes in progress. Later ones get [ErrClosed].
func (s *Store) Close() { s.writer.close() }

func (s *Store) ids(ctx context.Context, q statement) ([]string, error) {
	return sqlstore.Column[string](ctx, s.db, q)
}

func decode(id, table string, body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("a row of %q in %s is %w: %w", id, table, ErrDamaged, err)
	}
	return nil
}

func encode(what string, value any) (string, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("%s %w: %w", what, ErrUnencodable, err)
	}
	return string(body), nil
}

// flag converts a boolean to the number that the tables have for it.
func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
