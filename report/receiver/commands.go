package receiver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// CommandState is how far a command has got.
type CommandState string

// The states of a command.
const (
	// CommandPending has not been handed to the guest yet.
	CommandPending CommandState = record.Pending
	// CommandDelivered has been handed over, and has no outcome yet.
	CommandDelivered CommandState = record.Delivered
	// CommandDone has had its effect: the agent is ready again, or has stopped, or has been asked to continue.
	CommandDone CommandState = record.Done
	// CommandFailed was refused by the guest, or did not have its effect.
	CommandFailed CommandState = record.Failed
	// CommandExpired was not handed over in time. It never ran and never will.
	CommandExpired CommandState = record.Expired
	// CommandUnanswered was handed over, and may have run. A late outcome still counts.
	CommandUnanswered CommandState = record.Unanswered
)

// Command is an action that an operator asked of a guest.
type Command struct {
	ID     string        `json:"id"`
	Action report.Action `json:"action"`
	State  CommandState  `json:"state"`
	// Message says how far it has got, mostly in the guest's own words.
	Message  string    `json:"message,omitempty"`
	IssuedAt time.Time `json:"issued_at"`
	// Accepted means that the guest has begun to carry it out.
	Accepted bool `json:"accepted,omitempty"`
	// Run names the one `clawguest run` process that may be given the command. That process
	// ignores an id that it has seen, so the command can be repeated and still run once.
	Run string `json:"run,omitempty"`
	// Outdated means that a failure has been raised since its outcome, so Message no longer tells how the guest stands.
	Outdated bool `json:"outdated,omitempty"`
}

// Request asks for a command. Only Action is required.
type Request struct {
	Action report.Action `json:"action"`
	// ID names the command. If the guest has had one of that name, the request is a repeat, and gets that one.
	ID string `json:"id"`
	// Incarnation and Run are those that the caller means. If either has been replaced, the error is [ErrChanged].
	Incarnation string `json:"incarnation"`
	Run         string `json:"run"`
}

// Check returns [ErrInvalid] for a request that no guest could be given.
func (q Request) Check() error {
	if q.Action != report.ActionRetry && q.Action != report.ActionRestart && q.Action != report.ActionStop {
		return fmt.Errorf("%w: the action must be retry, restart or stop, not %q", ErrInvalid, q.Action)
	}
	if err := wire.CheckName(q.ID); err != nil && q.ID != "" {
		return fmt.Errorf("%w: the command's id %w", ErrInvalid, err)
	}
	return nil
}

// Ask asks a guest to retry, restart or stop, and returns once the request is on disk. While
// the same action is still under way it returns that command, so a double click does no harm.
func (r *Receiver) Ask(ctx context.Context, id string, request Request) (Command, error) {
	if err := cmp.Or(request.Check(), ctx.Err()); err != nil {
		return Command{}, err
	}
	if err := r.peers.CatchUp(ctx); err != nil {
		return Command{}, err
	}
	command, err := r.editor.Ask(ctx, id, ingest.Request(request))
	if err != nil {
		return Command{}, err
	}
	return newCommand(command), nil
}

func newCommand(c record.Command) Command {
	return Command{ID: c.ID, Action: c.Action, State: CommandState(c.State), Message: c.Message, IssuedAt: c.IssuedAt, Accepted: c.Accepted, Run: c.Run}
}

// commandsOf lists a guest's latest commands, the newest first.
func commandsOf(v live.View) []Command {
	// A command that is being handed over at its deadline must not show as expired meanwhile.
	now, doc := cmp.Or(v.EditedAt, v.Now), v.Status()
	list := make([]Command, 0, len(v.Commands))
	for _, c := range slices.Backward(v.Commands) {
		command := newCommand(c.AsOf(now, v.Runner))
		command.Outdated = c.IsOutdated(doc)
		list = append(list, command)
	}
	return list
}

// Acknowledge takes a guest's present failures out of those that need attention. A new one puts
// it back. If key is not empty it must be the guest's [Triage].FailureKey, or the error is [ErrChanged].
func (r *Receiver) Acknowledge(ctx context.Context, id, key string) error {
	return r.editor.Acknowledge(ctx, id, key)
}

// Forget removes all that is stored of a guest. If it still runs, or returns later, it
// fills its record again from its journal.
func (r *Receiver) Forget(ctx context.Context, id string) error { return r.editor.Forget(ctx, id, "") }

// ForgetIfUnchanged is [Receiver.Forget] for a caller who has looked at the guest first. If key
// is no longer its [Triage].StateKey, nothing is removed, and the error is [ErrChanged].
func (r *Receiver) ForgetIfUnchanged(ctx context.Context, id, key string) error {
	if key == "" {
		return fmt.Errorf("%w: the state key is empty; give the one that came with the guest", ErrInvalid)
	}
	return r.editor.Forget(ctx, id, key)
}
