package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// This file keeps every connection on the server that takes writes. A connection outlives a change of
// what the address leads to, so after a failover it may be to a standby, or to a server that is gone.

var errStandby = errors.New("the server takes no writes, as a standby does; the address must lead to the primary")

// requirePrimary refuses a new connection to a server that only reads. Where a URL has several hosts, the next is tried.
func requirePrimary(ctx context.Context, conn *pgconn.PgConn) error {
	err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return errStandby
	}
	return err
}

// generations lets all connections be given up at once. Each belongs to the generation in which it was made.
type generations struct {
	mu      sync.Mutex
	current context.Context
	end     context.CancelFunc
}

// present returns a context that ends with the present generation.
func (g *generations) present() context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current == nil || g.current.Err() != nil {
		g.current, g.end = context.WithCancel(context.Background())
	}
	return g.current
}

// retire ends a generation. A late error from an earlier one leaves the present one alone.
func (g *generations) retire(generation context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if generation == g.current {
		g.end()
	}
}

const generationKey = "generation"

// generationOf returns the generation that [Store.prepareSession] has given a connection.
func generationOf(conn *pgx.Conn) context.Context {
	return conn.PgConn().CustomData()[generationKey].(context.Context)
}

// refuseRetired makes the pool close a connection of an earlier generation.
func refuseRetired(_ context.Context, conn *pgx.Conn) error {
	if generationOf(conn).Err() != nil {
		return driver.ErrBadConn
	}
	return nil
}

// isWrongServer reports whether a transaction's error casts doubt on every connection to its server: that only reads, or has gone silent.
func isWrongServer(err error) bool {
	const readOnlyTransaction = "25006"
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	return refusal != nil && refusal.Code == readOnlyTransaction || errors.Is(err, context.DeadlineExceeded)
}
