package ingest

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/outcome"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// A guest answers a restart or a stop as soon as it has begun. This file follows
// the reports after that, until package outcome can tell what came of it.

// handOver puts the runner's commands in the receipt. They are marked on disk before
// it leaves, so that "expired" always means that a command never ran.
func (p *plan) handOver() {
	for i := range p.next.Commands {
		c := &p.next.Commands[i]
		if !c.AwaitsHandOver(p.delivery.Runner, p.now) {
			continue
		}
		if c.State == record.Pending {
			c.State, c.Incarnation, c.Before = record.Delivered, p.sender.Name, outcome.BaselineOf(p.status())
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
	switch verdict := p.judge(c); verdict.State {
	case outcome.UnderWay:
		c.ProvenAt = time.Time{}
	case outcome.OnTrial:
		c.ProvenAt = cmp.Or(c.ProvenAt, p.now.Add(outcome.Trial))
	case outcome.Done:
		p.finish(c, record.Done, verdict.Message)
	case outcome.Failed:
		p.finish(c, record.Failed, verdict.Message)
	}
}

// askAboutRestarts asks for a heartbeat when a restarted agent's trial is over. Silence would not prove that it lives.
func (e *edit) askAboutRestarts() {
	isDue := func(c record.Command) bool { return !c.ProvenAt.IsZero() && c.AwaitsProof(e.next.Runner, e.now) }
	if e.heartbeat == nil && slices.ContainsFunc(e.next.Commands, isDue) {
		e.wanted = cmp.Or(e.wanted, e.next.Runner)
	}
}

// finishProvenRestarts is called with a heartbeat that has no backlog behind it.
func (p *plan) finishProvenRestarts() {
	for i := range p.next.Commands {
		if c := &p.next.Commands[i]; c.AwaitsProof(p.delivery.Runner, p.now) && p.judge(c).State == outcome.OnTrial {
			p.finish(c, record.Done, outcome.Restarted)
		}
	}
}

func (p *plan) judge(c *record.Command) outcome.Verdict {
	return outcome.Judge(c.Action, c.Before, p.sendersStatus(), record.HasExited(p.essential))
}

// sendersStatus returns the status that the sender's reports have led to so far.
func (p *plan) sendersStatus() report.Document {
	return cmp.Or(p.fold, p.next.Fold).Document(p.next.ID, report.Presence{Alive: true})
}

func (p *plan) finish(c *record.Command, state, message string) {
	after := outcome.BaselineOf(p.sendersStatus()).Failure
	c.State, c.Message, c.After = state, message, &after
	p.logCommand(*c)
}
