package turnwatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
)

const (
	// historyTimeout is how long the gateway has to send a transcript's end.
	historyTimeout = 15 * time.Second
	// abortWindow is how soon before a connection's end an abort is taken for part of a shutdown.
	abortWindow = 3 * time.Second
)

// openTurn is what is kept of a turn while there is no connection to follow it on.
type openTurn struct {
	Subject string `json:"subject"`
	// AcceptedAt is set if the turn had not started yet.
	AcceptedAt time.Time `json:"accepted_at,omitzero"`
	ToolCalls  int64     `json:"tool_calls,omitempty"`
}

func (t *turn) asOpen() openTurn {
	open := openTurn{Subject: t.subject, ToolCalls: t.tools.begun}
	if t.state == accepted {
		open.AcceptedAt = t.since.UTC()
	}
	return open
}

// gap is a time without a connection, and the work of finding out what happened in it.
type gap struct {
	// watching says that there is a gateway to connect to.
	watching bool
	// sameGateway says that the gateway has not restarted in it, as far as is known.
	sameGateway bool
	// since is when it began. The turns that started before then were seen.
	since time.Time
	// turns were open when it began, and have no verdict yet.
	turns []openTurn
	// connectedAt is when it ended, and shutdownAt when the gateway last announced another.
	connectedAt, shutdownAt time.Time
	// reviews are the sessions whose transcripts are still to be read. The first has
	// been asked for if answerBy is set.
	reviews  []wsclient.Session
	answerBy time.Time
}

// take removes a session's open turn, and reports whether it had one.
func (g *gap) take(subject string) (open openTurn, found bool) {
	i := slices.IndexFunc(g.turns, func(t openTurn) bool { return t.Subject == subject })
	if i < 0 {
		return openTurn{Subject: subject}, false
	}
	open = g.turns[i]
	g.turns = slices.Delete(g.turns, i, i+1)
	return open, true
}

func (g *gap) has(subject string) bool {
	return slices.ContainsFunc(g.turns, func(t openTurn) bool { return t.Subject == subject })
}

// connected has the judge learn which turns are under way, and how the others ended.
func (j *judge) connected(now time.Time) {
	j.poll, j.gap.connectedAt, j.gap.shutdownAt = poll{due: now}, now, time.Time{}
}

// caughtUp reports whether there is a connection, and every turn from before it is accounted for.
func (j *judge) caughtUp() bool { return j.poll.answered && len(j.gap.reviews) == 0 }

// disconnected judges the turns that have ended, and keeps the rest for the next connection.
func (j *judge) disconnected(now time.Time) {
	// A gateway that is told to stop aborts its turns, or fails them.
	closing := earlier(j.gap.shutdownAt, now).Add(-abortWindow)
	j.turns = slices.DeleteFunc(j.turns, func(t *turn) bool {
		failedAtShutdown := t.state == ending && !t.attempt.clean() && !j.gap.shutdownAt.IsZero() && t.ended.After(closing)
		if !t.open() && !t.abortedAt.After(closing) && !failedAtShutdown {
			return false
		}
		if !t.background {
			j.gap.take(t.subject)
			j.gap.turns = append(j.gap.turns, t.asOpen())
		}
		return true
	})
	for _, t := range j.turns {
		j.conclude(t)
	}
	if j.caughtUp() {
		j.gap.since, j.gap.sameGateway = now, j.gap.shutdownAt.IsZero()
	}
	j.poll, j.gap.reviews, j.gap.answerBy = poll{}, nil, time.Time{}
}

