package record

import (
	"time"

	"github.com/clawguest/clawguest/report"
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
	Incarnation string   `json:"incarnation,omitempty"`
	Before      Baseline `json:"before,omitzero"`
	// RunIsOver means that a later run has begun, whose reports say nothing about this command.
	RunIsOver bool `json:"run_is_over,omitempty"`
}

// Baseline is the part of a status that shows whether a command has had its effect.
type Baseline struct {
	Restarts int  `json:"restarts,omitempty"`
	Terminal bool `json:"terminal,omitempty"`
	// Failure is the [FailureKey] of the last failure.
	Failure string `json:"failure,omitempty"`
}

// BaselineOf returns a status's baseline.
func BaselineOf(doc report.Document) Baseline {
	b := Baseline{Terminal: doc.Terminal}
	if len(doc.Processes) > 0 && doc.Processes[0].Name == report.Agent {
		b.Restarts = doc.Processes[0].Restarts
	}
	if doc.LastFailure != nil {
		b.Failure = FailureKey(*doc.LastFailure)
	}
	return b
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

// IsOpen reports whether the command has no outcome yet.
func (c Command) IsOpen() bool { return c.State == Pending || c.State == Delivered }

// Deadline is when an open command will lapse.
func (c Command) Deadline() time.Time {
	if c.State == Pending {
		return c.DeliverBy
	}
	return c.AnswerBy
}

// AwaitsHandOver reports whether a runner's receipts should carry the command.
func (c Command) AwaitsHandOver(runner string, now time.Time) bool {
	return c.Run == runner && c.IsOpen() && !c.Accepted && !c.RunIsOver && now.Before(c.DeliverBy)
}
