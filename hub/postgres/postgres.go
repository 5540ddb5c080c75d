// Package postgres is the store that replicas share.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/sqlstore"
)

const (
	// maxConnections bounds one replica's pool. Two more sessions listen, and hold its fingerprints.
	maxConnections     = 10
	sessionsPerReplica = maxConnections + 2
	// timeout bounds a query or a transaction, so that a connection that has gone silent is given up.
	timeout = 20 * time.Second
	// lockSpace is the first key of the advisory locks that are named after jobs.
	lockSpace = 0x636c6177 // "claw"
)

// sessionSettings are set on every connection.
//   - A commit must be durable, since a receipt follows it.
//   - A replica that hangs in a transaction must not keep its locks.
//   - Every query has an index. A plan that was made while a queue was empty would scan it once it is full.
//   - The locks of a replica whose machine has vanished go within half a minute.
var sessionSettings = fmt.Sprintf(`
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SET idle_in_transaction_session_timeout = %d;
	SET enable_seqscan = off; SET jit = off;
	SET default_transaction_isolation = 'read committed';
	SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`, cluster.JobTimeout.Milliseconds())

// Store implements [sqlstore.Store]. It is also the database's connector and driver, which is how [sqlstore.For] finds it.
type Store struct {
	driver.Connector
	db          *sql.DB
	config      *pgx.ConnConfig
	generations generations
}

// CheckURL says what is wrong with a database's address. It never quotes it, since it may hold a password.
func CheckURL(url string) error {
	_, err := parse(url)
	return err
}

func parse(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("is not a URL such as postgres://USER@HOST:5432/DATABASE, or names a file or a setting that cannot be used")
	}
	config.ValidateConnect = requirePrimary
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "clawguest-hub")
	return config, nil
}

// Open connects to a database. [StoreOf] and [sqlstore.For] give the result's [Store].
func Open(ctx context.Context, url string) (*sql.DB, error) {
	config, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("the database's address %w", err)
	}
	if err := checkSessions(ctx, config); err != nil {
		return nil, err
	}
	s := &Store{config: config}
	s.Connector = stdlib.GetConnector(*config, stdlib.OptionAfterConnect(s.prepareSession), stdlib.OptionResetSession(refuseRetired))
	s.db = sql.OpenDB(s)
	s.db.SetMaxOpenConns(maxConnections)
	s.db.SetMaxIdleConns(maxConnections)
	return s.db, nil
}

// prepareSession closes a connection that it cannot prepare.
func (s *Store) prepareSession(ctx context.Context, conn *pgx.Conn) error {
	conn.PgConn().CustomData()[generationKey] = s.generations.present()
	if _, err := conn.Exec(ctx, sessionSettings); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	return nil
}

// StoreOf returns the store of a database that came from [Open].
func StoreOf(db *sql.DB) *Store { return db.Driver().(*Store) }

// Driver implements [driver.Connector].
func (s *Store) Driver() driver.Driver { return s }

// Open implements [driver.Driver].
func (s *Store) Open(name string) (driver.Conn, error) { return s.Connector.Driver().Open(name) }

func lockKey(name string) int32 { return int32(crc32.ChecksumIEEE([]byte(name)) >> 1) }

// Shared implements [sqlstore.Store].
func (*Store) Shared() bool { return true }

// Migrate implements [sqlstore.Store].
func (s *Store) Migrate(ctx context.Context, counter sqlstore.Counter, steps ...sqlstore.Step) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, lockSpace, lockKey("migrate")); err != nil {
		return err
	}
	if err := sqlstore.MigrateIn(ctx, tx, counter, steps...); err != nil {
		return err
	}
	return tx.Commit()
}

// Query implements [sqlstore.Store].
func (s *Store) Query(ctx context.Context, q sqlstore.Statement, fields []any, row func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows, err := s.db.QueryContext(ctx, q.Query, q.Args...)
	if err != nil {
		return err
	}
	return sqlstore.Scan(rows, fields, row)
}

// Transact sends the statements of each call to exec in one round trip. Every replica calls it at
// each tick, so this is where a failover is noticed.
func (s *Store) Transact(ctx context.Context, do func(sqlstore.Exec) error) (err error) {
	generation, caller := s.generations.present(), ctx
	defer func() {
		if isWrongServer(err) && caller.Err() == nil {
			s.generations.retire(generation)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		return pgx.BeginFunc(ctx, raw.(*stdlib.Conn).Conn(), func(tx pgx.Tx) error {
			return do(func(statements ...sqlstore.Statement) ([]int64, error) { return execute(ctx, tx, statements) })
		})
	})
}

func execute(ctx context.Context, tx pgx.Tx, statements []sqlstore.Statement) ([]int64, error) {
	if len(statements) == 0 {
		return nil, nil
	}
	var batch pgx.Batch
	changed := make([]int64, len(statements))
	for i, s := range statements {
		batch.Queue(s.Query, s.Args...).Exec(func(tag pgconn.CommandTag) error {
			changed[i] = tag.RowsAffected()
			return nil
		})
	}
	return changed, tx.SendBatch(ctx, &batch).Close()
}

// Exclusive calls do, unless another replica is doing that job. It holds an advisory lock in a transaction,
// so a replica that dies, or hangs in do for [cluster.JobTimeout], loses the job.
func (s *Store) Exclusive(ctx context.Context, job string, do func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // The lock goes either way.
	var taken bool
	if err := tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, lockSpace, lockKey(job)).Scan(&taken); err != nil || !taken {
		return err
	}
	return do()
}
