package turns

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// exitWindow is how long after a disconnect the agent's exit still counts as the cause
// of its lost turns. After a longer time they may have ended by themselves.
const exitWindow = 30 * time.Second

// AgentEnded reports the lost turns as interrupted by the agent's exit. Call it after
// Disconnected. death is nil for a restart that was asked for.
func (j *Judge) AgentEnded(death *report.Failure, now time.Time) {
	if now.Sub(j.coverage.until) > exitWindow || j.coverage.connectedAt.IsZero() {
		return
	}
	cause, evidence := catalog.TurnRestarted, report.Evidence{}
	if death != nil {
		cause, evidence = catalog.TurnInterruptedBy(death.Class), death.Evidence
	}
	for _, lost := range j.coverage.lost {
		j.interrupt(lost, cause, evidence, now)
	}
	j.coverage.lost = nil
}

// CutShort reports one turn as interrupted by a death at that time, in place of any unexplained error
// that ended it. The agent's other turns go on, and a later one that has ended well clears this at once.
func (j *Judge) CutShort(t *Turn, death *report.Failure, at time.Time) {
	t.state = StateJudged
	j.clearWarnings(t)
	root := t.root()
	if root.session.Background || t != root && j.InterruptedSince(root.session.Subject, at) {
		return
	}
	j.conditions.clearOf(t, report.ModelError)
	j.interrupt(root.asLost(), catalog.TurnInterruptedBy(death.Class), death.Evidence, at)
	j.conditions.find(report.TurnInterrupted, root.session.Subject).turn = root
	for _, later := range j.turns {
		if later.good && later.openedAt.After(at) {
			j.conditions.clearAfter(later, j.SessionCreatedAt(later.session.Subject))
		}
	}
}

// Interrupt reports a lost turn as interrupted for a reason that was not seen.
func (j *Judge) Interrupt(lost LostTurn, now time.Time) {
	j.interrupt(lost, catalog.TurnUnended, report.Evidence{}, now)
}

func (j *Judge) interrupt(lost LostTurn, cause catalog.Cause, evidence report.Evidence, now time.Time) {
	evidence.Count = lost.ToolCalls
	failure := j.Remedies.For(cause).Failure(catalog.Facts{Subject: lost.Subject, Evidence: evidence})
	failure.At = now.UTC()
	j.conditions.put(condition{Failure: failure, mayResume: true})
	if j.OnInterrupt != nil {
		j.OnInterrupt(now)
	}
}

// InterruptedSince reports whether a session has an active interruption from that time or later.
func (j *Judge) InterruptedSince(subject string, since time.Time) bool {
	c := j.conditions.find(report.TurnInterrupted, subject)
	return c != nil && !c.At.Before(since)
}
