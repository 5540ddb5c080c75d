package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

var errSharedSessions = fmt.Errorf("the database's address leads to a pooler that shares sessions between clients, as PgBouncer does with pool_mode=transaction. "+
	"The hub needs sessions of its own, for notifications and locks. Connect to PostgreSQL directly, or give this database "+
	"pool_mode=session and a pool_size of %d for each replica", sessionsPerReplica)

// checkSessions connects, and returns [errSharedSessions] behind a pooler that does not keep a client on one session.
// It changes no setting, since other clients of that pooler would get it.
func checkSessions(ctx context.Context, config *pgx.ConnConfig) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	first, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("cannot reach PostgreSQL: %w", err)
	}
	defer first.Close(ctx)
	own, err := backendOf(ctx, first)
	// A pooler makes up the process id that it gives a client.
	if err == nil && own != first.PgConn().PID() {
		err = compareSessions(ctx, config, first, own)
	}
	if err != nil && !errors.Is(err, errSharedSessions) {
		return fmt.Errorf("cannot reach PostgreSQL: %w; if a pooler is in between, it needs pool_mode=session and a pool_size of %d for each replica", err, sessionsPerReplica)
	}
	return err
}

// compareSessions has a second client hold a session. If sessions are shared, either that is the first client's, or the first gets another.
func compareSessions(ctx context.Context, config *pgx.ConnConfig, first *pgx.Conn, own uint32) error {
	second, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	// Other clients of the pooler can hide the sharing from one round.
	for range 5 {
		err := pgx.BeginFunc(ctx, second, func(pgx.Tx) error {
			if held, err := backendOf(ctx, second); err != nil || held == own {
				return cmp.Or(err, errSharedSessions)
			}
			if again, err := backendOf(ctx, first); err != nil || again != own {
				return cmp.Or(err, errSharedSessions)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// backendOf returns the process id of the session that answers now. It prepares no statement, which such a pooler would lose.
func backendOf(ctx context.Context, conn *pgx.Conn) (pid uint32, err error) {
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid, err
}
