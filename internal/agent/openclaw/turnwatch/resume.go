package turnwatch

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
)

const (
	// markDelay is how long after it is ready 2026.5.20 may still mark a turn for resuming.
	markDelay = 2 * time.Second
	// resumeTimeout covers an idle gateway's three tries at resuming, 5, 10 and 20 s apart.
	resumeTimeout = time.Minute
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
	tr.judge.UpdateResumes(func(subject string) bool {
		return slices.ContainsFunc(sessions, func(s wsclient.Session) bool {
			marked := markedForResuming(s) && now.Sub(lastActivity) < resumeTimeout
			undecided := s.Status == "running" && now.Sub(connectedAt) < markDelay
			return (marked || undecided) && tr.subjectOf(s.Key) == subject
		})
	})
	if tr.judge.MayResume() {
		tr.poll.due = earlier(tr.poll.due, now.Add(resumePollInterval))
	}
}
