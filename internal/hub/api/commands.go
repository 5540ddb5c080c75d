package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

var actions = []report.Action{report.ActionRetry, report.ActionRestart, report.ActionStop}

// actionState says whether an action is available, and if not, why.
type actionState struct {
	Enabled bool   `json:"enabled"`
	Reason  string `json:"reason,omitempty"`
	// Via names who carries the action out, if not the guest.
	Via string `json:"via,omitempty"`
}

func (a *API) actionStates(ctx context.Context, doc report.Document, commands []receiver.Command) (map[report.Action]actionState, error) {
	states := map[report.Action]actionState{}
	for _, action := range actions {
		reason, err := a.disabledReason(ctx, doc, action, commands)
		if err != nil {
			return nil, err
		}
		state := actionState{Enabled: reason == "", Reason: reason}
		if a.goesThroughElasticClaw(action) {
			state.Via = "ElasticClaw"
		}
		states[action] = state
	}
	return states, nil
}

func (a *API) goesThroughElasticClaw(action report.Action) bool {
	return action == report.ActionRetry && a.ElasticClaw != nil
}

// disabledReason says why an action is unavailable, or returns "". A retry through
// ElasticClaw also needs a connected guest, since a disconnected one may be in a turn.
func (a *API) disabledReason(ctx context.Context, doc report.Document, action report.Action, commands []receiver.Command) (string, error) {
	connected, why := a.Guests.CanHear(doc.ID)
	inProgress := slices.ContainsFunc(commands, func(c receiver.Command) bool {
		return c.Action == action && (c.State == receiver.CommandPending || c.State == receiver.CommandDelivered)
	})
	switch {
	case !connected:
		return why, nil
	case doc.Terminal:
		return "the agent has ended for good", nil
	case inProgress:
		return "a " + string(action) + " is already in progress", nil
	case action != report.ActionRetry:
		return "", nil
	case retry.Obstacle(doc) != "", a.ElasticClaw == nil:
		return retry.Obstacle(doc), nil
	}
	retried, err := a.Retries.Retried(ctx, doc.ID, retry.Key(doc, retry.FailedTurn(doc)))
	if retried {
		return retry.ErrRetried.Error(), nil
	}
	return "", err
}

// commands lists a guest's commands and its retries through ElasticClaw, newest first.
func (a *API) commands(ctx context.Context, id string) ([]receiver.Command, error) {
	commands := a.Guests.Commands(id)
	if a.ElasticClaw == nil {
		return commands, nil
	}
	retries, err := a.Retries.Commands(ctx, id)
	commands = append(commands, retries...)
	slices.SortStableFunc(commands, func(a, b receiver.Command) int { return b.IssuedAt.Compare(a.IssuedAt) })
	return commands, err
}

func (a *API) listCommands(w http.ResponseWriter, r *http.Request) error {
	doc, err := a.guest(r)
	if err != nil {
		return err
	}
	commands, err := a.commands(r.Context(), doc.ID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"commands": commands})
}

func (a *API) issueCommand(w http.ResponseWriter, r *http.Request) error {
	var input struct {
		Action report.Action `json:"action"`
		// Incarnation, if given, must be the guest's current one.
		Incarnation string `json:"incarnation"`
	}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4<<10))
	body.DisallowUnknownFields()
	if err := body.Decode(&input); err != nil {
		return clientErrorf(http.StatusBadRequest, `cannot read the body: %v; send one such as {"action": "retry"}`, err)
	}
	if !slices.Contains(actions, input.Action) {
		return clientErrorf(http.StatusBadRequest, "the action must be retry, restart or stop, not %q", input.Action)
	}
	doc, err := a.guest(r)
	if err != nil {
		return err
	}
	if input.Incarnation != "" && input.Incarnation != doc.Incarnation {
		return clientErrorf(http.StatusConflict, "the guest's sandbox has been replaced; check its status before sending a command")
	}
	command, err := a.issue(r.Context(), doc, input.Action)
	if errors.Is(err, receiver.ErrCannotHear) || errors.Is(err, retry.ErrRetried) {
		return clientErrorf(http.StatusConflict, "%v", err)
	}
	if err != nil {
		return err
	}
	a.Log.Info("command", "guest", doc.ID, "action", command.Action, "state", command.State, "from", r.RemoteAddr)
	return writeJSON(w, http.StatusAccepted, command)
}

// issue sends a command to the guest, or a retry through ElasticClaw. A guest validates its
// own commands. ElasticClaw accepts any prompt, so the hub validates those retries.
func (a *API) issue(ctx context.Context, doc report.Document, action report.Action) (receiver.Command, error) {
	if !a.goesThroughElasticClaw(action) {
		return a.Guests.Issue(ctx, doc.ID, action)
	}
	doc = retry.AwaitDecision(ctx, a.Guests, doc.ID)
	reason, err := a.disabledReason(ctx, doc, action, nil)
	if err != nil {
		return receiver.Command{}, err
	}
	if reason != "" {
		return receiver.Command{}, clientErrorf(http.StatusConflict, "%s", reason)
	}
	return a.Retries.Retry(ctx, doc.ID, retry.Key(doc, retry.FailedTurn(doc)), func(ctx context.Context) (receiver.CommandState, string) {
		return a.ElasticClaw.Prompt(ctx, doc.ID)
	})
}
