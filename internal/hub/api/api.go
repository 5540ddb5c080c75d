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

// API reads and commands a receiver's guests for whoever holds the operator token.
type API struct {
	Guests *receiver.Receiver
	Token  string
	// ElasticClaw, if not nil, takes retries instead of the guest, and Retries records them.
	ElasticClaw *clawapi.Client
	Retries     *retry.Retrier
	Log         *slog.Logger
	// Closing ends the requests that are waiting for news.
	Closing <-chan struct{}

	index fleetIndex
}

// Mount adds the routes to mux.
func (a *API) Mount(mux *http.ServeMux) {
	for pattern, handle := range map[string]route{
		"GET /v1/guests":                   a.listGuests,
		"GET /v1/guests/{id}":              a.getGuest,
		"GET /v1/guests/{id}/reports":      a.listReports,
		"GET /v1/guests/{id}/incarnations": a.listIncarnations,
		"GET /v1/guests/{id}/commands":     a.listCommands,
		"POST /v1/guests/{id}/commands":    a.issueCommand,
		"GET /v1/guests/{id}/view":         a.viewGuest,
		"GET /v1/fleet":                    a.viewFleet,
	} {
		mux.Handle(pattern, a.guard(handle))
	}
}

// A route either writes its answer or returns an error.
type route func(http.ResponseWriter, *http.Request) error

// refusal is an error that is the caller's to put right.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func (a *API) guard(handle route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := a.admit(r)
		if err == nil {
			err = handle(w, r)
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		answer, ok := errors.AsType[refusal](err)
		if !ok {
			a.Log.Error("cannot answer the operator", "route", r.Pattern, "error", err)
			answer = refusal{http.StatusInternalServerError, err.Error()}
		}
		if answer.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = writeJSON(w, answer.status, map[string]string{"error": answer.message}) // Strings always encode.
	}
}

// admit takes the token from a header alone, which no other site can make a browser
// send. The check of the origin is a second line.
func (a *API) admit(r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return refuse(http.StatusUnauthorized, "send the operator token as Authorization: Bearer")
	}
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return refuse(http.StatusForbidden, "commands are not taken from another site; a proxy must pass the Host header on")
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
	_, _ = w.Write(append(body, '\n')) // Nobody is left to tell.
	return nil
}

// guest gives the status of the guest that the path names.
func (a *API) guest(r *http.Request) (report.Document, error) {
	doc, ok := a.Guests.Guest(r.PathValue("id"))
	if !ok {
		return doc, refuse(http.StatusNotFound, "no guest called %q has reported", r.PathValue("id"))
	}
	return doc, nil
}

// maxLimit is the most guests or reports that one page holds.
const maxLimit = 1000

func limitOf(r *http.Request) (int, error) {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return maxLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, refuse(http.StatusBadRequest, "limit must be a whole number from 1, and is %q", text)
	}
	return min(limit, maxLimit), nil
}
