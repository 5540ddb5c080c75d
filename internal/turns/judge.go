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

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// maxTurns limits the turns that a judge keeps, running or over.
const maxTurns = 128

// Judge makes reports from facts and times. It reads no clock and does no I/O, so the
// same calls give the same reports. It is not safe for concurrent use.
type Judge struct {
	// Models may be replaced between calls.
	Models Models
	// OnInterrupt, if set, is called when a turn is reported as interrupted.
	OnInterrupt func(now time.Time)

	emit func(report.Report)
	// turns is oldest first. Those that are over stay, so that late facts can find them.
	turns      []*Turn
	conditions conditions
	// sessions is oldest first.
	sessions []sessionTime
	coverage coverage
	// resumeWarning is the warning in force about resuming, if any.
	resumeWarning catalog.Warning
}

// NewJudge returns a judge that passes its reports to emit. Turns that started before
// now are not its concern, unless [Store.Restore] says otherwise.
func NewJudge(emit func(report.Report), now time.Time) *Judge {
	return &Judge{emit: emit, conditions: conditions{emit: emit}, coverage: coverage{until: now}}
}

// Open adds a turn that is running.
func (j *Judge) Open(session Session, now time.Time) *Turn {
	if len(j.turns) == maxTurns {
		oldest := max(0, slices.IndexFunc(j.turns, func(t *Turn) bool { return !t.Pending() }))
		j.conclude(j.turns[oldest])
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

// Waiting counts the open turns, and says what the longest waiting one waits on.
func (j *Judge) Waiting() report.Turn {
	var longest report.Turn
	for _, t := range j.turns {
		if !t.Open() {
			continue
		}
		on, since := report.WaitingOnModel, t.waitingSince
		if len(t.tools.running) > 0 {
			on, since = report.WaitingOnTool, t.tools.running[0].since
		}
		if longest.Running++; longest.Running == 1 || since.Before(longest.Since) {
			longest.WaitingOn, longest.Since = on, since.UTC()
		}
	}
	return longest
}
