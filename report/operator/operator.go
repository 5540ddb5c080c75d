// Package operator has the operator's HTTP routes that clawguest-hub and the ElasticClaw adapter both
// serve, and the way in which both answer. Each of the two adds its own authorization and routes.
//
// It is exported for clawguest-hub, and is not Go API.
package operator

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

// API serves a receiver's guests. It checks no permission.
type API struct {
	Guests *receiver.Receiver
	Log    *slog.Logger
	// Visible, if not nil, chooses the guests that count in the fleet's failures for the caller.
	Visible func(r *http.Request, id string) bool
	// AfterForget deletes what the server itself has stored of a guest.
	AfterForget func(ctx context.Context, id string) error
}

// Handler either writes its response or returns an error.
type Handler func(http.ResponseWriter, *http.Request) error

// statusError is an error with the HTTP status to send.
type statusError struct {
	status  int
	message string
}

func (e statusError) Error() string { return e.message }

// Errorf makes an error that is sent to the caller with that HTTP status.
func Errorf(status int, format string, args ...any) error {
	return statusError{status, fmt.Sprintf(format, args...)}
}

// Serve calls handle, and writes its error as JSON.
func (a *API) Serve(handle Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := handle(w, r)
		if err == nil || r.Context().Err() != nil {
			return
		}
		response := a.explain(r, err)
		if response.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = WriteJSON(w, response.status, map[string]string{"error": shorten(response.message)}) // Strings always encode.
	}
}

// maxErrorBytes bounds an error's message, which may quote a caller's text of any length.
const maxErrorBytes = 400

// shorten cuts the middle out of a long message, since its end says what to do.
func shorten(message string) string {
	if len(message) <= maxErrorBytes {
		return message
	}
	const kept = maxErrorBytes / 2
	return strings.ToValidUTF8(message[:kept]+"…"+message[len(message)-kept:], "")
}

// explain chooses the answer to an error. Any that is not the caller's comes from the database.
func (a *API) explain(r *http.Request, err error) statusError {
	var response statusError
	switch {
	case errors.As(err, &response):
		return response
	case errors.Is(err, receiver.ErrUnknownGuest):
		return statusError{http.StatusNotFound, fmt.Sprintf("no guest with id %q has reported", r.PathValue("id"))}
	case errors.Is(err, receiver.ErrInvalid):
		return statusError{http.StatusBadRequest, err.Error()}
	case errors.Is(err, receiver.ErrCannotHear), errors.Is(err, receiver.ErrChanged), errors.Is(err, retry.ErrRetried):
		return statusError{http.StatusConflict, err.Error()}
	default:
		a.Log.Error("cannot serve an API request", "route", r.Pattern, "error", err)
		return statusError{http.StatusServiceUnavailable, "the hub cannot use its database now; its log says why"}
	}
}

// WriteJSON answers with value. It fails, and writes nothing, only if value cannot be encoded.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // A write fails only if the client has gone.
	return nil
}

// ReadJSON reads a small body into input. example shows the caller a good one.
func ReadJSON(r *http.Request, input any, example string) error {
	body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4<<10))
	body.DisallowUnknownFields()
	if err := body.Decode(input); err != nil {
		return fmt.Errorf("%w: cannot read the body: %w; send one such as %s", receiver.ErrInvalid, err, example)
	}
	return nil
}

// HasToken reports whether a request has that token as Authorization: Bearer. An empty token matches no request.
func HasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

// OnlyReads reports whether a request changes nothing.
func OnlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}
