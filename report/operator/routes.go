package operator

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// GuestRoutes returns the routes about one guest, by their patterns. path must end with the wildcard {id}.
func (a *API) GuestRoutes(path string) map[string]Handler {
	return map[string]Handler{
		"GET " + path:                   a.getStatus,
		"GET " + path + "/postmortem":   a.getPostMortem,
		"POST " + path + "/acknowledge": a.acknowledge,
		"DELETE " + path:                a.forget,
	}
}

func (a *API) getStatus(w http.ResponseWriter, r *http.Request) error {
	detail, err := a.Guests.Inspect(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, detail.Guest)
}

// getPostMortem answers with a file that no browser will try to show.
func (a *API) getPostMortem(w http.ResponseWriter, r *http.Request) error {
	id, query := r.PathValue("id"), r.URL.Query()
	sealed, err := a.Guests.SealedPostMortem(r.Context(), id, query.Get("incarnation"))
	switch {
	case err != nil:
		return err
	case sealed.File == nil:
		return Errorf(http.StatusNotFound, "%q has sent no sealed post-mortem from that sandbox; it sends them when it runs with --seal-to", id)
	case query.Has("seq") && query.Get("seq") != strconv.FormatUint(sealed.Seq, 10):
		return Errorf(http.StatusConflict, "the hub keeps only a sandbox's latest post-mortem, which is now that of report %d", sealed.Seq)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": sealed.Name}))
	_, _ = w.Write(sealed.File) // A write fails only if the client has gone.
	return nil
}

func (a *API) acknowledge(w http.ResponseWriter, r *http.Request) error {
	var input struct {
		FailureKey string `json:"failure_key"`
	}
	if err := ReadJSON(r, &input, `{"failure_key": "…"}, or none`); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	id := r.PathValue("id")
	if err := a.Guests.Acknowledge(r.Context(), id, input.FailureKey); err != nil {
		return err
	}
	a.Log.Info("acknowledged", "guest", id, "from", r.RemoteAddr)
	return WriteJSON(w, http.StatusOK, map[string]bool{"acknowledged": true})
}

func (a *API) forget(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	var err error
	if query := r.URL.Query(); query.Has("state_key") {
		err = a.Guests.ForgetIfUnchanged(r.Context(), id, query.Get("state_key"))
	} else {
		err = a.Guests.Forget(r.Context(), id)
	}
	if err != nil {
		return err
	}
	if err := a.AfterForget(r.Context(), id); err != nil {
		return err
	}
	a.Log.Info("forgotten", "guest", id, "from", r.RemoteAddr)
	return WriteJSON(w, http.StatusOK, map[string]bool{"forgotten": true})
}

// ListFailures serves the fleet's failures since the time in the parameter since, or else since a day ago.
func (a *API) ListFailures(w http.ResponseWriter, r *http.Request) error {
	since := time.Now().Add(-24 * time.Hour)
	if text := r.URL.Query().Get("since"); text != "" {
		var err error
		// The plus of a time zone has become a space, unless it was escaped.
		since, err = time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
		if err != nil {
			return Errorf(http.StatusBadRequest, "since must be a time such as 2026-12-25T10:00:00Z, not %q", text)
		}
	}
	var visible func(id string) bool
	if a.Visible != nil {
		visible = func(id string) bool { return a.Visible(r, id) }
	}
	history, err := a.Guests.Failures(r.Context(), since, visible)
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, history)
}
