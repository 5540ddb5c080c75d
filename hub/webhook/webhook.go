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

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Schema makes a [Sender]'s first tables in SQLite, and [SchemaForQueues] brings them up to
// date. Times are Unix milliseconds.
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

// SchemaForQueues lets only a guest's oldest event be due, so that finding the next costs the same in any backlog.
const SchemaForQueues = `
UPDATE webhook_outbox SET due = 0 WHERE position NOT IN (SELECT min(position) FROM webhook_outbox GROUP BY guest);
CREATE INDEX webhook_outbox_by_due ON webhook_outbox (due) WHERE due > 0;
CREATE TABLE webhook_pause (only_row BIGINT PRIMARY KEY, until BIGINT NOT NULL);
INSERT INTO webhook_pause VALUES (1, 0);`

// PostgresSchema makes the same tables for replicas. webhook_imported has the id of each event that [Import] has copied.
var PostgresSchema = strings.NewReplacer("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY", "INTEGER", "BIGINT", "BLOB", "BYTEA").Replace(Schema) +
	SchemaForQueues + `CREATE TABLE webhook_imported (id TEXT PRIMARY KEY);`

const (
	// maxWaiting bounds what one flapping guest can queue. Its oldest events go first, except the one that is being tried.
	maxWaiting = 50
	// exitWait is how long the event of a stream's failed turn waits for the agent's exit.
	exitWait = 3 * time.Second
	// keepAnnouncedFor is how long a failure stays announced, for guests that never come back.
	keepAnnouncedFor = 90 * 24 * time.Hour
)

// Sender queues and delivers events. Several may share a PostgreSQL database.
type Sender struct {
	// FirstPause doubles after each failed attempt, up to LongestPause.
	FirstPause, LongestPause time.Duration
	// Timeout bounds an attempt, and Lifetime all of an event's attempts.
	Timeout, Lifetime time.Duration
	// Page, if not nil, is where people reach the hub's page. Events link to it.
	Page *url.URL

	db       *sql.DB
	isShared bool
	target   *url.URL
	keys     [][]byte
	summary  func(report.Document) string
	log      *slog.Logger
	wake     chan struct{}
	attempts *prometheus.CounterVec
}

// Keys gives the signing keys for a secret. One that starts with "whsec_" is base64 after that. Any other
// is its own key. Standard Webhooks libraries read it as base64 even so, and if it can be, that is a second key.
func Keys(secret string) ([][]byte, error) {
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	switch isBase64 := err == nil && len(decoded) > 0; {
	case standard && isBase64:
		return [][]byte{decoded}, nil
	case standard:
		return nil, errors.New("starts with whsec_ but does not go on in base64")
	case isBase64:
		return [][]byte{[]byte(secret), decoded}, nil
	default:
		return [][]byte{[]byte(secret)}, nil
	}
}

// New makes a sender, which delivers nothing until [Sender.Run]. summary must give
// text that is safe in public.
func New(db *sql.DB, target *url.URL, keys [][]byte, summary func(report.Document) string, log *slog.Logger) *Sender {
	return &Sender{
		FirstPause: time.Second, LongestPause: 5 * time.Minute, Timeout: 10 * time.Second, Lifetime: 24 * time.Hour,
		db: db, isShared: sqlstore.For(db).Shared(), target: target, keys: keys, summary: summary, log: log, wake: make(chan struct{}, 1), attempts: newAttempts(),
	}
}

// Observe queues an event if the incident calls for one. Seeing the same state again is harmless.
// It writes to the database, but never waits on the network.
func (s *Sender) Observe(ctx context.Context, change receiver.Change, incident receiver.Incident) error {
	doc := change.Now
	// Most changes are a well guest's, and need no write.
	var announced string
	err := s.db.QueryRowContext(ctx, `SELECT standing FROM webhook_announced WHERE guest = $1`, doc.ID).Scan(&announced)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if eventType, _ := nextEvent(announced, doc, incident); eventType == "" {
		return nil
	}
	defer s.wakeUp()
	return withQueue(ctx, s.db, doc.ID, func(tx *sql.Tx, announced string) error {
		eventType, key := nextEvent(announced, doc, incident)
		if eventType == "" {
			return nil
		}
		now := time.Now()
		e := newEvent(eventType, doc, s.summary(doc), s.Page, now)
		e.Data.Incident, e.Data.Past = incident.ID, change.Past
		if err := add(ctx, tx, e, doc); err != nil {
			return fmt.Errorf("cannot queue a webhook event: %w", err)
		}
		_, err := tx.ExecContext(ctx, `UPDATE webhook_announced SET standing = $1, at = $2 WHERE guest = $3`, key, now.UnixMilli(), doc.ID)
		return err
	})
}

// add queues the event about doc. A coding CLI often exits just after its turn has failed, so that
// failure's event waits a moment, and the event of the exit takes its place.
func add(ctx context.Context, tx *sql.Tx, e event, doc report.Document) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	isStreamsTurn := doc.Run != nil && doc.Run.AgentKind == report.AgentKindStream && catalog.IsFailedTurn(e.Data.Class)
	if isStreamsTurn && doc.Terminal {
		if err := withdrawHeld(ctx, tx, doc.ID, e.Data.Class); err != nil {
			return err
		}
	}
	row := queued{id: "msg_" + rand.Text(), guest: doc.ID, body: body, created: e.Timestamp.UnixMilli()}
	if err := enqueue(ctx, tx, row); err != nil || !isStreamsTurn || doc.Terminal {
		return err
	}
	return holdBack(ctx, tx, row)
}

func (s *Sender) wakeUp() { sleep.Nudge(s.wake) }
