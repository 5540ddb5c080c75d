package elasticclaw

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// answer is the status and the JSON body for a request about one guest.
type answer func(*http.Request, report.Document) (status int, body any)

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
		"POST " + guest + "/retry":       a.retryTurn,
	} {
		mux.HandleFunc(pattern, a.options.Auth(a.serve(answer)))
	}
}

func (a *Adapter) serve(answer answer) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		id := request.PathValue("id")
		var status int
		var body any
		switch doc, known := a.guests.Guest(id); {
		// A claw that this user may not see looks like one that does not exist.
		case !known || !a.options.Claws.Allow(request, id, false):
			status, body = refusal(http.StatusNotFound, "no guest of that claw has reported")
		case request.Method == http.MethodPost && !a.options.Claws.Allow(request, id, true):
			status, body = refusal(http.StatusForbidden, "you may not prompt this claw")
		default:
			status, body = answer(request, doc)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // Nobody is left to tell.
	}
}

func refusal(status int, message string) (int, any) {
	return status, map[string]string{"error": message}
}

func (a *Adapter) failure(request *http.Request, err error) (int, any) {
	a.options.Logger.Error("cannot answer a request about a guest", "route", request.Pattern, "error", err)
	return refusal(http.StatusInternalServerError, "the hub cannot answer now; its log says why")
}

func (a *Adapter) listIncarnations(request *http.Request, doc report.Document) (int, any) {
	outcomes, err := a.outcomes(request.Context(), doc.ID)
	if err != nil {
		return a.failure(request, err)
	}
	return http.StatusOK, map[string]any{"incarnations": outcomes}
}

func (a *Adapter) retryTurn(request *http.Request, doc report.Document) (int, any) {
	ctx := request.Context()
	doc = retry.AwaitDecision(ctx, a.guests, doc.ID)
	claw, err := a.options.Claws.Claw(ctx, doc.ID)
	if err != nil {
		return a.failure(request, err)
	}
	if obstacle := cmp.Or(retry.Obstacle(doc), claw.obstacle()); obstacle != "" {
		return refusal(http.StatusConflict, obstacle)
	}
	failure := retry.FailedTurn(doc)
	command, err := a.promptOnce(ctx, doc.ID, retry.Key(doc, failure), continuation(retry.Prompt, unstored(failure, claw)))
	switch {
	case errors.Is(err, retry.ErrRetried):
		return refusal(http.StatusConflict, err.Error())
	case err != nil:
		return a.failure(request, err)
	case command.State != receiver.CommandDone:
		return refusal(http.StatusServiceUnavailable, command.Message)
	default:
		return http.StatusAccepted, command
	}
}
