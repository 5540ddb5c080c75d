package elasticclaw

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/report/wire"
)

const mayNotAct = "you may not act on this claw"

// retryAgainAfter is how long a retry may leave its failure as it was before another is allowed.
const retryAgainAfter = time.Minute

func (a *Adapter) route(mux *http.ServeMux) {
	api := &operator.API{Guests: a.guests, Log: a.options.Logger, Visible: a.maySee, AfterForget: a.forgetEndings}
	const guest = Route + "/{id}"
	routes := map[string]operator.Handler{
		"GET " + guest + "/checks":       a.servePart("checks", func(doc report.Document) any { return doc.Checks }),
		"GET " + guest + "/warnings":     a.servePart("warnings", func(doc report.Document) any { return doc.Warnings }),
		"GET " + guest + "/capabilities": a.servePart("capabilities", func(doc report.Document) any { return doc.Capabilities }),
		"GET " + guest + "/incarnations": a.listIncarnations,
		"GET " + guest + "/triage":       a.getTriage,
		"POST " + guest + "/retry":       a.retryTurn,
	}
	maps.Copy(routes, api.GuestRoutes(guest))
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, a.options.Auth(api.Serve(a.authorize(handle))))
	}
	mux.HandleFunc("GET "+guest+"/panel", a.options.Auth(api.Serve(a.getPanel)))
	// A script tag carries no token, and these files hold no data.
	mux.HandleFunc("GET "+Route+"/v1/ui/{name}", func(w http.ResponseWriter, r *http.Request) {
		operator.ServeFile(w, r, panelFiles, r.PathValue("name"))
	})
	mux.HandleFunc("GET "+Route+"/v1/failures", a.options.Auth(api.Serve(api.ListFailures)))
	mux.HandleFunc("GET "+Route+"/v1/metrics", api.Serve(a.metricsHandler()))
	mux.Handle("POST "+Route+wire.Path, a.guests)
}

// maySee reports whether the user may see a guest. A run beside a claw's agent belongs to that claw.
func (a *Adapter) maySee(r *http.Request, id string) bool {
	return a.options.Claws.Allow(r, wire.SandboxID(id), false)
}

// authorize lets a request through if the user may see, or act on, the guest that its path names.
func (a *Adapter) authorize(handle operator.Handler) operator.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id := r.PathValue("id")
		if _, err := a.guests.Status(r.Context(), id); err != nil {
			return err
		}
		if !a.maySee(r, id) {
			// A claw that this user may not see looks like one that does not exist.
			return receiver.ErrUnknownGuest
		}
		if !operator.OnlyReads(r) && !a.options.Claws.Allow(r, wire.SandboxID(id), true) {
			return operator.Errorf(http.StatusForbidden, mayNotAct)
		}
		return handle(w, r)
	}
}

func (a *Adapter) metricsHandler() operator.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.guests.Metrics())
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) error {
		if !operator.HasToken(r, a.options.MetricsToken) {
			return operator.Errorf(http.StatusUnauthorized, "send the adapter's Options.MetricsToken as Authorization: Bearer")
		}
		metrics.ServeHTTP(w, r)
		return nil
	}
}

// servePart serves one field of the status, under its name.
func (a *Adapter) servePart(name string, pick func(report.Document) any) operator.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		doc, err := a.guests.Status(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		return operator.WriteJSON(w, http.StatusOK, map[string]any{name: pick(doc)})
	}
}

func (a *Adapter) getTriage(w http.ResponseWriter, r *http.Request) error {
	detail, err := a.guests.Inspect(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusOK, detail.Triage)
}

func (a *Adapter) listIncarnations(w http.ResponseWriter, r *http.Request) error {
	outcomes, err := a.outcomes(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusOK, map[string]any{"incarnations": outcomes})
}

func (a *Adapter) retryTurn(w http.ResponseWriter, r *http.Request) error {
	ctx, named := r.Context(), r.PathValue("id")
	id := wire.SandboxID(named)
	doc, err := a.agentStatus(ctx, id)
	if err != nil {
		return err
	}
	if named != id && named != doc.ID {
		return operator.Errorf(http.StatusConflict, "this run is not the claw's agent, so the hub cannot prompt it")
	}
	doc, err = retry.AwaitDecision(ctx, a.guests, doc.ID)
	if err != nil {
		return err
	}
	claw, err := a.options.Claws.Claw(ctx, id)
	if err != nil {
		return err
	}
	key, obstacle, err := a.retryKey(ctx, id, claw, doc)
	if err != nil {
		return err
	}
	if obstacle != "" {
		return operator.Errorf(http.StatusConflict, "%s", obstacle)
	}
	request := ""
	if mayBeUnstored(retry.FailedTurn(doc)) {
		request = lastRequest(claw)
	}
	command, err := a.promptOnce(ctx, id, key, continuation(retry.Prompt, request, claw.Task))
	a.options.Logger.Info("command requested", "claw", id, "action", report.ActionRetry, "from", r.RemoteAddr, "state", command.State)
	if err != nil {
		return err
	}
	if command.State != receiver.CommandDone {
		return operator.Errorf(http.StatusServiceUnavailable, "%s", command.Message)
	}
	return operator.WriteJSON(w, http.StatusAccepted, command)
}

// retryKey names an operator's retry, so that two who press at once send one. It gives the obstacle instead if there is one.
func (a *Adapter) retryKey(ctx context.Context, id string, claw Claw, doc report.Document) (key, obstacle string, err error) {
	if obstacle := cmp.Or(retry.Obstacle(doc), claw.obstacle()); obstacle != "" {
		return "", obstacle, nil
	}
	key = retry.Key(doc, retry.FailedTurn(doc))
	retried, err := a.retries.Retried(ctx, id, key)
	if err != nil || !retried {
		return key, "", err
	}
	sent, err := a.retries.Commands(ctx, id)
	if err != nil || len(sent) == 0 {
		return key, "", err
	}
	if time.Since(sent[0].IssuedAt) < retryAgainAfter {
		return "", retry.ErrRetried.Error(), nil
	}
	return key + " after " + sent[0].ID, "", nil
}
