package record

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/outcome"
)

// The states of a command. Package receiver says what each means.
const (
	Pending    = "pending"
	Delivered  = "delivered"
	Done       = "done"
	Failed     = "failed"
	Expired    = "expired"
	Unanswered = "unanswered"
)

// MaxCommands is how many of a guest's commands are kept.
const MaxCommands = 32

// Command is an action that an operator asked of one run of a guest.
type Command struct {
	ID       string        `json:"id"`
	Action   report.Action `json:"action"`
	State    string        `json:"state"`
	Message  string        `json:"message,omitempty"`
	IssuedAt time.Time     `json:"issued_at"`
	Accepted bool          `json:"accepted,omitempty"`
	Run      string        `json:"run,omitempty"`

	DeliverBy time.Time `json:"deliver_by"`
	AnswerBy  time.Time `json:"answer_by"`
	// Incarnation is the sandbox that it was handed to, and Before is that sandbox's state at the time.
	Incarnation string           `json:"incarnation,omitempty"`
	Before      outcome.Baseline `json:"before,omitzero"`
	// ProvenAt is when an agent that has been restarted will have lasted for [outcome.Trial].
	ProvenAt time.Time `json:"proven_at,omitzero"`
	// After names the guest's last failure as of the outcome, as Before does. It is nil until then.
	After *string `json:"after,omitempty"`
	// RunIsOver means that a later run has begun, whose reports say nothing about this command.
	RunIsOver bool `json:"run_is_over,omitempty"`
}

// AsOf returns the command with its deadlines applied, which need no write to take effect.
// runner is the guest's present one.
func (c Command) AsOf(now time.Time, runner string) Command {
	isOver := c.RunIsOver || c.Run != runner && runner != ""
	switch {
	case c.State == Pending && (isOver || !now.Before(c.DeliverBy)):
		c.State = Expired
	case c.State == Delivered && (isOver || !now.Before(c.AnswerBy)):
		c.State = Unanswered
	}
	return c
}

// IsOutdated reports whether a status shows a failure that came after the command's outcome.
func (c Command) IsOutdated(doc report.Document) bool {
	if c.After == nil || doc.Failure != nil && FailureKey(*doc.Failure) == *c.After {
		return false
	}
	return outcome.BaselineOf(doc).Failure != *c.After
}

// IsOpen reports whether the command has no outcome yet.
func (c Command) IsOpen() bool { return c.State == Pending || c.State == Delivered }

// Deadline is when time alone will next matter to an open command.
func (c Command) Deadline(now time.Time) time.Time {
	switch {
	case c.State == Pending:
		return c.DeliverBy
	case c.ProvenAt.After(now):
		return Earlier(c.ProvenAt, c.AnswerBy)
	default:
		return c.AnswerBy
	}
}

// AwaitsProof reports whether a runner's next heartbeat may decide the command, by showing that a restarted agent has lasted.
// It does not need ProvenAt to be set, since a replica of an earlier release drops that field when it writes.
func (c Command) AwaitsProof(runner string, now time.Time) bool {
	return c.Run == runner && c.IsOpen() && c.Accepted && !c.RunIsOver && !now.Before(c.ProvenAt)
}

// AwaitsHandOver reports whether a runner's receipts should carry the command.
func (c Command) AwaitsHandOver(runner string, now time.Time) bool {
	return c.Run == runner && c.IsOpen() && !c.Accepted && !c.RunIsOver && now.Before(c.DeliverBy)
}
