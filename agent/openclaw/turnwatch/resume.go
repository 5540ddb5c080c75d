package turnwatch

import (
	"maps"
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// markDelay is how long after it is ready 2026.5.20 may still mark a turn for resuming.
	markDelay = 2 * time.Second
	// resumeTimeout covers an idle gateway's three tries at resuming, 5, 10 and 20 s apart.
	resumeTimeout = time.Minute
	// startDelay is how long after its mark is removed a resumed turn may send its first event.
	startDelay = 15 * time.Second
	// resumePollInterval is the time between polls while a turn may be resumed.
	resumePollInterval = 500 * time.Millisecond
)

func markedForResuming(session wsclient.Session) bool {
	return session.Status == "running" && session.Aborted
}

// pollForResume schedules a poll at once, to learn whether the gateway will resume a turn
// that was just reported as interrupted.
func (tr *tracker) pollForResume(now time.Time) {
	if tr.poll.answered {
		tr.poll.due = earlier(tr.poll.due, now)
	}
}

// updateResumes tells the judge which interrupted turns the gateway may still resume, and
// schedules another poll while there are any.
func (tr *tracker) updateResumes(sessions []wsclient.Session, now time.Time) {
	// 2026.9.6 resumes its sessions one after another, so the timeout counts from the last activity.
	connectedAt := tr.judge.ConnectedAt()
	lastActivity := connectedAt
	for _, t := range tr.judge.Turns() {
		lastActivity = later(lastActivity, t.LastActivity())
	}
	tr.judge.UpdateResumes(now, func(subject string) bool {
		return slices.ContainsFunc(sessions, func(s wsclient.Session) bool {
			if s.Status != "running" || tr.subjectOf(s.Key) != subject {
				return false
			}
			if markedForResuming(s) {
				tr.markedAt[subject] = now
				return now.Sub(lastActivity) < resumeTimeout
			}
			return now.Sub(connectedAt) < markDelay || now.Sub(tr.markedAt[subject]) < startDelay
		})
	})
	maps.DeleteFunc(tr.markedAt, func(_ string, at time.Time) bool { return now.Sub(at) >= startDelay })
	if tr.judge.MayResume() {
		tr.poll.due = earlier(tr.poll.due, now.Add(resumePollInterval))
	}
}

// reportResumes updates the warning that says whether the gateway may resume, is resuming
// or has resumed an interrupted turn. Call it after each change to the judge.
func (tr *tracker) reportResumes() {
	switch tr.judge.ResumeState(tr.gatewayRunning) {
	case turns.Resuming:
		tr.resumeWarning.Replace(catalog.TurnResuming.Note(catalog.Facts{}))
	case turns.MayResume:
		tr.resumeWarning.Replace(catalog.TurnMayResume.Note(catalog.Facts{}))
	case turns.Resumed:
		tr.resumeWarning.Replace(catalog.TurnResumed.Note(catalog.Facts{}))
	case turns.NotResuming:
		tr.resumeWarning.ClearAll()
	}
}
