package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawguest/clawguest/hub/outbound"
)

const (
	// maxInFlight bounds one sender's requests at a time.
	maxInFlight = 32
	// gonePause follows the answer 410, which asks for no more. One request then finds out whether that still holds.
	gonePause  = time.Hour
	pruneEvery = 10 * time.Minute
)

// Run delivers events, those of different guests side by side, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	if err := s.resume(ctx); err != nil && ctx.Err() == nil {
		s.log.Error("cannot use the webhook's queue", "error", err)
	}
	// window is how many requests may be in flight. It opens as they are accepted, so that a
	// webhook that has asked for a pause is not met by a crowd at its end.
	inFlight, window := 0, maxInFlight
	results := make(chan error, maxInFlight)
	var pruned time.Time
	for ctx.Err() == nil {
		var pruneErr error
		if time.Since(pruned) > pruneEvery {
			pruned, pruneErr = time.Now(), s.prune(ctx)
		}
		events, pause, err := s.takeDue(ctx, window-inFlight)
		err = errors.Join(err, pruneErr)
		if err != nil && ctx.Err() == nil {
			s.log.Error("cannot use the webhook's queue", "error", err)
			pause = 5 * s.FirstPause
		}
		for _, e := range events {
			inFlight++
			go func() { results <- s.deliver(ctx, e) }()
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-time.After(pause):
		case refusal := <-results:
			inFlight, window = inFlight-1, min(window+1, maxInFlight)
			if answer, ok := errors.AsType[*badAnswer](refusal); ok && answer.asksForPause() {
				window = 1
			}
		}
	}
	for range inFlight {
		<-results
	}
}

// resume ends a pause that followed a 410, since a restart is how a new address takes effect. A hub
// that is alone also takes up at once the events that it was trying when it died.
func (s *Sender) resume(ctx context.Context) error {
	now := time.Now()
	_, err := s.db.ExecContext(ctx, `UPDATE webhook_pause SET until = 0 WHERE until > $1`, now.Add(s.LongestPause).UnixMilli())
	if err == nil && !s.isShared {
		_, err = s.db.ExecContext(ctx, `UPDATE webhook_outbox SET due = $1 WHERE due > $1`, now.UnixMilli())
	}
	return err
}

// takeDue claims at most limit events, and says how long to wait before trying again.
func (s *Sender) takeDue(ctx context.Context, limit int) (events []queued, pause time.Duration, err error) {
	pause = pruneEvery
	if s.isShared {
		// Another replica may queue an event, and die.
		pause = s.FirstPause
	}
	if limit <= 0 {
		return nil, pause, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	due, err := s.nextDue(ctx)
	now := time.Now()
	switch {
	case due.IsZero():
		return nil, pause, err
	case due.After(now):
		return nil, min(pause, due.Sub(now)), nil
	}
	events, err = s.claim(ctx, now, limit)
	if len(events) > 0 {
		pause = 0
	}
	return events, min(pause, s.FirstPause), err
}

// deliver makes one attempt, records what came of it, and returns the webhook's refusal, if any.
func (s *Sender) deliver(ctx context.Context, e queued) error {
	// A request in progress gets a moment to finish at shutdown, so that the next sender need not repeat it.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	refusal := s.post(sending, e)
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), s.Timeout)
	defer stop()
	backoff := s.pauseAfter(e.attempts)
	pause, pauseErr := s.pauseIfAsked(ctx, refusal, backoff)
	var err error
	switch {
	case refusal == nil:
		s.attempts.WithLabelValues(accepted).Inc()
		err = s.remove(ctx, e)
	case refusesEvent(refusal):
		s.attempts.WithLabelValues(dropped).Inc()
		s.log.Error("dropped an event that the webhook refuses", "guest", e.guest, "error", refusal)
		err = s.remove(ctx, e)
	case time.Since(time.UnixMilli(e.created)) >= s.Lifetime:
		s.attempts.WithLabelValues(abandoned).Inc()
		s.log.Error("gave up on a webhook event", "guest", e.guest, "error", refusal, "attempts", e.attempts+1)
		err = s.remove(ctx, e)
	default:
		s.attempts.WithLabelValues(refused).Inc()
		s.log.Warn("the webhook did not take an event", "guest", e.guest, "error", refusal, "retry_in", pause.Round(time.Millisecond))
		_, err = s.db.ExecContext(ctx, `UPDATE webhook_outbox SET attempts = attempts + 1, due = $1 WHERE position = $2`,
			time.Now().Add(backoff).UnixMilli(), e.position)
	}
	if err := errors.Join(pauseErr, err); err != nil {
		s.log.Error("cannot use the webhook's queue", "error", err)
	}
	return refusal
}

// pauseIfAsked stops all senders if the webhook has asked for that, for at least the given pause. It returns the pause that applies.
func (s *Sender) pauseIfAsked(ctx context.Context, refusal error, pause time.Duration) (time.Duration, error) {
	answer, ok := errors.AsType[*badAnswer](refusal)
	if !ok || !answer.asksForPause() {
		return pause, nil
	}
	pause = max(pause, min(answer.retryAfter, s.Lifetime))
	_, err := s.db.ExecContext(ctx, `UPDATE webhook_pause SET until = $1 WHERE until < $1`, time.Now().Add(pause).UnixMilli())
	return pause, err
}

// badAnswer is a response whose status is not 2xx.
type badAnswer struct {
	status     int
	retryAfter time.Duration
}

func newBadAnswer(response *http.Response) *badAnswer {
	answer, header := &badAnswer{status: response.StatusCode}, response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		answer.retryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		answer.retryAfter = time.Until(date)
	}
	if answer.status == http.StatusGone {
		answer.retryAfter = max(answer.retryAfter, gonePause)
	}
	return answer
}

// refusesEvent reports whether the webhook has turned down the event itself, so that a repeat would only hold up the
// guest's next. A wrong address or secret, as with 401, 403 or 404, fails every event alike, and they wait for its repair.
func refusesEvent(err error) bool {
	answer, ok := errors.AsType[*badAnswer](err)
	return ok && !answer.asksForPause() && slices.Contains([]int{
		http.StatusBadRequest, http.StatusNotAcceptable, http.StatusConflict, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	}, answer.status)
}

func (a *badAnswer) asksForPause() bool {
	return a.status == http.StatusTooManyRequests || a.retryAfter > 0
}

func (a *badAnswer) Error() string {
	if a.status == http.StatusGone {
		return "it answered 410, so it wants no more; correct CLAWGUEST_WEBHOOK_URL and restart the hub"
	}
	return fmt.Sprintf("it answered %d", a.status)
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
	var signatures []string
	for _, key := range s.keys {
		signatures = append(signatures, sign(key, e.id, timestamp, e.body))
	}
	request.Header.Set("Webhook-Signature", strings.Join(signatures, " "))
	response, err := outbound.Do(request, s.Timeout)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Reading the body lets the connection be used again.
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	if response.StatusCode/100 != 2 {
		return newBadAnswer(response)
	}
	return nil
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
