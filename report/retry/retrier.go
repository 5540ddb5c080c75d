package retry

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Schema makes the table that a [Retrier] needs, in SQLite or PostgreSQL. Its index is what makes a retry
// happen once: of a failure's attempts, all but one must have failed.
func Schema(table string) string {
	return fmt.Sprintf(`
CREATE TABLE %[1]s (
	id      TEXT PRIMARY KEY,
	guest   TEXT NOT NULL,
	failure TEXT NOT NULL,
	state   TEXT NOT NULL,
	message TEXT NOT NULL,
	issued  BIGINT NOT NULL
);
CREATE INDEX %[1]s_by_guest ON %[1]s (guest, issued);
CREATE UNIQUE INDEX %[1]s_once ON %[1]s (guest, failure) WHERE state != 'failed';`, table)
}

// ErrRetried says that a failure has had its retry.
var ErrRetried = errors.New("this failure has been retried already")

// MayHaveArrived ends the message of a retry whose outcome is unknown.
const MayHaveArrived = "; the prompt may have arrived, so look at the claw's chat"

// Send sends the prompt. Its state is failed only if the prompt is known not to have
// been taken, because a second one could make the agent do its work twice.
type Send func(ctx context.Context) (state receiver.CommandState, message string)

// Retrier sends each failure's retry once, and keeps the outcomes.
type Retrier struct {
	db    *sql.DB
	table string
}

// New makes a Retrier on a table from [Schema], and forgets the retries that are older than keepFor.
func New(ctx context.Context, db *sql.DB, table string, keepFor time.Duration) (*Retrier, error) {
	_, err := db.ExecContext(ctx, `UPDATE `+table+` SET state = $1, message = $2 WHERE state = $3`,
		receiver.CommandUnanswered, "this hub stopped before the prompt was confirmed"+MayHaveArrived, receiver.CommandDelivered)
	if err == nil {
		_, err = db.ExecContext(ctx, `DELETE FROM `+table+` WHERE issued < $1`, time.Now().Add(-keepFor).UnixMilli())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the record of retries: %w", err)
	}
	return &Retrier{db: db, table: table}, nil
}

// Retried reports whether the failure with that [Key] has had its retry.
func (r *Retrier) Retried(ctx context.Context, guest, key string) (retried bool, err error) {
	err = r.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+r.table+` WHERE guest = $1 AND failure = $2 AND state != 'failed')`,
		guest, key).Scan(&retried)
	return retried, err
}

// Retry calls send for the failure with that [Key], and gives the outcome. The attempt
// is on disk first, so neither a second caller nor a restart can repeat it. id, if not empty, names the command.
func (r *Retrier) Retry(ctx context.Context, guest, key, id string, send Send) (receiver.Command, error) {
	// A caller that hangs up must not turn a known outcome into an unknown one.
	ctx = context.WithoutCancel(ctx)
	command := receiver.Command{ID: cmp.Or(id, rand.Text()), Action: report.ActionRetry, IssuedAt: time.Now().UTC().Truncate(time.Millisecond)}
	result, err := r.db.ExecContext(ctx, `INSERT INTO `+r.table+` VALUES ($1, $2, $3, $4, '', $5) ON CONFLICT DO NOTHING`,
		command.ID, guest, key, receiver.CommandDelivered, command.IssuedAt.UnixMilli())
	if err != nil {
		return receiver.Command{}, fmt.Errorf("cannot record the retry: %w", err)
	}
	if added, err := result.RowsAffected(); err != nil || added == 0 {
		return receiver.Command{}, ErrRetried
	}
	command.State, command.Message = send(ctx)
	_, err = r.db.ExecContext(ctx, `UPDATE `+r.table+` SET state = $1, message = $2 WHERE id = $3`, command.State, command.Message, command.ID)
	if err != nil {
		return receiver.Command{}, fmt.Errorf("cannot record the retry's outcome (%s): %w", command.Message, err)
	}
	return command, nil
}

// Commands lists a guest's latest retries, the newest first.
func (r *Retrier) Commands(ctx context.Context, guest string) ([]receiver.Command, error) {
	rows, err := r.db.QueryContext(ctx, `SELECT id, state, message, issued FROM `+r.table+`
		WHERE guest = $1 ORDER BY issued DESC, state = 'failed' LIMIT 32`, guest)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var commands []receiver.Command
	for rows.Next() {
		command := receiver.Command{Action: report.ActionRetry}
		var issued int64
		if err := rows.Scan(&command.ID, &command.State, &command.Message, &issued); err != nil {
			return nil, err
		}
		command.IssuedAt = time.UnixMilli(issued).UTC()
		commands = append(commands, command)
	}
	return commands, rows.Err()
}

// Forget drops a guest's retries.
func (r *Retrier) Forget(ctx context.Context, guest string) error {
	_, err := r.db.ExecContext(ctx, `DELETE FROM `+r.table+` WHERE guest = $1`, guest)
	return err
}

// Import copies the retries that another database lacks.
func Import(ctx context.Context, to, from *sql.DB, table string) error {
	var id, guest, failure, state, message string
	var issued int64
	q := sqlstore.SQL(`SELECT id, guest, failure, state, message, issued FROM ` + table)
	return sqlstore.For(from).Query(ctx, q, []any{&id, &guest, &failure, &state, &message, &issued}, func() error {
		_, err := to.ExecContext(ctx, `INSERT INTO `+table+` VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`, id, guest, failure, state, message, issued)
		return err
	})
}

// AwaitDecision gives a guest's status once its gateway has decided whether to resume
// a turn, or after some seconds. That spares the caller a refusal that would soon lapse.
func AwaitDecision(ctx context.Context, guests *receiver.Receiver, id string) (report.Document, error) {
	timeout := time.After(10 * time.Second)
	for {
		changed := guests.Watch(id)
		doc, err := guests.Status(ctx, id)
		if err != nil || !Resuming(doc) || doc.Turn != nil {
			return doc, err
		}
		select {
		case <-changed:
		case <-timeout:
			return guests.Status(ctx, id)
		case <-ctx.Done():
			return doc, ctx.Err()
		}
	}
}
