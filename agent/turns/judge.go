// Package turns judges an agent's turns. A turn is the agent's work on one prompt,
// and a session is a conversation of turns.
//
// Code that knows a kind of agent opens a [Turn] for each one, and translates the
// agent's events to [Fact] values. From those and the time, the [Judge] reports failed
// turns, stalls, tool loops and interruptions, and clears them after a good turn.
// A [Store] carries what is unfinished over to the next guest process.
package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/warnings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// maxTurns limits the turns that a judge keeps, running or over.
const maxTurns = 128

// Judge makes reports from facts and times. It reads no clock and does no I/O, so the
// same calls give the same reports. It is not safe for concurrent use.
type Judge struct {
	// Models may be replaced between calls.
	Models Models
	// FallbacksUnseen says that the agent does not show which models it tries, so that
	// the verdict on a timeout says nothing of fallbacks.
	FallbacksUnseen bool
	// Remedies are the agent's own, if it has any.
	Remedies catalog.Remedies
	// OnInterrupt, if set, is called when a turn is reported as interrupted.
	OnInterrupt func(now time.Time)

	emit func(report.Report)
	// turns is oldest first. Those that are over stay, so that late facts can find them.
	turns      []*Turn
	conditions conditions
	warnings   *warnings.Set
	// sessions is oldest first.
	sessions []sessionTime
	coverage coverage
	// outside stands for the work that belongs to no turn.
	outside Turn
	// sampling says that samples of the processes are coming, and readerBehind is from the last.
	sampling, readerBehind bool
	// compacting is the turn that has the warning about compactions, or nil.
	compacting *Turn
}

// NewJudge returns a judge that passes its reports to emit. Turns that started before
// now are not its concern, unless [Store.Restore] says otherwise.
func NewJudge(emit func(report.Report), now time.Time) *Judge {
	return &Judge{
		emit: emit, conditions: conditions{emit: emit}, warnings: warnings.NewSet(emit), coverage: coverage{until: now},
		outside: Turn{session: Session{Subject: report.Agent}, state: StateJudged},
	}
}

// Open adds a turn that is running.
func (j *Judge) Open(session Session, now time.Time) *Turn {
	if len(j.turns) == maxTurns {
		oldest := max(0, slices.IndexFunc(j.turns, func(t *Turn) bool { return !t.Pending() }))
		j.conclude(j.turns[oldest])
		j.clearWarnings(j.turns[oldest])
		j.turns[oldest].state = StateDismissed
		j.turns = slices.Delete(j.turns, oldest, oldest+1)
	}
	t := &Turn{session: session, state: StateRunning, openedAt: now, lastActivity: now, waitingSince: now}
	j.turns = append(j.turns, t)
	return t
}

// Accept adds a turn whose prompt the agent has taken, and that has not started yet.
func (j *Judge) Accept(session Session, now time.Time) *Turn {
	t := j.Open(session, now)
	t.state = StateAccepted
	return t
}

// Turns returns the turns that the judge keeps, oldest first. The caller must not change the slice.
func (j *Judge) Turns() []*Turn { return j.turns }

// Latest returns the newest turn that matches, or nil.
func (j *Judge) Latest(match func(*Turn) bool) *Turn {
	for _, t := range slices.Backward(j.turns) {
		if match(t) {
			return t
		}
	}
	return nil
}

// Busy reports whether any turn still awaits its verdict.
func (j *Judge) Busy() bool { return slices.ContainsFunc(j.turns, (*Turn).Pending) }

// Waiting counts the turns that have work under way, and gives one of the [Judge.Waits]: the
// longest among those in trouble, or else among all. A sub-agent counts with its parent.
func (j *Judge) Waiting() report.Turn {
	var shown report.Turn
	inTrouble := func(t report.Turn) bool {
		return t.Attempt > 0 || t.WaitingOn != report.WaitingOnModel && t.WaitingOn != report.WaitingOnTool
	}
	running := map[*Turn]bool{}
	for i, next := range j.Waits() {
		running[next.Of.root()] = true
		waitedLonger := inTrouble(next.Turn) == inTrouble(shown) && next.Since.Before(shown.Since)
		if i == 0 || inTrouble(next.Turn) && !inTrouble(shown) || waitedLonger {
			shown = next.Turn
		}
	}
	shown.Running = len(running)
	if outside := j.outside.standstill.shown; shown.Running == 0 && outside.WaitingOn != "" {
		shown = outside
		shown.Running = 1
	}
	if j.readerBehind && shown.Running > 0 {
		shown.WaitingOn = report.WaitingOnReader
	}
	return shown
}

func (t *Turn) waiting() report.Turn {
	switch {
	case !t.approvalSince.IsZero():
		return report.Turn{WaitingOn: report.WaitingOnApproval, Since: t.approvalSince.UTC()}
	case t.standstill.shown.WaitingOn != "" && !t.calls.retrying:
		return t.standstill.shown
	case len(t.tools.running) > 0:
		return report.Turn{WaitingOn: report.WaitingOnTool, Since: t.tools.running[0].since.UTC()}
	}
	waiting := report.Turn{WaitingOn: report.WaitingOnModel, Since: t.waitingSince.UTC()}
	if call := t.calls.failure; t.calls.retrying && !t.root().session.Background {
		waiting.Attempt, waiting.Class, waiting.Reason, waiting.HTTPStatus = call.Attempt, call.Cause.Class, call.Cause.Reason, call.Status
	}
	return waiting
}
