package api

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"time"
)

// longestHold is short, so that the page soon notices a hub that has gone silent.
const longestHold = 4 * time.Second

// liveAnswer wraps one of the page's views.
type liveAnswer struct {
	Revision string `json:"revision"`
	// Now lets the page work out ages without trusting the browser's clock.
	Now  time.Time       `json:"now"`
	View json.RawMessage `json:"view"`
}

// serveLive answers with the view that build makes. If the caller has that revision
// already, it first waits for news. changed must have been taken before the call.
func (a *API) serveLive(w http.ResponseWriter, r *http.Request, changed <-chan struct{}, build func() (any, error)) error {
	answer, err := snapshot(build)
	if err == nil && answer.Revision == r.URL.Query().Get("after") {
		select {
		case <-changed:
		case <-time.After(longestHold):
		case <-a.Closing:
		case <-r.Context().Done():
			return r.Context().Err()
		}
		answer, err = snapshot(build)
	}
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, answer)
}

func snapshot(build func() (any, error)) (liveAnswer, error) {
	view, err := build()
	if err != nil {
		return liveAnswer{}, err
	}
	encoded, err := json.Marshal(view)
	digest := sha256.Sum256(encoded)
	return liveAnswer{Revision: hex.EncodeToString(digest[:8]), Now: time.Now().UTC(), View: encoded}, err
}
