package elasticclaw

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/clawguest/clawguest/hub/request"
	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// answer is the status and the body for a request about one guest. A body is sent as JSON, unless it is an ageFile.
type answer func(*http.Request, report.Document) (status int, body any)

type ageFile []byte

func (a *Adapter) route(mux *http.ServeMux) {
	mux.Handle("POST "+Route+wire.Path, a.guests)
	part := func(name string, pick func(report.Document) any) answer {
		return func(_ *http.Request, doc report.Document) (int, any) {
			return http.StatusOK, map[string]any{name: pick(doc)}
		}
	}
	const guest = Route + "/{id}"
	for pattern, answer := range map[string]answer{
		"GET " + guest:                   func(_ *http.Request, doc report.Document) (int, any) { return http.StatusOK, doc },
		"GET " + guest + "/checks":       part("checks", func(doc report.Document) any { return doc.Checks }),
		"GET " + guest + "/warnings":     part("warnings", func(doc report.Document) any { return doc.Warnings }),
		"GET " + guest + "/capabilities": part("capabilities", func(doc report.Document) any { return doc.Capabilities }),
		"GET " + guest + "/incarnations": a.listIncarnations,
		"GET " + guest + "/postmortem":   a.getPostMortem,
		"POST " + guest + "/retry":       a.retryTurn,
		"POST " + guest + "/acknowledge": a.acknowledge,
		"GET " + guest + "/triage":       a.getTriage,
		"DELETE " + guest:                a.forgetGuest,
	} {
		mux.HandleFunc(pattern, a.options.Auth(a.serve(answer)))
	}
	mux.HandleFunc("GET "+Route+"/v1/failures", a.options.Auth(func(w http.ResponseWriter, r *http.Request) {
		status, body := a.listFailures(r)
		respond(w, r, status, body)
	}))
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.guests.Metrics())
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	mux.HandleFunc("GET "+Route+"/v1/metrics", func(w http.ResponseWriter, r *http.Request) {
		if request.HasToken(r, a.options.MetricsToken) {
			metrics.ServeHTTP(w, r)
			return
		}
		status, body := refusal(http.StatusUnauthorized, "send the adapter's Options.MetricsToken as Authorization: Bearer")
		respond(w, r, status, body)
	})
}

func (a *Adapter) serve(answer answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		var status int
		var body any
		switch doc, known := a.guests.Guest(id); {
		// A claw that this user may not see looks like one that does not exist.
		case !known || !a.options.Claws.Allow(r, id, false):
			status, body = refusal(http.StatusNotFound, "no guest of that claw has reported")
		case r.Method != http.MethodGet && r.Method != http.MethodHead && !a.options.Claws.Allow(r, id, true):
			status, body = refusal(http.StatusForbidden, "you may not act on this claw")
		default:
			status, body = answer(r, doc)
		}
		respond(w, r, status, body)
	}
}

func respond(w http.ResponseWriter, r *http.Request, status int, body any) {
	w.Header().Set("Cache-Control", "no-store")
	if file, ok := body.(ageFile); ok {
		request.SendPostMortem(w, r.PathValue("id"), file)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Nobody is left to tell.
}

func refusal(status int, message string) (int, any) {
	return status, map[string]string{"error": message}
}

func (a *Adapter) failure(r *http.Request, err error) (int, any) {
	switch {
	case errors.Is(err, receiver.ErrInvalid):
		return refusal(http.StatusBadRequest, err.Error())
	case errors.Is(err, receiver.ErrChanged):
		return refusal(http.StatusConflict, err.Error())
	}
	a.options.Logger.Error("cannot answer a request about a guest", "route", r.Pattern, "error", err)
	return refusal(http.StatusInternalServerError, "the hub cannot answer now; its log says why")
}

func (a *Adapter) listIncarnations(r *http.Request, doc report.Document) (int, any) {
	outcomes, err := a.outcomes(r.Context(), doc.ID)
	if err != nil {
		return a.failure(r, err)
	}
	return http.StatusOK, map[string]any{"incarnations": outcomes}
}

func (a *Adapter) retryTurn(r *http.Request, doc report.Document) (int, any) {
	ctx := r.Context()
	doc = retry.AwaitDecision(ctx, a.guests, doc.ID)
	claw, err := a.options.Claws.Claw(ctx, doc.ID)
	if err != nil {
		return a.failure(r, err)
	}
	if obstacle := cmp.Or(retry.Obstacle(doc), claw.obstacle()); obstacle != "" {
		return refusal(http.StatusConflict, obstacle)
	}
	failure := retry.FailedTurn(doc)
	command, err := a.promptOnce(ctx, doc.ID, retry.Key(doc, failure), continuation(retry.Prompt, unstored(failure, claw)))
	a.options.Logger.Info("command requested", "claw", doc.ID, "action", report.ActionRetry, "from", r.RemoteAddr, "state", command.State)
	switch {
	case errors.Is(err, retry.ErrRetried):
		return refusal(http.StatusConflict, err.Error())
	case err != nil:
		return a.failure(r, err)
	case command.State != receiver.CommandDone:
		return refusal(http.StatusServiceUnavailable, command.Message)
	default:
		return http.StatusAccepted, command
	}
}
