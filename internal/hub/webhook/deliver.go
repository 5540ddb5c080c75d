package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/clawguest/clawguest/internal/hub/outbound"
)

// queued is a row of the outbox.
type queued struct {
	id, guest              string
	body                   []byte
	position, created, due int64
	attempts               int
}

// Run delivers events, one at a time, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	for ctx.Err() == nil {
		pause, err := s.step(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Error("cannot use the webhook's queue", "error", err)
			pause = 10 * s.FirstPause
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-time.After(pause):
		}
	}
}

// step tries the next event if it is due, and says how long to wait for another.
// Only a guest's oldest event is a candidate, so a recovery never overtakes its
// failure, and an event that is refused holds up no other guest.
func (s *Sender) step(ctx context.Context) (time.Duration, error) {
	var next queued
	err := s.db.QueryRowContext(ctx, `SELECT position, id, guest, body, created, due, attempts FROM webhook_outbox
		WHERE position IN (SELECT MIN(position) FROM webhook_outbox GROUP BY guest) ORDER BY due, position LIMIT 1`).
		Scan(&next.position, &next.id, &next.guest, &next.body, &next.created, &next.due, &next.attempts)
	if errors.Is(err, sql.ErrNoRows) {
		_, err = s.db.ExecContext(ctx, `DELETE FROM webhook_announced WHERE standing = '' OR at < ?`, time.Now().Add(-keepAnnouncedFor).UnixMilli())
		return time.Hour, err
	}
	if wait := time.Until(time.UnixMilli(next.due)); err != nil || wait > 0 {
		return wait, err
	}

	refusal := s.post(ctx, next)
	if refusal != nil && ctx.Err() != nil {
		return 0, ctx.Err()
	}
	// An event that was accepted is struck off even while the hub shuts down.
	ctx = context.WithoutCancel(ctx)
	if refusal != nil && time.Since(time.UnixMilli(next.created)) < s.Lifetime {
		pause := s.pauseAfter(next.attempts)
		s.log.Warn("the webhook did not take an event", "guest", next.guest, "error", refusal, "retry_in", pause.Round(time.Millisecond))
		_, err = s.db.ExecContext(ctx, `UPDATE webhook_outbox SET attempts = attempts + 1, due = ? WHERE position = ?`,
			time.Now().Add(pause).UnixMilli(), next.position)
		return 0, err
	}
	if refusal != nil {
		s.log.Error("gave up on a webhook event", "guest", next.guest, "error", refusal, "attempts", next.attempts+1)
	}
	_, err = s.db.ExecContext(ctx, `DELETE FROM webhook_outbox WHERE position = ?`, next.position)
	return 0, err
}

func (s *Sender) pauseAfter(attempts int) time.Duration {
	pause := min(s.FirstPause<<min(attempts, 20), s.LongestPause)
	return pause/2 + rand.N(pause/2+1)
}

func (s *Sender) post(ctx context.Context, e queued) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.target.String(), bytes.NewReader(e.body))
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Webhook-Id", e.id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(s.key, e.id, timestamp, e.body))
	response, err := outbound.Do(request, s.Timeout)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Reading the body lets the connection be used again.
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
