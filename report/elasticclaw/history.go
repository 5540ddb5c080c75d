package elasticclaw

import (
	"net/http"

	"github.com/clawguest/clawguest/hub/request"
	"github.com/clawguest/clawguest/report"
)

// listFailures counts only the claws that the user may see.
func (a *Adapter) listFailures(r *http.Request) (int, any) {
	since, err := request.Since(r)
	if err != nil {
		return a.failure(r, err)
	}
	history, err := a.guests.Failures(r.Context(), since, func(id string) bool { return a.options.Claws.Allow(r, id, false) })
	if err != nil {
		return a.failure(r, err)
	}
	return http.StatusOK, history
}

func (a *Adapter) getPostMortem(r *http.Request, doc report.Document) (int, any) {
	switch file, err := a.guests.PostMortem(r.Context(), doc.ID, r.URL.Query().Get("incarnation")); {
	case err != nil:
		return a.failure(r, err)
	case file == nil:
		return refusal(http.StatusNotFound, "that sandbox has sent no sealed post-mortem")
	default:
		return http.StatusOK, ageFile(file)
	}
}

func (a *Adapter) getTriage(r *http.Request, doc report.Document) (int, any) {
	detail, err := a.guests.Inspect(r.Context(), doc.ID)
	if err != nil {
		return a.failure(r, err)
	}
	return http.StatusOK, detail.Triage
}

func (a *Adapter) acknowledge(r *http.Request, doc report.Document) (int, any) {
	key, err := request.FailureKey(r)
	if err == nil {
		err = a.guests.Acknowledge(r.Context(), doc.ID, key)
	}
	if err != nil {
		return a.failure(r, err)
	}
	a.options.Logger.Info("acknowledged", "claw", doc.ID, "from", r.RemoteAddr)
	return http.StatusOK, map[string]bool{"acknowledged": true}
}

func (a *Adapter) forgetGuest(r *http.Request, doc report.Document) (int, any) {
	if err := a.forget(r.Context(), doc.ID); err != nil {
		return a.failure(r, err)
	}
	a.options.Logger.Info("forgotten", "claw", doc.ID, "from", r.RemoteAddr)
	return http.StatusOK, map[string]bool{"forgotten": true}
}
