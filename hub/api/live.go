package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/receiver"
)

// longPollTimeout is how long a request waits for a change. It is short, so that the
// page soon notices an unresponsive hub.
const longPollTimeout = 4 * time.Second

// healthInterval is how often a request that waits looks at the hub's health.
const healthInterval = 250 * time.Millisecond

// pollResponse wraps one of the page's views.
type pollResponse struct {
	Revision string `json:"revision"`
	// Now lets the page work out ages without trusting the browser's clock.
	Now  time.Time `json:"now"`
	Role string    `json:"role"`
	// Problem says what the hub cannot do now, and is empty while it is healthy.
	Problem string          `json:"problem,omitempty"`
	View    json.RawMessage `json:"view"`
}

// longPoll responds with the view that build makes. If the client already has that revision,
// it first waits for a change. Get changed before the call, so that no change is missed.
func (a *API) longPoll(w http.ResponseWriter, r *http.Request, changed <-chan struct{}, build func() (any, error)) error {
	response, err := a.snapshot(build)
	if err == nil && response.Revision == r.URL.Query().Get("after") {
		response.View = nil
		if err := withoutRoom(r.Context(), func() { a.awaitChange(r.Context(), changed, response.Problem) }); err != nil {
			return err
		}
		response, err = a.snapshot(build)
	}
	if err != nil {
		return err
	}
	response.Role = a.role(r)
	return operator.WriteJSON(w, http.StatusOK, response)
}

// awaitChange also returns when the hub's problem is no longer the one given.
func (a *API) awaitChange(ctx context.Context, changed <-chan struct{}, problem string) {
	timeout, check := time.After(longPollTimeout), time.Tick(healthInterval)
	for {
		select {
		case <-check:
			if a.problem() == problem {
				continue
			}
		case <-changed:
		case <-timeout:
		case <-a.Closing:
		case <-ctx.Done():
		}
		return
	}
}

func (a *API) snapshot(build func() (any, error)) (pollResponse, error) {
	view, err := build()
	if err != nil {
		return pollResponse{}, err
	}
	encoded, err := json.Marshal(view)
	problem, digest := a.problem(), sha256.New()
	digest.Write(encoded)
	digest.Write([]byte(problem))
	return pollResponse{Revision: hex.EncodeToString(digest.Sum(nil)[:8]), Now: time.Now().UTC(), Problem: problem, View: encoded}, err
}

// problem words the hub's health for the page. The cause is in the log.
func (a *API) problem() string {
	switch err := a.Guests.Health(); {
	case err == nil:
		return ""
	case errors.Is(err, receiver.ErrCannotStore):
		return "the hub cannot store reports"
	default:
		return "the hub cannot queue the webhook's events"
	}
}