// catchUp takes in the first list of a connection, which was asked for at that time.
func (j *judge) catchUp(sessions []wsclient.Session, asked, now time.Time) {
	var listed []string
	for _, session := range sessions {
		subject := j.subjectOf(session.Key)
		listed = append(listed, subject)
		t := j.latest(func(t *turn) bool { return t.subject == subject && !t.heard.Before(asked) })
		switch {
		case session.Active || t != nil:
			open, _ := j.gap.take(subject)
			if t == nil {
				// It began before the connection did, and may never send another event.
				t = j.open(session.Key, now)
			}
			t.tools.begun += open.ToolCalls
			// Only its prompt tells whether the gateway resumed it.
			if session.Active = true; t.open() && t.origin == 0 && !t.background {
				j.gap.reviews = append(j.gap.reviews, session)
			}
		case isBackground(session.Key):
		case j.gap.has(subject), markedForResuming(session), session.StartedMS > j.gap.since.UnixMilli():
			j.gap.reviews = append(j.gap.reviews, session)
		}
	}
	// Oldest first, since a later turn may clear an earlier one's failure.
	slices.SortStableFunc(j.gap.reviews, func(a, b wsclient.Session) int { return cmp.Compare(a.StartedMS, b.StartedMS) })
	for _, open := range slices.Clone(j.gap.turns) {
		if !slices.Contains(listed, open.Subject) {
			j.gap.take(open.Subject)
			j.interrupt(open, catalog.TurnUnended, catalog.Facts{}, now)
		}
	}
}

// nextReview returns the key of a session whose transcript to ask for now, if there is one.
func (j *judge) nextReview(now time.Time) string {
	if len(j.gap.reviews) == 0 || !j.gap.answerBy.IsZero() {
		return ""
	}
	j.gap.answerBy = now.Add(historyTimeout)
	return j.gap.reviews[0].Key
}

// expireReview does without a transcript that has not come.
func (j *judge) expireReview(now time.Time) {
	if !j.gap.answerBy.IsZero() && !now.Before(j.gap.answerBy) {
		j.reviewed(&wsclient.Event{Refused: true}, now)
	}
}

// reviewed takes in the end of the transcript that was asked for.
func (j *judge) reviewed(history *wsclient.Event, now time.Time) {
	if j.gap.answerBy.IsZero() || history.Session != "" && history.Session != j.gap.reviews[0].Key {
		return
	}
	session := j.gap.reviews[0]
	j.gap.reviews, j.gap.answerBy = j.gap.reviews[1:], time.Time{}
	subject := j.subjectOf(session.Key)
	open, _ := j.gap.take(subject)
	live := j.latest(func(t *turn) bool { return t.subject == subject && !t.heard.Before(j.gap.connectedAt) })
	switch {
	case live == nil:
		j.judgeUnseen(session, open, history, now)
	case session.Active && live.open() && live.origin == 0 && history.Message.Origin == wsclient.FromRecovery &&
		history.Message.StopReason != "stop":
		live.origin = wsclient.FromRecovery
		j.noteResumed(live, now)
	}
}

// judgeUnseen gives the verdict on a session's last turn, which ended in the gap.
func (j *judge) judgeUnseen(session wsclient.Session, open openTurn, history *wsclient.Event, now time.Time) {
	last := history.Message
	t := &turn{subject: open.Subject, agent: agentOf(session.Key), origin: last.Origin, state: ending, heard: now, ended: now}
	// The session's record is of an earlier turn if this one never started.
	began := open.AcceptedAt.IsZero() || session.StartedMS >= open.AcceptedAt.Add(-time.Second).UnixMilli()
	// 2026.5.20's status is often wrong, so the transcript comes first.
	replied := began && last.Role == "assistant" && last.StopReason != "toolUse" && last.AtMS >= session.StartedMS
	if began && t.origin == wsclient.FromRecovery {
		j.noteResumed(t, now)
	}
	switch {
	case !began, markedForResuming(session):
		t = nil
	case session.Status == "killed":
		return
	case replied:
		t.hearMessage(last)
		if session.Status == "timeout" && !t.attempt.aborted {
			t.attempt.fail("timeout", "request timed out")
		}
	case session.Aborted:
		t = nil
	case session.Status == "timeout":
		t.attempt.fail("timeout", "")
	case session.Status == "failed":
		t.attempt.fail("", "")
	case session.Status != "done", last.Role == "user", last.Role == "toolResult", last.StopReason == "toolUse":
		t = nil
	}
	switch {
	case t != nil:
		j.conclude(t)
	case j.interruptedSince(open.Subject, time.UnixMilli(session.StartedMS), open.AcceptedAt):
	case j.gap.sameGateway && session.Status == "running" && !session.Aborted:
		// 2026.5.20 lists no queued turn as active. If this one is dead, it will show as a stall.
		t = j.open(session.Key, now)
		t.started, t.tools.begun = true, open.ToolCalls
	default:
		j.interrupt(open, catalog.TurnUnended, catalog.Facts{}, now)
	}
}
