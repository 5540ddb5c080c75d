package elasticclaw

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/receiver"
)

//go:embed static
var panelFiles embed.FS

// panelView is what the web component shows. Its cause and remedy are in the chat's words.
type panelView struct {
	Status report.Status `json:"status"`
	Cause  string        `json:"cause"`
	Remedy string        `json:"remedy"`
	// Earlier is why an earlier sandbox was lost.
	Earlier      string                       `json:"earlier"`
	FellBackAt   time.Time                    `json:"fell_back_at,omitzero"`
	Turn         *report.Turn                 `json:"turn"`
	Checks       []report.Check               `json:"checks"`
	Capabilities map[string]report.Capability `json:"capabilities"`
	Retry        panelRetry                   `json:"retry"`
}

// panelRetry says whether Retry may be pressed, and otherwise why not.
type panelRetry struct {
	Enabled bool   `json:"enabled"`
	Reason  string `json:"reason"`
}

// getPanel also answers for a claw whose guest has never reported, if its bootstrap has failed.
func (a *Adapter) getPanel(w http.ResponseWriter, r *http.Request) error {
	ctx, id := r.Context(), r.PathValue("id")
	if !a.maySee(r, id) {
		return receiver.ErrUnknownGuest
	}
	claw, err := a.options.Claws.Claw(ctx, id)
	if err != nil {
		return err
	}
	doc, err := a.agentStatus(ctx, id)
	unreported := errors.Is(err, receiver.ErrUnknownGuest)
	if unreported && claw.failed() {
		doc, err = new(report.Fold).Document(id, report.Presence{}), nil
	}
	if err != nil {
		return err
	}
	view, err := a.describe(ctx, id, claw, doc)
	if err != nil {
		return err
	}
	if unreported && view.Status == report.StatusStopped {
		return receiver.ErrUnknownGuest
	}
	_, view.Retry.Reason, err = a.retryKey(ctx, id, claw, doc)
	if err != nil {
		return err
	}
	switch {
	case claw.failed():
		view.Retry.Reason = "the sandbox is gone"
	case view.Retry.Reason == "" && !a.options.Claws.Allow(r, id, true):
		view.Retry.Reason = mayNotAct
	}
	view.Retry.Enabled = view.Retry.Reason == ""
	return operator.WriteJSON(w, http.StatusOK, view)
}

func (a *Adapter) describe(ctx context.Context, id string, claw Claw, doc report.Document) (panelView, error) {
	view := panelView{Status: doc.Status, Turn: doc.Turn, Checks: []report.Check{}, Capabilities: doc.Capabilities}
	for _, check := range doc.Checks {
		check.Remedy = "" // It speaks of flags and commands, and the reader has no shell.
		view.Checks = append(view.Checks, check)
	}
	done, progressErr := loadProgress(ctx, a.options.DB, id)
	setup, setupErr := loadEnding(ctx, a.options.DB, id, setupEnding)
	if err := cmp.Or(progressErr, setupErr); err != nil {
		return view, err
	}
	view.FellBackAt = done.FellBackAt
	failure := doc.Failure
	switch {
	case claw.failed() && setup != nil:
		info, _ := setup.failure.Class.Info()
		view.Status, view.Cause, view.Remedy = info.Status, setup.failure.Message, setup.failure.Remedy+" "+triggerAgain
	case claw.failed() && bootstrapFailure(claw) != "":
		view.Status, view.Cause, view.Remedy = report.StatusBootstrapFailed, bootstrapFailure(claw), checkHubLog
		if preventsStart(failure) && done.FirstSandbox == doc.Incarnation {
			view.Cause, view.Remedy = publicCause(failure), adviceOn(failure)
		}
	case claw.starting():
		// The hub makes attempts of its own, and the last report may be of an earlier sandbox.
		view.Status = report.StatusStarting
	case doc.Status == report.StatusOffline && claw.Connected:
		view.Cause, view.Remedy = "the sandbox's monitor has gone silent, and the bridge is still connected", "The hub starts it again within five minutes."
	case doc.Status == report.StatusOffline:
		view.Cause = strings.TrimPrefix(lostLine(failure), prefix)
		view.Remedy = "Check the sandbox at its provider. If it stays away, a workflow run with attempts left gets a new one."
	case failure != nil:
		view.Cause, view.Remedy = publicCause(failure), strings.Replace(adviceOn(failure), tryAgain, "Press Retry.", 1)
	case claw.failed():
		view.Status, view.Cause, view.Remedy = report.StatusStopped, cmp.Or(done.FirstCause, "the hub has given up this sandbox"), checkHubLog
	case claw.working() && !claw.Connected:
		view.Status, view.Cause, view.Remedy = report.StatusOffline, "the bridge to the hub is not connected", "Wait, since it reconnects by itself."
	}
	if done.FirstSandbox != doc.Incarnation || !strings.Contains(view.Cause, done.FirstCause) {
		view.Earlier = done.FirstCause
	}
	return view, nil
}
