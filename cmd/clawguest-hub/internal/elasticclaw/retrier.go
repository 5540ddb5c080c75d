package elasticclaw

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// Schema makes the table that a [Retrier] needs. Its index is what makes a retry
// happen once: of a failure's attempts, all but one must have failed.
const Schema = `
CREATE TABLE elasticclaw_retries (
	id      TEXT PRIMARY KEY,
	guest   TEXT NOT NULL,
	failure TEXT NOT NULL,
	state   TEXT NOT NULL,
	message TEXT NOT NULL,
	issued  INTEGER NOT NULL
);
CREATE INDEX elasticclaw_retries_by_guest ON elasticclaw_retries (guest, issued);
CREATE UNIQUE INDEX elasticclaw_retries_once ON elasticclaw_retries (guest, failure) WHERE state != 'failed';`

// ErrRetried says that a failure has had its retry.
var ErrRetried = errors.New("this failure has been retried already")

// Retrier sends retries to one ElasticClaw hub, and keeps their outcomes.
type Retrier struct {
	// Timeout bounds one request.
	Timeout time.Duration

	db    *sql.DB
	hub   *url.URL
	token string
}

// New makes a Retrier, and forgets the retries that are older than keepFor.
func New(ctx context.Context, db *sql.DB, hub *url.URL, token string, keepFor time.Duration) (*Retrier, error) {
	_, err := db.ExecContext(ctx, `UPDATE elasticclaw_retries SET state = ?, message = ? WHERE state = ?`,
		receiver.CommandUnanswered, "this hub stopped before ElasticClaw answered"+mayHaveArrived, receiver.CommandDelivered)
	if err == nil {
		_, err = db.ExecContext(ctx, `DELETE FROM elasticclaw_retries WHERE issued < ?`, time.Now().Add(-keepFor).UnixMilli())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the record of retries: %w", err)
	}
	return &Retrier{Timeout: 8 * time.Second, db: db, hub: hub, token: token}, nil
}

// FailedTurn names the latest failure in force that a good turn would clear, and
// is empty if there is none. The same failure raised again has another name.
func FailedTurn(doc report.Document) string {
	var latest *report.Failure
	for i, failure := range doc.Conditions {
		if info, _ := failure.Class.Info(); info.ClearedBy == report.ByGoodTurn && (latest == nil || failure.At.After(latest.At)) {
			latest = &doc.Conditions[i]
		}
	}
	if latest == nil {
		return ""
	}
	return fmt.Sprintf("%s %s %q %d", doc.Incarnation, latest.Class, latest.Subject, latest.At.UnixNano())
}

// Retried reports whether doc's failed turn has had its retry.
func (r *Retrier) Retried(ctx context.Context, doc report.Document) (retried bool, err error) {
	err = r.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM elasticclaw_retries WHERE guest = ? AND failure = ? AND state != 'failed')`,
		doc.ID, FailedTurn(doc)).Scan(&retried)
	return retried, err
}

// Retry sends the prompt for doc's failed turn, and gives the outcome. The attempt
// is on disk first, so neither a second caller nor a restart can repeat it.
func (r *Retrier) Retry(ctx context.Context, doc report.Document) (receiver.Command, error) {
	// A caller that hangs up must not turn a known outcome into an unknown one.
	ctx = context.WithoutCancel(ctx)
	command := receiver.Command{ID: rand.Text(), Action: report.ActionRetry, IssuedAt: time.Now().UTC().Truncate(time.Millisecond)}
	result, err := r.db.ExecContext(ctx, `INSERT INTO elasticclaw_retries VALUES (?, ?, ?, ?, '', ?) ON CONFLICT DO NOTHING`,
		command.ID, doc.ID, FailedTurn(doc), receiver.CommandDelivered, command.IssuedAt.UnixMilli())
	if err != nil {
		return receiver.Command{}, fmt.Errorf("cannot record the retry: %w", err)
	}
	if added, err := result.RowsAffected(); err != nil || added == 0 {
		return receiver.Command{}, ErrRetried
	}
	command.State, command.Message = r.post(ctx, doc.ID)
	_, err = r.db.ExecContext(ctx, `UPDATE elasticclaw_retries SET state = ?, message = ? WHERE id = ?`, command.State, command.Message, command.ID)
	if err != nil {
		return receiver.Command{}, fmt.Errorf("cannot record the retry's outcome (%s): %w", command.Message, err)
	}
	return command, nil
}

// Commands lists a guest's latest retries, the newest first.
func (r *Retrier) Commands(ctx context.Context, guest string) ([]receiver.Command, error) {
	rows, err := r.db.QueryContext(ctx, `SELECT id, state, message, issued FROM elasticclaw_retries
		WHERE guest = ? ORDER BY issued DESC, rowid DESC LIMIT 32`, guest)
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
