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

// offer is the state of a button.
type offer struct {
	Enabled bool   `json:"enabled"`
	Reason  string `json:"reason,omitempty"`
	// Via names who carries the action out, if not the guest.
	Via string `json:"via,omitempty"`
}

func (a *API) offers(ctx context.Context, doc report.Document, commands []receiver.Command) (map[report.Action]offer, error) {
	offers := map[report.Action]offer{}
	for _, action := range actions {
		reason, err := a.obstacle(ctx, doc, action, commands)
		if err != nil {
			return nil, err
		}
		state := offer{Enabled: reason == "", Reason: reason}
		if a.goesThroughElasticClaw(action) {
			state.Via = "ElasticClaw"
		}
		offers[action] = state
	}
	return offers, nil
}

func (a *API) goesThroughElasticClaw(action report.Action) bool {
	return action == report.ActionRetry && a.ElasticClaw != nil
}

// obstacle says why an action is of no use now, and is empty if it is of use. A
// retry through ElasticClaw needs the guest's ear too: a silent guest may be in a turn.
func (a *API) obstacle(ctx context.Context, doc report.Document, action report.Action, commands []receiver.Command) (string, error) {
	hears, why := a.Guests.CanHear(doc.ID)
	underWay := slices.ContainsFunc(commands, func(c receiver.Command) bool {
		return c.Action == action && (c.State == receiver.CommandPending || c.State == receiver.CommandDelivered)
	})
	switch {
	case !hears:
		return why, nil
	case doc.Terminal:
		return "the agent has ended for good", nil
	case underWay:
		return "a " + string(action) + " is under way", nil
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

// commands lists a guest's commands by either route, the newest first.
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
	var ask struct {
		Action report.Action `json:"action"`
		// Incarnation, if given, is the sandbox that the caller has in mind.
		Incarnation string `json:"incarnation"`
	}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4<<10))
	body.DisallowUnknownFields()
	if err := body.Decode(&ask); err != nil {
		return refuse(http.StatusBadRequest, `cannot read the body: %v; send one such as {"action": "retry"}`, err)
	}
	if !slices.Contains(actions, ask.Action) {
		return refuse(http.StatusBadRequest, "the action must be retry, restart or stop, and is %q", ask.Action)
	}
	doc, err := a.guest(r)
	if err != nil {
		return err
	}
	if ask.Incarnation != "" && ask.Incarnation != doc.Incarnation {
		return refuse(http.StatusConflict, "the guest's sandbox has been replaced; look at the new one first")
	}
	command, err := a.issue(r.Context(), doc, ask.Action)
	if errors.Is(err, receiver.ErrCannotHear) || errors.Is(err, retry.ErrRetried) {
		return refuse(http.StatusConflict, "%v", err)
	}
	if err != nil {
		return err
	}
	a.Log.Info("command", "guest", doc.ID, "action", command.Action, "state", command.State, "from", r.RemoteAddr)
	return writeJSON(w, http.StatusAccepted, command)
}

// issue leaves it to a guest to refuse a command that is of no use, since the guest
// knows best. ElasticClaw would refuse nothing, so for it the hub decides.
func (a *API) issue(ctx context.Context, doc report.Document, action report.Action) (receiver.Command, error) {
	if !a.goesThroughElasticClaw(action) {
		return a.Guests.Issue(ctx, doc.ID, action)
	}
	doc = retry.AwaitDecision(ctx, a.Guests, doc.ID)
	reason, err := a.obstacle(ctx, doc, action, nil)
	if err != nil {
		return receiver.Command{}, err
	}
	if reason != "" {
		return receiver.Command{}, refuse(http.StatusConflict, "%s", reason)
	}
	return a.Retries.Retry(ctx, doc.ID, retry.Key(doc, retry.FailedTurn(doc)), func(ctx context.Context) (receiver.CommandState, string) {
		return a.ElasticClaw.Prompt(ctx, doc.ID)
	})
}
