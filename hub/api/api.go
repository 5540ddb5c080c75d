// Package api serves the operator's routes under /v1/.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/clawguest/clawguest/hub/clawapi"
	"github.com/clawguest/clawguest/hub/request"
	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/report/receiver"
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
	for pattern, handle := range map[string]handler{
		"GET /v1/guests":                   a.listGuests,
		"GET /v1/guests/{id}":              a.getGuest,
		"GET /v1/guests/{id}/reports":      a.listReports,
		"GET /v1/guests/{id}/incarnations": a.listIncarnations,
		"GET /v1/guests/{id}/commands":     a.listCommands,
		"POST /v1/guests/{id}/commands":    a.issueCommand,
		"GET /v1/guests/{id}/view":         a.viewGuest,
		"GET /v1/guests/{id}/postmortem":   a.getPostMortem,
		"POST /v1/guests/{id}/acknowledge": a.acknowledge,
		"DELETE /v1/guests/{id}":           a.forget,
		"GET /v1/failures":                 a.listFailures,
		"GET /metrics":                     a.serveMetrics,
		"GET /v1/fleet":                    a.viewFleet,
	} {
		mux.Handle(pattern, a.protect(handle))
	}
}

// A handler either writes its response or returns an error.
type handler func(http.ResponseWriter, *http.Request) error

// clientError is an error with the HTTP status to send.
type clientError struct {
	status  int
	message string
}

func (r clientError) Error() string { return r.message }

func clientErrorf(status int, format string, args ...any) error {
	return clientError{status, fmt.Sprintf(format, args...)}
}

// protect wraps a handler with authorization, and writes its error as JSON.
func (a *API) protect(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// This tells the page that an answer is not a proxy's.
		w.Header().Set("Clawguest-Hub", "1")
		err := a.authorize(r)
		if err == nil {
			err = handle(w, r)
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		response := a.explain(r, err)
		if response.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = writeJSON(w, response.status, map[string]string{"error": response.message}) // Strings always encode.
	}
}

// explain chooses the answer to an error. Any that is not the caller's comes of the database.
func (a *API) explain(r *http.Request, err error) clientError {
	if response, ok := errors.AsType[clientError](err); ok {
		return response
	}
	switch {
	case errors.Is(err, receiver.ErrUnknownGuest):
		return clientError{http.StatusNotFound, fmt.Sprintf("no guest with id %q has reported", r.PathValue("id"))}
	case errors.Is(err, receiver.ErrInvalid):
		return clientError{http.StatusBadRequest, err.Error()}
	case errors.Is(err, receiver.ErrCannotHear), errors.Is(err, receiver.ErrChanged), errors.Is(err, retry.ErrRetried):
		return clientError{http.StatusConflict, err.Error()}
	default:
		a.Log.Error("cannot serve an API request", "route", r.Pattern, "error", err)
		return clientError{http.StatusServiceUnavailable, "the hub cannot use its database now; its log says why"}
	}
}

// The roles that a token gives.
const (
	operator = "operator"
	viewer   = "viewer"
)

// role returns the caller's, or "" if it has none.
func (a *API) role(r *http.Request) string {
	switch {
	case request.HasToken(r, a.Token):
		return operator
	case request.HasToken(r, a.ViewerToken):
		return viewer
	default:
		return ""
	}
}

// authorize checks the token and the request's origin. The token is read only
// from a header, which another site cannot make a browser send.
func (a *API) authorize(r *http.Request) error {
	switch role := a.role(r); {
	case role == "":
		return clientErrorf(http.StatusUnauthorized, "send the operator token, or the viewer token, as Authorization: Bearer")
	case role == viewer && r.Method != http.MethodGet && r.Method != http.MethodHead:
		return clientErrorf(http.StatusForbidden, "the viewer token only reads; use the operator token")
	}
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return clientErrorf(http.StatusForbidden, "cross-origin request refused; a proxy must forward the Host header")
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // A write fails only if the client has gone.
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

// maxLimit is the largest page size, in guests or reports.
const maxLimit = 1000

func parseLimit(r *http.Request) (int, error) {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return maxLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, clientErrorf(http.StatusBadRequest, "limit must be a positive integer, not %q", text)
	}
	return min(limit, maxLimit), nil
}
