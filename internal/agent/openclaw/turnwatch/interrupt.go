package turnwatch

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

const (
	// endWindow is how long after the connection's end the agent's end still counts
	// as what cut its turns short. After a longer gap they may have ended by themselves.
	endWindow = 30 * time.Second
	// markDelay is how long after it is ready 2026.5.20 may still mark a turn for resuming.
	markDelay = 2 * time.Second
	// resumeLimit covers an idle gateway's three tries at resuming, 5, 10 and 20 s apart.
	resumeLimit = time.Minute
	// resumePoll is the pause between questions while a turn may be resumed.
	resumePoll = 500 * time.Millisecond
)

// agentEnded raises turn_interrupted for the turns that were open when the connection ended.
func (j *judge) agentEnded(cause catalog.Cause, evidence report.Evidence, now time.Time) {
	if now.Sub(j.gap.since) > endWindow || j.gap.connectedAt.IsZero() {
		return
	}
	for _, open := range j.gap.turns {
		j.interrupt(open, cause, catalog.Facts{Evidence: evidence}, now)
	}
	j.gap.turns = nil
}

func (j *judge) interrupt(open openTurn, cause catalog.Cause, facts catalog.Facts, now time.Time) {
	facts.Subject, facts.Count = open.Subject, open.ToolCalls
	failure := cause.Failure(facts)
	failure.At = now.UTC()
	j.put(condition{Failure: failure, mayResume: true})
	if j.poll.answered {
		j.poll.due = earlier(j.poll.due, now)
	}
}

// interruptedSince reports whether a session has an interruption in force that is newer than all those times.
func (j *judge) interruptedSince(subject string, times ...time.Time) bool {
	c := j.find(report.TurnInterrupted, subject)
	return c != nil && !slices.ContainsFunc(times, c.At.Before)
}

// noteResumed records that t is the gateway's own continuation of an interrupted turn.
func (j *judge) noteResumed(t *turn, now time.Time) {
	if t.background {
		return
	}
	if j.find(report.TurnInterrupted, t.subject) == nil {
		j.interrupt(t.asOpen(), catalog.TurnUnended, catalog.Facts{}, now)
	}
	c := j.find(report.TurnInterrupted, t.subject)
	c.mayResume, c.resumed = false, true
}

// expectResumes is for a gateway that has just started, which has yet to look for turns to resume.
func (j *judge) expectResumes() {
	for i := range j.conditions {
		j.conditions[i].mayResume = j.conditions[i].Class == report.TurnInterrupted
	}
}

func markedForResuming(session wsclient.Session) bool {
	return session.Status == "running" && session.Aborted
}

// settleResumes learns from the list which interrupted turns the gateway will leave
// alone, and has it asked for again while that is open.
func (j *judge) settleResumes(sessions []wsclient.Session, now time.Time) {
	// 2026.9.6 resumes its sessions one after another, so the limit counts from the last turn.
	lastWork := j.gap.connectedAt
	for _, t := range j.turns {
		lastWork = later(lastWork, t.heard)
	}
	for i := range j.conditions {
		c := &j.conditions[i]
		c.mayResume = c.mayResume && slices.ContainsFunc(sessions, func(s wsclient.Session) bool {
			marked := markedForResuming(s) && now.Sub(lastWork) < resumeLimit
			undecided := s.Status == "running" && now.Sub(j.gap.connectedAt) < markDelay
			return (marked || undecided) && j.subjectOf(s.Key) == c.Subject
		})
		if c.mayResume {
			j.poll.due = earlier(j.poll.due, now.Add(resumePoll))
		}
	}
}

// mayResume reports whether the gateway may be about to start a turn by itself.
func (j *judge) mayResume() bool {
	return slices.ContainsFunc(j.conditions, func(c condition) bool { return c.mayResume })
}

// showResumes keeps the one warning in force that says what the gateway does about interrupted turns.
func (j *judge) showResumes() {
	var wanted catalog.Warning
	switch {
	case j.latest(func(t *turn) bool { return t.origin == wsclient.FromRecovery && t.state < judged }) != nil:
		wanted = catalog.TurnResuming
	case j.gap.watching && j.mayResume():
		wanted = catalog.TurnMayResume
	case slices.ContainsFunc(j.conditions, func(c condition) bool { return c.resumed }):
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
