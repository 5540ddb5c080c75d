package ingest

import (
	"cmp"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// A guest answers a restart or a stop as soon as it has begun. This file follows
// the reports after that, until they show what came of it.

// handOver puts the runner's commands in the receipt. They are marked on disk before
// it leaves, so that "expired" always means that a command never ran.
func (p *plan) handOver() {
	for i := range p.next.Commands {
		c := &p.next.Commands[i]
		if !c.AwaitsHandOver(p.delivery.Runner, p.now) {
			continue
		}
		if c.State == record.Pending {
			c.State, c.Incarnation, c.Before = record.Delivered, p.sender.Name, record.BaselineOf(p.status())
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
		case c.ID != r.Command.ID || c.State != record.Delivered || c.Accepted:
		case !r.Command.Done:
			p.finish(c, record.Failed, r.Command.Message)
		case c.Action == report.ActionRetry:
			c.Accepted = true
			p.finish(c, record.Done, r.Command.Message)
		default:
			c.Accepted, c.Message, c.Incarnation = true, r.Command.Message, p.sender.Name
			p.finishIfDecided(c)
		}
	}
}

// followCommands updates the open commands of the sender's run, after r has been folded in.
func (p *plan) followCommands(r report.Report) {
	for i := range p.next.Commands {
		c := &p.next.Commands[i]
		isOwnRun := c.Run == p.delivery.Runner
		switch {
		case !c.IsOpen() || !isOwnRun && cmp.Or(c.Incarnation, p.before.Owner().Name) != p.sender.Name:
		case r.Kind == report.KindRunStarted && !isOwnRun:
			c.RunIsOver = true
		case c.Accepted:
			p.finishIfDecided(c)
		}
	}
}

// finishIfDecided finishes an accepted restart or stop, if the status shows what came of it.
func (p *plan) finishIfDecided(c *record.Command) {
	if c.RunIsOver {
		return
	}
	doc := p.fold.Document(p.next.ID, report.Presence{Alive: true})
	// failure is the agent's since the command was handed over, if any.
	failure := doc.LastFailure
	if failure != nil && (failure.Subject != report.Agent || record.SeverityOf(failure) == record.Minor || record.FailureKey(*failure) == c.Before.Failure) {
		failure = nil
	}
	if c.Action == report.ActionStop {
		switch {
		case failure != nil && failure.Reason == catalog.AgentUnkillable.Reason:
			p.finish(c, record.Failed, failure.Message)
		case doc.Terminal && !c.Before.Terminal, record.HasExited(p.essential):
			p.finish(c, record.Done, "the agent has stopped")
		}
		return
	}
	switch {
	case doc.Ready() && record.BaselineOf(doc).Restarts > c.Before.Restarts:
		p.finish(c, record.Done, "the agent has restarted, and is ready")
	case failure != nil:
		p.finish(c, record.Failed, failure.Message)
	case doc.Terminal && doc.Failure != nil:
		p.finish(c, record.Failed, doc.Failure.Message)
	case doc.Terminal:
		p.finish(c, record.Failed, "the agent was stopped before it was ready again")
	}
}

func (p *plan) finish(c *record.Command, state, message string) {
	c.State, c.Message = state, message
	p.logCommand(*c)
}
