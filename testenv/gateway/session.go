package gateway

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

// NewSession creates a session of the main agent and returns its key.
func (c *Client) NewSession(t testing.TB) string {
	t.Helper()
	var created struct{ Key string }
	testenv.Must(t, c.Call("sessions.create", object{"agentId": "main"}, &created))
	return created.Key
}

// Send starts a turn and returns its run's id.
func (c *Client) Send(t testing.TB, session, message string) string {
	t.Helper()
	var started struct{ RunID string }
	testenv.Must(t, c.Call("sessions.send", object{"key": session, "message": message}, &started))
	return started.RunID
}

// Abort aborts the session's turn, as an operator would.
func (c *Client) Abort(t testing.TB, session string) {
	t.Helper()
	testenv.Must(t, c.Call("sessions.abort", object{"key": session}, nil))
}

// Wait returns once the session has no turn running, however the turn ended. It
// asks, since no event means that on every release.
func (c *Client) Wait(t testing.TB, session string) {
	t.Helper()
	for began := time.Now(); time.Since(began) < testenv.Patience; time.Sleep(time.Second) {
		if slices.Contains(c.sessionsSince(t, began), sessionRow{Key: session, HasActiveRun: false}) {
			return
		}
	}
	t.Fatalf("the turn in %s has not ended after %s", session, testenv.Patience)
}

type sessionRow struct {
	Key          string
	HasActiveRun bool
}

// sessionsSince returns a recent session list that was asked for after a time. Turns that
// wait side by side share it, since a list costs the gateway much.
func (c *Client) sessionsSince(t testing.TB, after time.Time) []sessionRow {
	t.Helper()
	c.listing.Lock()
	defer c.listing.Unlock()
	if c.listedAt.Before(after) || time.Now().After(c.restUntil) && time.Since(c.listedAt) > time.Second {
		time.Sleep(time.Until(c.restUntil))
		var list struct{ Sessions []sessionRow }
		askedAt := time.Now()
		testenv.Must(t, c.Call("sessions.list", object{"limit": 200}, &list))
		c.listed, c.listedAt = list.Sessions, askedAt
		// A gateway that is asked without a break gets no work done.
		c.restUntil = time.Now().Add(min(4*time.Since(askedAt), 10*time.Second))
	}
	return c.listed
}

// Turn sends a message, waits for the turn's end, and returns the reply, which is
// empty if there was none.
func (c *Client) Turn(t testing.TB, session, message string) string {
	t.Helper()
	run := c.Send(t, session, message)
	c.Wait(t, session)
	return c.Reply(run)
}

// Reply returns the last text that the assistant has streamed in a run.
func (c *Client) Reply(run string) string {
	for _, frame := range slices.Backward(c.Events()) {
		var event struct {
			Payload struct {
				RunID, Stream string
				Data          struct{ Text string }
			}
		}
		if json.Unmarshal(frame.JSON, &event) == nil && event.Payload.RunID == run && event.Payload.Stream == "assistant" {
			return event.Payload.Data.Text
		}
	}
	return ""
}
