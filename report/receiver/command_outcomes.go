package receiver

import (
	"cmp"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// A guest answers a restart or a stop as soon as it has begun. This file follows
// the reports after that, until they show what came of it.

// baseline is how a run stood when it was given a command.
type baseline struct {
	Restarts int  `json:"restarts,omitempty"`
	Terminal bool `json:"terminal,omitempty"`
	// Failure is the key of its last failure.
	Failure string `json:"failure,omitempty"`
}

func baselineOf(doc report.Document) baseline {
	b := baseline{Terminal: doc.Terminal}
	if len(doc.Processes) > 0 && doc.Processes[0].Name == report.Agent {
		b.Restarts = doc.Processes[0].Restarts
	}
	if doc.LastFailure != nil {
		b.Failure = failureKey(*doc.LastFailure)
	}
	return b
}

// isStillRetrying reports whether c is a retry that has started a turn for the present failure. The guest would refuse a second.
func (c command) isStillRetrying(doc report.Document, now time.Time) bool {
	isRecent := now.Before(c.DeliverBy) || doc.Turn != nil
	return c.Action == report.ActionRetry && c.State == CommandDone && isRecent && c.Before.Failure == baselineOf(doc).Failure
}

// handOver puts the runner's commands in the receipt. They are marked on disk before
// it leaves, so that "expired" always means that a command never ran.
func (p *plan) handOver() {
	for i := range p.next.Commands {
		c := &p.next.Commands[i]
		if !c.awaitsHandOver(p.delivery.Runner, p.now) {
			continue
		}
		if c.State == CommandPending {
			c.State, c.Incarnation, c.Before = CommandDelivered, p.sender.Name, baselineOf(p.status())
		}
		p.receipt.Commands = append(p.receipt.Commands, &wire.Command{Id: c.ID, Action: string(c.Action)})
	}
}

// recordOutcome notes a guest's answer, if r is the first to a command that it was given.
func (p *plan) recordOutcome(r report.Report) {
	if r.Kind != report.KindCommand || r.Command == nil {
		return
	}
	for i := range p.next.Commands {
		c := &p.next.Commands[i]
		switch {
		case c.ID != r.Command.ID || c.State != CommandDelivered || c.Accepted:
		case !r.Command.Done:
			p.finish(c, CommandFailed, r.Command.Message)
		case c.Action == report.ActionRetry:
			c.Accepted = true
			p.finish(c, CommandDone, r.Command.Message)
		default:
			c.Accepted, c.Message, c.Incarnation = true, r.Command.Message, p.sender.Name
			p.judge(c)
		}
	}
}

// followCommands looks at the open commands of the sender's run, after r has been folded in.
func (p *plan) followCommands(r report.Report) {
	for i := range p.next.Commands {
		c := &p.next.Commands[i]
		isOwnRun := c.Run == p.delivery.Runner
		switch {
		case !c.open() || !isOwnRun && cmp.Or(c.Incarnation, p.before.holder().Name) != p.sender.Name:
		case r.Kind == report.KindRunStarted && !isOwnRun:
			c.RunIsOver = true
		case c.Accepted:
			p.judge(c)
		}
	}
}

// judge finishes an accepted restart or stop, if the status shows what came of it.
func (p *plan) judge(c *command) {
	if c.RunIsOver {
		return
	}
	doc := p.fold.Document(p.next.id, report.Presence{Alive: true})
	// failure is what has befallen the agent since.
	failure := doc.LastFailure
	if failure != nil && (failure.Subject != report.Agent || gravity(failure) == 0 || failureKey(*failure) == c.Before.Failure) {
		failure = nil
	}
	if c.Action == report.ActionStop {
		switch {
		case failure != nil && failure.Reason == catalog.AgentUnkillable.Reason:
			p.finish(c, CommandFailed, failure.Message)
		case doc.Terminal && !c.Before.Terminal, hasExited(p.essential):
			p.finish(c, CommandDone, "the agent has stopped")
		}
		return
	}
	switch {
	case doc.Ready() && baselineOf(doc).Restarts > c.Before.Restarts:
		p.finish(c, CommandDone, "the agent has restarted, and is ready")
	case failure != nil:
		p.finish(c, CommandFailed, failure.Message)
	case doc.Terminal && doc.Failure != nil:
		p.finish(c, CommandFailed, doc.Failure.Message)
	case doc.Terminal:
		p.finish(c, CommandFailed, "the agent was stopped before it was ready again")
	}
}

func (p *plan) finish(c *command, state CommandState, message string) {
	c.State, c.Message = state, message
	p.logCommand(*c)
}
