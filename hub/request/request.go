// Package request reads what clawguest-hub's API and the ElasticClaw adapter are both asked,
// so that their routes agree. Its errors are [receiver.ErrInvalid].
package request

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report/receiver"
)

// HasToken reports whether a request has that token as Authorization: Bearer. None has an empty one.
func HasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

// JSON reads a small body into input. example shows the caller a good one.
func JSON(r *http.Request, input any, example string) error {
	body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4<<10))
	body.DisallowUnknownFields()
	if err := body.Decode(input); err != nil {
		return fmt.Errorf("%w: cannot read the body: %w; send one such as %s", receiver.ErrInvalid, err, example)
	}
	return nil
}

// FailureKey reads the body of an acknowledgement, which may be empty.
func FailureKey(r *http.Request) (string, error) {
	var input struct {
		FailureKey string `json:"failure_key"`
	}
	if err := JSON(r, &input, `{"failure_key": "…"}, or none`); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return input.FailureKey, nil
}

// Since reads the parameter of that name. The default is a day ago.
func Since(r *http.Request) (time.Time, error) {
	text := r.URL.Query().Get("since")
	if text == "" {
		return time.Now().Add(-24 * time.Hour), nil
	}
	// The plus of a time zone becomes a space, unless it was escaped.
	since, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return since, fmt.Errorf("%w: since must be a time such as 2026-12-25T10:00:00Z, not %q", receiver.ErrInvalid, text)
	}
	return since, nil
}

// SendPostMortem answers with a sealed post-mortem, as a file that no browser will try to show.
func SendPostMortem(w http.ResponseWriter, id string, file []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": id + "-postmortem.age"}))
	_, _ = w.Write(file) // A write fails only if the client has gone.
}
