// Package api serves the operator's routes under /v1/.
package api

import (
	"log/slog"
	"maps"
	"net/http"
	"strconv"

	"github.com/clawguest/clawguest/hub/clawapi"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/report/room"
)

// API serves a receiver's guests and commands to callers with a token.
type API struct {
	Guests *receiver.Receiver
	// Token is the operator's. ViewerToken, if not empty, only reads.
	Token, ViewerToken string
	Enrolment          Enrolment
	// Metrics serves /metrics.
	Metrics http.Handler
	// ElasticClaw, if not nil, takes retries instead of the guest, and Retries records them.
	ElasticClaw *clawapi.Client
	Retries     *retry.Retrier
	Log         *slog.Logger
	// Closing is closed at shutdown, which ends the long polls.
	Closing <-chan struct{}
}

// Mount adds the routes to mux.
func (a *API) Mount(mux *http.ServeMux) {
	common := &operator.API{Guests: a.Guests, Log: a.Log, AfterForget: a.forgetRetries}
	lists := map[string]operator.Handler{
		"GET /v1/guests":                   a.listGuests,
		"GET /v1/guests/{id}/reports":      a.listReports,
		"GET /v1/guests/{id}/incarnations": a.listIncarnations,
		"GET /v1/guests/{id}/view":         a.viewGuest,
		"GET /v1/failures":                 common.ListFailures,
		"GET /v1/fleet":                    a.viewFleet,
	}
	ofOneGuest := map[string]operator.Handler{
		"GET /v1/guests/{id}/commands":  a.listCommands,
		"POST /v1/guests/{id}/commands": a.issueCommand,
		"POST /v1/guests/{id}/ended":    a.endRun,
	}
	maps.Copy(ofOneGuest, common.GuestRoutes("/v1/guests/{id}"))
	// The metrics are small, and are needed most when the hub has no room.
	routes, answers := map[string]operator.Handler{"GET /metrics": a.serveMetrics}, room.New(answerRoom, roomWait)
	for size, handlers := range map[int]map[string]operator.Handler{listRoom: lists, guestRoom: ofOneGuest} {
		for pattern, handle := range handlers {
			routes[pattern] = withRoom(answers, size, handle)
		}
	}
	for pattern, handle := range routes {
		mux.Handle(pattern, common.Serve(func(w http.ResponseWriter, r *http.Request) error {
			// This tells the page that an answer is not a proxy's.
			w.Header().Set("Clawguest-Hub", "1")
			if err := a.authorize(r); err != nil {
				return err
			}
			return handle(w, r)
		}))
	}
}

// The roles that a token gives.
const (
	roleOperator = "operator"
	roleViewer   = "viewer"
)

// role returns the caller's, or "" if it has none.
func (a *API) role(r *http.Request) string {
	switch {
	case operator.HasToken(r, a.Token):
		return roleOperator
	case operator.HasToken(r, a.ViewerToken):
		return roleViewer
	default:
		return ""
	}
}

// authorize checks the token and the request's origin. The token is read only
// from a header, which another site cannot make a browser send.
func (a *API) authorize(r *http.Request) error {
	switch role := a.role(r); {
	case role == "":
		return operator.Errorf(http.StatusUnauthorized, "send the operator token, or the viewer token, as Authorization: Bearer")
	case role == roleViewer && !operator.OnlyReads(r):
		return operator.Errorf(http.StatusForbidden, "the viewer token only reads; use the operator token")
	}
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return operator.Errorf(http.StatusForbidden, "cross-origin request refused; a proxy must forward the Host header")
	}
	return nil
}

// guest describes the guest that the path names.
func (a *API) guest(r *http.Request) (receiver.Detail, error) {
	return a.Guests.Inspect(r.Context(), r.PathValue("id"))
}

func (a *API) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	a.Metrics.ServeHTTP(w, r)
	return nil
}

// parseLabels reads the parameters label=KEY=VALUE.
func parseLabels(r *http.Request) (map[string]string, error) {
	pairs := r.URL.Query()["label"]
	labels, err := report.ParseLabels(pairs)
	switch {
	case err != nil:
		return nil, operator.Errorf(http.StatusBadRequest, "%.300s", err)
	case len(labels) < len(pairs):
		return nil, operator.Errorf(http.StatusBadRequest, "a guest has one value for a label, so give each key once")
	default:
		return labels, nil
	}
}

const (
	// maxLimit is the largest page size, in guests or reports.
	maxLimit = 1000
	// maxListBytes ends a list in one of the page's views early.
	maxListBytes = 2 << 20
)

func parseLimit(r *http.Request) (int, error) {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return maxLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, operator.Errorf(http.StatusBadRequest, "limit must be a positive integer, not %.40q", text)
	}
	return min(limit, maxLimit), nil
}
