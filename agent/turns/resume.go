package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

// originTimeout is how long a turn of unknown origin may still prove to be a resumed one.
const originTimeout = 30 * time.Second

// ExpectResumes marks every interrupted turn as one that the agent may resume by itself.
// Call it when such an agent has just started. A new interruption is marked from the start.
func (j *Judge) ExpectResumes() {
	for i := range j.conditions.list {
		c := &j.conditions.list[i]
		c.mayResume = c.Class == report.TurnInterrupted
	}
}

// UpdateResumes removes that mark from the sessions for which stillPossible returns false.
// A resumed turn starts before its prompt is seen, so the mark also stays, for a limited
// time, while the session has an open turn of unknown origin.
func (j *Judge) UpdateResumes(now time.Time, stillPossible func(subject string) bool) {
	for i := range j.conditions.list {
		c := &j.conditions.list[i]
		unknown := j.Latest(func(t *Turn) bool {
			return t.session.Subject == c.Subject && t.Open() && t.origin == 0 && now.Sub(t.openedAt) < originTimeout
		})
		c.mayResume = c.mayResume && (unknown != nil || stillPossible(c.Subject))
	}
}

// MayResume reports whether the agent may be about to resume a turn by itself.
func (j *Judge) MayResume() bool {
	return slices.ContainsFunc(j.conditions.list, func(c condition) bool { return c.mayResume })
}

// noteResumed records that t is the agent's own continuation of an interrupted turn,
// and reports the interruption if that was missed.
func (j *Judge) noteResumed(t *Turn, now time.Time) {
	if t.session.Background {
		return
	}
	if j.conditions.find(report.TurnInterrupted, t.session.Subject) == nil {
		j.Interrupt(t.asLost(), now)
	}
	c := j.conditions.find(report.TurnInterrupted, t.session.Subject)
	c.mayResume, c.resumed = false, true
}

// ResumeState says what the agent is doing by itself about interrupted turns.
type ResumeState uint8

// The states of resuming. Of those that hold at once, the last is the one that counts.
const (
	NotResuming ResumeState = iota
	// Resumed says that the agent has resumed a turn, whose interruption is still active.
	Resumed
	// MayResume says that the agent has yet to decide.
	MayResume
	// Resuming says that a resumed turn is running.
	Resuming
)

// ResumeState returns the state of resuming. An agent that is not running cannot be about to resume a turn.
func (j *Judge) ResumeState(agentRunning bool) ResumeState {
	switch {
	case j.Latest(func(t *Turn) bool { return t.origin == FromRecovery && t.Pending() }) != nil:
		return Resuming
	case agentRunning && j.MayResume():
		return MayResume
	case slices.ContainsFunc(j.conditions.list, func(c condition) bool { return c.resumed }):
		return Resumed
	default:
		return NotResuming
	}
}
