package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

var actions = []report.Action{report.ActionRetry, report.ActionRestart, report.ActionStop}

// actionState says whether an action is available, and if not, why.
type actionState struct {
	Enabled bool   `json:"enabled"`
	Reason  string `json:"reason,omitempty"`
	// Via names who carries the action out, if not the guest.
	Via string `json:"via,omitempty"`
}

func (a *API) actionStates(ctx context.Context, detail receiver.Detail) (map[report.Action]actionState, error) {
	states := map[report.Action]actionState{}
	for _, action := range actions {
		reason, err := a.disabledReason(ctx, detail, action)
		if err != nil {
			return nil, err
		}
		state := actionState{Enabled: reason == "", Reason: reason}
		if a.goesThroughElasticClaw(detail.Guest.ID, action) {
			state.Via = "ElasticClaw"
		}
		states[action] = state
	}
	return states, nil
}

func (a *API) goesThroughElasticClaw(id string, action report.Action) bool {
	return action == report.ActionRetry && a.ElasticClaw != nil && retry.IsFirstRun(id)
}

func (a *API) forgetRetries(ctx context.Context, id string) error {
	if a.Retries == nil {
		return nil
	}
	return a.Retries.Forget(ctx, id)
}

// disabledReason says why an action is unavailable, or returns "". A retry through
// ElasticClaw also needs a connected guest, since a disconnected one may be in a turn.
func (a *API) disabledReason(ctx context.Context, detail receiver.Detail, action report.Action) (string, error) {
	doc := detail.Guest
	// A stop may cut a restart short, and nothing is of use after a stop.
	blocking := slices.IndexFunc(detail.Commands, func(c receiver.Command) bool {
		isUnderWay := c.State == receiver.CommandPending || c.State == receiver.CommandDelivered
		return isUnderWay && (c.Action == action || c.Action == report.ActionStop)
	})
	switch {
	case detail.CannotHear != "":
		return detail.CannotHear, nil
	case blocking >= 0:
		return "a " + string(detail.Commands[blocking].Action) + " is already in progress", nil
	case doc.Terminal && action != report.ActionStop:
		// A stop still ends the sidecars that linger.
		return "the agent has ended for good", nil
	case action == report.ActionRestart:
		return restartObstacle(doc), nil
	case action == report.ActionStop:
		return "", nil
	case retry.Obstacle(doc) != "", !a.goesThroughElasticClaw(doc.ID, action):
		return retry.Obstacle(doc), nil
	}
	retried, err := a.Retries.Retried(ctx, doc.ID, retry.Key(doc, retry.FailedTurn(doc)))
	if retried {
		return retry.ErrRetried.Error(), nil
	}
	return "", err
}

// restartObstacle says why the guest would refuse a restart, or returns "".
func restartObstacle(doc report.Document) string {
	switch {
	case doc.Run == nil || len(doc.Processes) == 0 || doc.Processes[0].Name != report.Agent:
		return "no agent has been started yet"
	case doc.Run.NoRestart:
		return "a new agent would get the same prompt again, or lose its reader's sessions"
	case doc.Run.AgentKind == report.AgentKindStream && doc.Turn != nil:
		return "the agent's reader is waiting for a turn to end"
	default:
		return ""
	}
}

// guestWithRetries is [API.guest] with the retries through ElasticClaw among the commands.
func (a *API) guestWithRetries(r *http.Request) (receiver.Detail, error) {
	detail, err := a.guest(r)
	if err != nil || a.ElasticClaw == nil {
		return detail, err
	}
	retries, err := a.Retries.Commands(r.Context(), detail.Guest.ID)
	for _, c := range retries {
		if !c.IssuedAt.Before(detail.RunStarted) {
			c.Run = detail.Run
		}
		if last := detail.Guest.LastFailure; last != nil && c.State != receiver.CommandDelivered && c.State != receiver.CommandPending {
			c.Outdated = last.At.After(c.IssuedAt)
		}
		detail.Commands = append(detail.Commands, c)
	}
	slices.SortStableFunc(detail.Commands, func(a, b receiver.Command) int { return b.IssuedAt.Compare(a.IssuedAt) })
	return detail, err
}

func (a *API) listCommands(w http.ResponseWriter, r *http.Request) error {
	detail, err := a.guestWithRetries(r)
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusOK, map[string]any{"commands": detail.Commands})
}

func (a *API) issueCommand(w http.ResponseWriter, r *http.Request) error {
	var input receiver.Request
	if err := operator.ReadJSON(r, &input, `{"action": "retry"}`); err != nil {
		return err
	}
	if err := input.Check(); err != nil {
		return err
	}
	var command receiver.Command
	var err error
	if a.goesThroughElasticClaw(r.PathValue("id"), input.Action) {
		command, err = a.retryThroughElasticClaw(r, input)
	} else {
		command, err = a.Guests.Ask(r.Context(), r.PathValue("id"), input)
	}
	outcome := []any{"id", command.ID, "state", command.State}
	if err != nil {
		outcome = []any{"refused", err}
	}
	a.Log.Info("command requested", append([]any{"guest", r.PathValue("id"), "action", input.Action, "from", r.RemoteAddr}, outcome...)...)
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusAccepted, command)
}

// retryThroughElasticClaw checks what a guest would check for itself, since ElasticClaw accepts any prompt.
func (a *API) retryThroughElasticClaw(r *http.Request, input receiver.Request) (receiver.Command, error) {
	ctx, id := r.Context(), r.PathValue("id")
	if _, err := retry.AwaitDecision(ctx, a.Guests, id); err != nil {
		return receiver.Command{}, err
	}
	detail, err := a.guestWithRetries(r)
	if err != nil {
		return receiver.Command{}, err
	}
	if i := slices.IndexFunc(detail.Commands, func(c receiver.Command) bool { return c.ID == input.ID }); i >= 0 {
		return detail.Commands[i], nil
	}
	doc := detail.Guest
	reason, err := a.disabledReason(ctx, detail, input.Action)
	if cmp.Or(input.Incarnation, doc.Incarnation) != doc.Incarnation || cmp.Or(input.Run, detail.Run) != detail.Run {
		reason = "the guest's sandbox or run has been replaced; check its status before sending a command"
	}
	if err != nil || reason != "" {
		return receiver.Command{}, cmp.Or(err, operator.Errorf(http.StatusConflict, "%s", reason))
	}
	return a.Retries.Retry(ctx, id, retry.Key(doc, retry.FailedTurn(doc)), input.ID, func(ctx context.Context) (receiver.CommandState, string) {
		return a.ElasticClaw.Prompt(ctx, id)
	})
}
