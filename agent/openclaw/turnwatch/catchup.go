package turnwatch

import (
	"cmp"
	"log"
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// historyTimeout is how long the gateway has to answer a request for a session's history.
const historyTimeout = 15 * time.Second

// catchUp is the state of finding out what happened while there was no connection. The
// first session list shows which sessions to examine, and their histories how each ended.
type catchUp struct {
	// sameGateway says that the gateway has not restarted since the last connection, as far as is known.
	sameGateway bool
	// shutdownAt is when the gateway announced a shutdown on this connection, or zero.
	shutdownAt time.Time
	// queue holds the sessions whose history is still to be read.
	queue []wsclient.Session
	// historyDeadline is set while the history of queue[0] is awaited.
	historyDeadline time.Time
}

// connected schedules the first poll of a new connection.
func (tr *tracker) connected(now time.Time) {
	tr.judge.Connected(now)
	tr.poll, tr.catchUp.shutdownAt = poll{due: now}, time.Time{}
}

// disconnected drops the state of the connection that ended.
func (tr *tracker) disconnected(now time.Time) {
	tr.judge.Disconnected(now, tr.catchUp.shutdownAt)
	if tr.caughtUp() {
		tr.catchUp.sameGateway = tr.catchUp.shutdownAt.IsZero()
	}
	tr.calls = pluginCalls{}
	tr.poll, tr.catchUp.queue, tr.catchUp.historyDeadline = poll{}, nil, time.Time{}
}

// caughtUp reports whether there is a connection, and every turn from before it is accounted for.
func (tr *tracker) caughtUp() bool { return tr.poll.answered && len(tr.catchUp.queue) == 0 }

// startCatchUp handles a connection's first session list, which was requested at sentAt.
func (tr *tracker) startCatchUp(sessions []wsclient.Session, sentAt, now time.Time) {
	var listed []string
	for _, session := range sessions {
		subject := tr.subjectOf(session.Key)
		listed = append(listed, subject)
		t := tr.activeSince(subject, sentAt)
		switch {
		case session.Active || t != nil:
			if t == nil {
				// It began before the connection did, and may never send another event.
				t = tr.openUnnamed(session, now)
			}
			t.Continues(tr.judge.TakeLost(subject))
			// Only its prompt tells whether the gateway resumed it.
			session.Active = true
			if t.Open() && t.Origin() == 0 && !t.Session().Background {
				tr.catchUp.queue = append(tr.catchUp.queue, session)
			}
		case isBackground(session.Key):
		case tr.judge.HasLost(subject), markedForResuming(session), session.StartedMS > tr.judge.CoveredUntil().UnixMilli():
			tr.catchUp.queue = append(tr.catchUp.queue, session)
		}
	}
	// Oldest first, since a later turn may clear an earlier one's failure.
	slices.SortStableFunc(tr.catchUp.queue, func(a, b wsclient.Session) int { return cmp.Compare(a.StartedMS, b.StartedMS) })
	for _, lost := range tr.judge.Lost() {
		if !slices.Contains(listed, lost.Subject) {
			tr.judge.TakeLost(lost.Subject)
			tr.judge.Interrupt(lost, now)
		}
	}
	if tr.caughtUp() {
		tr.judge.CaughtUp()
	}
}

// activeSince returns a session's newest turn with activity at or after that time, or nil.
func (tr *tracker) activeSince(subject string, since time.Time) *turns.Turn {
	return tr.latestIn(subject, func(t *turns.Turn) bool { return !t.LastActivity().Before(since) })
}

// nextHistoryRequest returns the key of a session whose history to request now, or "".
func (tr *tracker) nextHistoryRequest(now time.Time) string {
	if len(tr.catchUp.queue) == 0 || !tr.catchUp.historyDeadline.IsZero() {
		return ""
	}
	tr.catchUp.historyDeadline = now.Add(historyTimeout)
	return tr.catchUp.queue[0].Key
}

// historyTimedOut goes on without the history that was requested.
func (tr *tracker) historyTimedOut(now time.Time) {
	log.Printf("cannot read a session's history: the gateway did not answer in %s", historyTimeout)
	tr.historyReceived(&wsclient.Event{Refused: true}, now)
}

// historyReceived accounts for the last turn of the session whose history was requested.
func (tr *tracker) historyReceived(history *wsclient.Event, now time.Time) {
	c := &tr.catchUp
	if c.historyDeadline.IsZero() || history.Session != "" && history.Session != c.queue[0].Key {
		return
	}
	session, last := c.queue[0], history.Message
	c.queue, c.historyDeadline = c.queue[1:], time.Time{}
	lost := tr.judge.TakeLost(tr.subjectOf(session.Key))
	switch live := tr.activeSince(lost.Subject, tr.judge.ConnectedAt()); {
	case live == nil:
		tr.judgeMissed(session, lost, last, now)
	case session.Active && live.Open() && live.Origin() == 0 && last.Origin == turns.FromRecovery && last.StopReason != "stop":
		tr.judge.Observe(live, now, turns.Prompted{Origin: turns.FromRecovery})
	}
	if tr.caughtUp() {
		tr.judge.CaughtUp()
	}
}

// judgeMissed accounts for a session's last turn, of which this connection has seen nothing.
func (tr *tracker) judgeMissed(session wsclient.Session, lost turns.LostTurn, last wsclient.Message, now time.Time) {
	// If the lost turn never started, the list and the history describe the turn before it.
	if lost.AcceptedAt.IsZero() || session.StartedMS >= lost.AcceptedAt.Add(-time.Second).UnixMilli() {
		t := turns.Missed(tr.session(session.Key), now)
		tr.judge.Observe(t, now, turns.Prompted{Origin: last.Origin})
		if facts, ended := missedEndFacts(session, last); ended {
			tr.judge.Observe(t, now, slices.Concat(facts, tr.recordedFacts(session), []turns.Fact{turns.Finished{}})...)
			return
		}
	}
	switch {
	case tr.judge.InterruptedSince(lost.Subject, later(time.UnixMilli(session.StartedMS), lost.AcceptedAt)):
		// It has been reported already.
	case tr.catchUp.sameGateway && session.Status == "running" && !session.Aborted:
		// 2026.5.20 lists no queued turn as active. If this one is dead, it will show as a stall.
		t := tr.openUnnamed(session, now)
		t.Continues(lost)
		tr.judge.Observe(t, now, turns.AttemptStarted{})
	default:
		tr.judge.Interrupt(lost, now)
	}
}

// missedEndFacts translates a session's row and last message to facts about how its turn
// ended. ended is false if they show that the turn never reached its end.
func missedEndFacts(session wsclient.Session, last wsclient.Message) (facts []turns.Fact, ended bool) {
	switch {
	case markedForResuming(session):
		return nil, false
	case session.Status == "killed":
		return []turns.Fact{turns.Aborted{}}, true
	case last.Role == "assistant" && last.StopReason != "toolUse" && last.AtMS >= session.StartedMS:
		// 2026.5.20's status is often wrong, so a reply in the history comes first.
		facts = replyFacts(last)
		if session.Status == "timeout" && last.StopReason != "aborted" {
			facts = append(facts, turns.ModelError{FromText: catalog.TurnCallTimedOut, MaybeTimeout: true})
		}
		return facts, true
	case session.Aborted:
		return nil, false
	case session.Status == "timeout":
		return []turns.Fact{turns.ModelError{MaybeTimeout: true}}, true
	case session.Status == "failed":
		return []turns.Fact{turns.ModelError{}}, true
	default:
		return nil, session.Status == "done" && last.Role != "user" && last.Role != "toolResult" && last.StopReason != "toolUse"
	}
}
