// Package webhook tells another system when a guest fails or recovers. Events wait
// in the database until they are accepted, so they outlast a restart of either side.
// Requests are signed as the Standard Webhooks specification says.
package webhook

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Schema makes the tables that a [Sender] needs. Times are Unix milliseconds.
const Schema = `
CREATE TABLE webhook_announced (guest TEXT PRIMARY KEY, standing TEXT NOT NULL, at INTEGER NOT NULL);
CREATE TABLE webhook_outbox (
	position INTEGER PRIMARY KEY AUTOINCREMENT,
	id       TEXT NOT NULL,
	guest    TEXT NOT NULL,
	body     BLOB NOT NULL,
	created  INTEGER NOT NULL,
	due      INTEGER NOT NULL,
	attempts INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX webhook_outbox_by_guest ON webhook_outbox (guest, position);`

const (
	// maxWaiting bounds what one flapping guest can queue. Its oldest events go first.
	maxWaiting = 50
	// keepAnnouncedFor is how long a failure stays announced, for guests that never come back.
	keepAnnouncedFor = 90 * 24 * time.Hour
)

// Sender queues and delivers events.
type Sender struct {
	// FirstPause doubles after each failed attempt, up to LongestPause.
	FirstPause, LongestPause time.Duration
	// Timeout bounds an attempt, and Lifetime all of an event's attempts.
	Timeout, Lifetime time.Duration

	db      *sql.DB
	target  *url.URL
	key     []byte
	summary func(report.Document) string
	log     *slog.Logger
	wake    chan struct{}
}

// Key gives the signing key for a secret: what follows "whsec_", decoded, or else
// the secret's own bytes.
func Key(secret string) ([]byte, error) {
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	if !standard {
		return []byte(secret), nil
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) == 0 {
		return nil, errors.New("starts with whsec_ but does not go on in base64")
	}
	return key, nil
}

// New makes a sender, which delivers nothing until [Sender.Run]. summary must give
// text that is safe in public.
func New(db *sql.DB, target *url.URL, key []byte, summary func(report.Document) string, log *slog.Logger) *Sender {
	return &Sender{
		FirstPause: time.Second, LongestPause: 5 * time.Minute, Timeout: 10 * time.Second, Lifetime: 24 * time.Hour,
		db: db, target: target, key: key, summary: summary, log: log, wake: make(chan struct{}, 1),
	}
}

// Observe queues an event if doc is news. Seeing the same state again is harmless.
// past says that the guest has moved on since. It writes to the database, but never waits on the network.
func (s *Sender) Observe(ctx context.Context, doc report.Document, past bool) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.

	var announced string
	err = tx.QueryRowContext(ctx, `SELECT standing FROM webhook_announced WHERE guest = ?`, doc.ID).Scan(&announced)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	eventType, standing := news(announced, doc)
	if eventType == "" {
		return nil
	}
	now := time.Now()
	e := newEvent(eventType, doc, s.summary(doc), now)
	e.Data.Past = past
	if err := s.enqueue(ctx, tx, e); err != nil {
		return fmt.Errorf("cannot queue a webhook event: %w", err)
	}
	_, err = tx.ExecContext(ctx, `INSERT OR REPLACE INTO webhook_announced VALUES (?, ?, ?)`, doc.ID, standing, now.UnixMilli())
	if err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return nil
}

func (s *Sender) enqueue(ctx context.Context, tx *sql.Tx, e event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	now := e.Timestamp.UnixMilli()
	_, err = tx.ExecContext(ctx, `INSERT INTO webhook_outbox (id, guest, body, created, due) VALUES (?, ?, ?, ?, ?)`,
		"msg_"+rand.Text(), e.Data.Guest, body, now, now)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM webhook_outbox WHERE position IN (
		SELECT position FROM webhook_outbox WHERE guest = ? ORDER BY position DESC LIMIT -1 OFFSET ?)`, e.Data.Guest, maxWaiting)
	return err
}
