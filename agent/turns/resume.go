package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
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

// ReportResumes updates the one warning that says whether the agent may resume, is
// resuming or has resumed an interrupted turn. Call it after each change to the judge.
func (j *Judge) ReportResumes(agentRunning bool) {
	var wanted catalog.Warning
	switch {
	case j.Latest(func(t *Turn) bool { return t.origin == FromRecovery && t.Pending() }) != nil:
		wanted = catalog.TurnResuming
	case agentRunning && j.MayResume():
		wanted = catalog.TurnMayResume
	case slices.ContainsFunc(j.conditions.list, func(c condition) bool { return c.resumed }):
		wanted = catalog.TurnResumed
	}
	shown := j.resumeWarning
	if j.resumeWarning = wanted; wanted != shown && wanted.Code != "" {
		j.emit(wanted.Warn(catalog.Facts{}))
	}
	if shown.Code != "" && shown.Code != wanted.Code {
		j.emit(shown.Clear(""))
	}
}
