package api

import (
	"net/http"

	"github.com/clawguest/clawguest/hub/request"
)

func (a *API) listFailures(w http.ResponseWriter, r *http.Request) error {
	since, err := request.Since(r)
	if err != nil {
		return err
	}
	history, err := a.Guests.Failures(r.Context(), since, nil)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, history)
}

func (a *API) getPostMortem(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	file, err := a.Guests.PostMortem(r.Context(), id, r.URL.Query().Get("incarnation"))
	if err != nil {
		return err
	}
	if file == nil {
		return clientErrorf(http.StatusNotFound, "%q has sent no sealed post-mortem from that sandbox; it sends them when it runs with --seal-to", id)
	}
	request.SendPostMortem(w, id, file)
	return nil
}

func (a *API) acknowledge(w http.ResponseWriter, r *http.Request) error {
	key, err := request.FailureKey(r)
	if err == nil {
		err = a.Guests.Acknowledge(r.Context(), r.PathValue("id"), key)
	}
	if err != nil {
		return err
	}
	a.Log.Info("acknowledged", "guest", r.PathValue("id"), "from", r.RemoteAddr)
	return writeJSON(w, http.StatusOK, map[string]bool{"acknowledged": true})
}

func (a *API) forget(w http.ResponseWriter, r *http.Request) error {
	err := a.Guests.Forget(r.Context(), r.PathValue("id"))
	if err == nil && a.Retries != nil {
		err = a.Retries.Forget(r.Context(), r.PathValue("id"))
	}
	if err != nil {
		return err
	}
	a.Log.Info("forgotten", "guest", r.PathValue("id"), "from", r.RemoteAddr)
	return writeJSON(w, http.StatusOK, map[string]bool{"forgotten": true})
}
