package api

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report/operator"
)

// longPollTimeout is how long a request waits for a change. It is short, so that the
// page soon notices an unresponsive hub.
const longPollTimeout = 4 * time.Second

// pollResponse wraps one of the page's views.
type pollResponse struct {
	Revision string `json:"revision"`
	// Now lets the page work out ages without trusting the browser's clock.
	Now  time.Time       `json:"now"`
	Role string          `json:"role"`
	View json.RawMessage `json:"view"`
}

// longPoll responds with the view that build makes. If the client already has that revision,
// it first waits for a change. Get changed before the call, so that no change is missed.
func (a *API) longPoll(w http.ResponseWriter, r *http.Request, changed <-chan struct{}, build func() (any, error)) error {
	response, err := snapshot(build)
	if err == nil && response.Revision == r.URL.Query().Get("after") {
		select {
		case <-changed:
		case <-time.After(longPollTimeout):
		case <-a.Closing:
		case <-r.Context().Done():
			return r.Context().Err()
		}
		response, err = snapshot(build)
	}
	if err != nil {
		return err
	}
	response.Role = a.role(r)
	return operator.WriteJSON(w, http.StatusOK, response)
}

func snapshot(build func() (any, error)) (pollResponse, error) {
	view, err := build()
	if err != nil {
		return pollResponse{}, err
	}
	encoded, err := json.Marshal(view)
	digest := sha256.Sum256(encoded)
	return pollResponse{Revision: hex.EncodeToString(digest[:8]), Now: time.Now().UTC(), View: encoded}, err
}
