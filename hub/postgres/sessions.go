package postgres

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// This file has what needs a connection of its own for as long as a replica runs.

const channel = "clawguest"

// Notify returns a statement that passes a short text to every listener when it is committed.
func (s *Store) Notify(text string) sqlstore.Statement {
	return sqlstore.SQL(`SELECT pg_notify($1, $2)`, channel, text)
}

// Listen calls hear with each such text until ctx ends. It calls missed whenever some may have been lost.
func (s *Store) Listen(ctx context.Context, hear func(text string), missed func()) {
	s.keepSession(ctx, nil, hear, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "LISTEN "+channel)
		if err == nil {
			missed()
		}
		return err
	})
}

func (s *Store) connect(ctx context.Context, begin func(context.Context, *pgx.Conn) error) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return nil, err
	}
	if err := s.prepareSession(ctx, conn); err != nil {
		return nil, err
	}
	if err := begin(ctx, conn); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// keepSession keeps a connection open until ctx ends, starting with conn if that is not nil.
// It calls begin on each new one.
func (s *Store) keepSession(ctx context.Context, conn *pgx.Conn, hear func(string), begin func(context.Context, *pgx.Conn) error) {
	for {
		if conn == nil {
			conn, _ = s.connect(ctx, begin) // The replica's writes fail too, and those are logged.
		}
		if conn != nil {
			listen(ctx, conn, hear)
			conn = nil
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

// listen passes on notifications until the connection breaks or its generation ends, and closes it.
func listen(ctx context.Context, conn *pgx.Conn, hear func(string)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(generationOf(conn), cancel)()
	defer conn.Close(ctx)
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		hear(notification.Payload)
	}
}

// Fingerprints stand for a replica's secrets, by name. One that it does not have is left out.
type Fingerprints map[string]int32

// Fingerprint returns 31 bits that tell one secret from another, and are too few to give it away.
func Fingerprint(secret string) int32 {
	digest := sha256.Sum256([]byte("clawguest fingerprint\x00" + secret))
	return int32(binary.BigEndian.Uint32(digest[:]) >> 1)
}

// Join shows a replica's fingerprints to those that start later, until the result is closed. First
// it calls check with those of each replica that is running, and gives up if that fails. names
// lists all that a replica may have. They are held as advisory locks, which go when a replica dies.
func Join(ctx context.Context, db *sql.DB, names []string, own Fingerprints, check func(Fingerprints) error) (io.Closer, error) {
	s := StoreOf(db)
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	show := func(ctx context.Context, conn *pgx.Conn) error {
		for name, fingerprint := range own {
			if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared($1, $2)`, lockKey(name), fingerprint); err != nil {
				return err
			}
		}
		return nil
	}
	conn, err := s.connect(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			others, err := runningReplicas(ctx, tx, names)
			if err != nil {
				return fmt.Errorf("cannot look for other replicas: %w", err)
			}
			for _, other := range others {
				if err := check(other); err != nil {
					return err
				}
			}
			return show(ctx, conn)
		})
	})
	if err != nil {
		end()
		return nil, err
	}
	m := &member{end: end}
	m.session.Go(func() { s.keepSession(life, conn, func(string) {}, show) })
	return m, nil
}

// runningReplicas also keeps others from joining until the transaction ends.
func runningReplicas(ctx context.Context, tx pgx.Tx, names []string) ([]Fingerprints, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, lockSpace, lockKey("join")); err != nil {
		return nil, err
	}
	rows, _ := tx.Query(ctx, `SELECT pid, classid::bigint, objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
		AND pid IS NOT NULL AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`) // ForEachRow returns the error.
	var pid, key, value int64
	byPID := map[int64]Fingerprints{}
	_, err := pgx.ForEachRow(rows, []any{&pid, &key, &value}, func() error {
		if i := slices.IndexFunc(names, func(name string) bool { return int64(lockKey(name)) == key }); i >= 0 {
			if byPID[pid] == nil {
				byPID[pid] = Fingerprints{}
			}
			byPID[pid][names[i]] = int32(value)
		}
		return nil
	})
	return slices.Collect(maps.Values(byPID)), err
}

type member struct {
	end     context.CancelFunc
	session sync.WaitGroup
}

func (m *member) Close() error {
	m.end()
	m.session.Wait()
	return nil
}
