package webhook

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Each guest's events are a queue in webhook_outbox. Only the oldest has a time at which it is due,
// so a recovery never overtakes its failure, and an event that is refused holds up no other guest.

// queued is a row of the outbox.
type queued struct {
	id, guest         string
	body              []byte
	position, created int64
	attempts          int
}

// withQueue calls change in a transaction that has a guest's queue to itself, with the key of the guest's announced failure.
func withQueue(ctx context.Context, db *sql.DB, guest string, change func(tx *sql.Tx, announced string) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	var announced string
	err = tx.QueryRowContext(ctx, `INSERT INTO webhook_announced VALUES ($1, '', 0)
		ON CONFLICT (guest) DO UPDATE SET at = webhook_announced.at RETURNING standing`, guest).Scan(&announced)
	if err == nil {
		err = change(tx, announced)
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE webhook_outbox SET due = $1 WHERE due = 0
			AND position = (SELECT min(position) FROM webhook_outbox WHERE guest = $2)`, time.Now().UnixMilli(), guest)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

func enqueue(ctx context.Context, tx *sql.Tx, e queued) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO webhook_outbox (id, guest, body, created, due) VALUES ($1, $2, $3, $4, 0)`, e.id, e.guest, e.body, e.created)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM webhook_outbox WHERE guest = $1 AND due = 0 AND position <=
		(SELECT position FROM webhook_outbox WHERE guest = $1 ORDER BY position DESC LIMIT 1 OFFSET $2)`, e.guest, maxWaiting-1)
	return err
}

// holdBack delays an event that has just been queued by exitWait, unless it waits behind another anyway.
func holdBack(ctx context.Context, tx *sql.Tx, e queued) error {
	_, err := tx.ExecContext(ctx, `UPDATE webhook_outbox SET due = created + $1 WHERE guest = $2
		AND (SELECT count(*) FROM webhook_outbox WHERE guest = $2) = 1`, exitWait.Milliseconds(), e.guest)
	return err
}

// withdrawHeld deletes a guest's event that is held back, if it is about that class of failure. A claim changes an event's due time, so none is deleted on its way.
func withdrawHeld(ctx context.Context, tx *sql.Tx, guest string, class report.Class) error {
	const isHeld = ` FROM webhook_outbox WHERE guest = $1 AND attempts = 0 AND due = created + $2`
	var body []byte
	err := tx.QueryRowContext(ctx, `SELECT body`+isHeld, guest, exitWait.Milliseconds()).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	var held event
	if err == nil && json.Unmarshal(body, &held) == nil && held.Data.Class == class {
		_, err = tx.ExecContext(ctx, `DELETE`+isHeld, guest, exitWait.Milliseconds())
	}
	return err
}

// claim takes at most limit events that are due, and keeps other senders off them for the length of an attempt.
func (s *Sender) claim(ctx context.Context, now time.Time, limit int) (events []queued, err error) {
	var skipLocked string
	if s.isShared {
		skipLocked = " FOR UPDATE SKIP LOCKED"
	}
	rows, err := s.db.QueryContext(ctx, `UPDATE webhook_outbox SET due = $1 WHERE position IN
		(SELECT position FROM webhook_outbox WHERE due > 0 AND due <= $2 ORDER BY due LIMIT $3`+skipLocked+`)
		RETURNING position, id, guest, body, created, attempts`, now.Add(2*s.Timeout).UnixMilli(), now.UnixMilli(), limit)
	if err != nil {
		return nil, err
	}
	var e queued
	err = sqlstore.Scan(rows, []any{&e.position, &e.id, &e.guest, &e.body, &e.created, &e.attempts}, func() error {
		events = append(events, e)
		return nil
	})
	return events, err
}

// nextDue returns when an event may next be sent, and the zero time if none waits.
func (s *Sender) nextDue(ctx context.Context) (time.Time, error) {
	var due sql.NullInt64
	var pausedUntil int64
	err := s.db.QueryRowContext(ctx, `SELECT (SELECT min(due) FROM webhook_outbox WHERE due > 0), until FROM webhook_pause`).Scan(&due, &pausedUntil)
	if err != nil || !due.Valid {
		return time.Time{}, err
	}
	return time.UnixMilli(max(due.Int64, pausedUntil)), nil
}

func (s *Sender) remove(ctx context.Context, e queued) error {
	return withQueue(ctx, s.db, e.guest, func(tx *sql.Tx, _ string) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM webhook_outbox WHERE position = $1`, e.position)
		return err
	})
}

// prune gives up on the events that have outlived their time, as they do while the webhook is gone.
func (s *Sender) prune(ctx context.Context) error {
	now := time.Now()
	result, err := s.db.ExecContext(ctx, `DELETE FROM webhook_outbox WHERE created < $1`, now.Add(-s.Lifetime).UnixMilli())
	if err != nil {
		return err
	}
	if expired, _ := result.RowsAffected(); expired > 0 {
		s.log.Error("gave up on webhook events", "events", expired)
		s.attempts.WithLabelValues(abandoned).Add(float64(expired))
	}
	_, promoteErr := s.db.ExecContext(ctx, `UPDATE webhook_outbox SET due = $1 WHERE due = 0
		AND position IN (SELECT min(position) FROM webhook_outbox GROUP BY guest)`, now.UnixMilli())
	_, err = s.db.ExecContext(ctx, `DELETE FROM webhook_announced WHERE standing = '' OR at < $1`, now.Add(-keepAnnouncedFor).UnixMilli())
	return errors.Join(promoteErr, err)
}

// Import copies what has been announced, and the events that wait, from a SQLite database to
// PostgreSQL. It copies no event twice, and returns the number that were new.
func Import(ctx context.Context, to, from *sql.DB) (added int, err error) {
	var e queued
	var standing string
	err = sqlstore.For(from).Query(ctx, sqlstore.SQL(`SELECT guest, standing, at FROM webhook_announced`), []any{&e.guest, &standing, &e.created}, func() error {
		_, err := to.ExecContext(ctx, `INSERT INTO webhook_announced VALUES ($1, $2, $3) ON CONFLICT (guest)
			DO UPDATE SET standing = excluded.standing, at = excluded.at WHERE webhook_announced.at < excluded.at`, e.guest, standing, e.created)
		return err
	})
	if err != nil {
		return 0, err
	}
	q := sqlstore.SQL(`SELECT id, guest, body, created FROM webhook_outbox ORDER BY position`)
	err = sqlstore.For(from).Query(ctx, q, []any{&e.id, &e.guest, &e.body, &e.created}, func() error {
		return withQueue(ctx, to, e.guest, func(tx *sql.Tx, _ string) error {
			result, err := tx.ExecContext(ctx, `INSERT INTO webhook_imported VALUES ($1) ON CONFLICT DO NOTHING`, e.id)
			if err != nil {
				return err
			}
			if isNew, err := result.RowsAffected(); isNew == 0 {
				return err
			}
			added++
			return enqueue(ctx, tx, e)
		})
	})
	return added, err
}
