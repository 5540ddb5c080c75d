// Package api serves the operator's routes under /v1/.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/internal/hub/clawapi"
	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// API serves a receiver's guests and commands to callers with the operator token.
type API struct {
	Guests *receiver.Receiver
	Token  string
	// ElasticClaw, if not nil, takes retries instead of the guest, and Retries records them.
	ElasticClaw *clawapi.Client
	Retries     *retry.Retrier
	Log         *slog.Logger
	// Closing is closed at shutdown, which ends the long polls.
	Closing <-chan struct{}

	index fleetIndex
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
		"GET /v1/fleet":                    a.viewFleet,
	} {
		mux.Handle(pattern, a.protect(handle))
	}
}

// A handler either writes its response or returns an error.
type handler func(http.ResponseWriter, *http.Request) error

// clientError is an error with the HTTP status to send. Any other error is a 500.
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
		err := a.authorize(r)
		if err == nil {
			err = handle(w, r)
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		response, ok := errors.AsType[clientError](err)
		if !ok {
			a.Log.Error("cannot serve an API request", "route", r.Pattern, "error", err)
			response = clientError{http.StatusInternalServerError, err.Error()}
		}
		if response.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = writeJSON(w, response.status, map[string]string{"error": response.message}) // Strings always encode.
	}
}

// authorize checks the operator token and the request's origin. The token is read only
// from a header, which another site cannot make a browser send.
func (a *API) authorize(r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return clientErrorf(http.StatusUnauthorized, "send the operator token as Authorization: Bearer")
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

// guest returns the status of the guest that the path names.
func (a *API) guest(r *http.Request) (report.Document, error) {
	doc, ok := a.Guests.Guest(r.PathValue("id"))
	if !ok {
		return doc, clientErrorf(http.StatusNotFound, "no guest with id %q has reported", r.PathValue("id"))
	}
	return doc, nil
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
