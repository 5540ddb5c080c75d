package turns

import (
	"slices"
	"time"
)

// shutdownWindow is how long before a disconnect or a shutdown an abort or a failure is
// taken to be caused by it.
const shutdownWindow = 3 * time.Second

// coverage records when the judge was receiving facts, and which turns were open when they stopped.
// The caller reports each connection to the agent with Connected, CaughtUp and Disconnected.
type coverage struct {
	// connectedAt is when the latest connection began.
	connectedAt time.Time
	// caughtUp says that there is a connection, and that every turn before it is accounted for.
	caughtUp bool
	// until is when the last caught-up connection ended. Turns that started earlier were seen.
	until time.Time
	// lost holds the turns that were open at a disconnect and have no verdict yet.
	lost []LostTurn
}

// LostTurn is what is kept of an open turn when its facts stop arriving. A session has at most one.
type LostTurn struct {
	Subject string `json:"subject"`
	// AcceptedAt is set if the turn had not started yet.
	AcceptedAt time.Time `json:"accepted_at,omitzero"`
	ToolCalls  int64     `json:"tool_calls,omitempty"`
}

func (t *Turn) asLost() LostTurn {
	lost := LostTurn{Subject: t.session.Subject, ToolCalls: t.tools.started}
	if t.state == StateAccepted {
		lost.AcceptedAt = t.waitingSince.UTC()
	}
	return lost
}

// Connected records that facts are arriving. The caller then finds out what became of
// the lost turns and of any that started after CoveredUntil, and calls CaughtUp.
func (j *Judge) Connected(now time.Time) { j.coverage.connectedAt, j.coverage.caughtUp = now, false }

// CaughtUp records that every turn from before this connection is accounted for.
func (j *Judge) CaughtUp() { j.coverage.caughtUp = true }

// Disconnected judges the turns that have ended, and keeps the open ones as lost.
// shutdownAt is when the agent announced that it would stop, or zero if it did not.
func (j *Judge) Disconnected(now, shutdownAt time.Time) {
	// An agent that is stopping aborts or fails its turns, which makes them lost too.
	stopping := now.Add(-shutdownWindow)
	if !shutdownAt.IsZero() {
		stopping = shutdownAt.Add(-shutdownWindow)
	}
	j.turns = slices.DeleteFunc(j.turns, func(t *Turn) bool {
		failedAtShutdown := t.state == StateEnding && t.attempt.failing() && !shutdownAt.IsZero() && t.endedAt.After(stopping)
		if !t.Open() && !t.abortedAt.After(stopping) && !failedAtShutdown {
			return false
		}
		j.clearWarnings(t)
		// A sub-agent is part of its parent's turn, which is lost with it. A parent that is lost itself has been dismissed above.
		if root := t.root(); !root.session.Background && (root == t || root.state != StateDismissed) {
			j.TakeLost(root.session.Subject)
			j.coverage.lost = append(j.coverage.lost, root.asLost())
		}
		t.state = StateDismissed
		return true
	})
	for _, t := range j.turns {
		j.conclude(t)
	}
	if j.coverage.caughtUp {
		j.coverage.until, j.coverage.caughtUp = now, false
	}
}

// ConnectedAt returns when the latest connection began, or the zero time if there was none.
func (j *Judge) ConnectedAt() time.Time { return j.coverage.connectedAt }

// CoveredUntil returns the time after which a turn may have started unseen.
func (j *Judge) CoveredUntil() time.Time { return j.coverage.until }

// Lost returns a copy of the lost turns.
func (j *Judge) Lost() []LostTurn { return slices.Clone(j.coverage.lost) }

// HasLost reports whether a session has a lost turn.
func (j *Judge) HasLost(subject string) bool {
	return slices.ContainsFunc(j.coverage.lost, func(t LostTurn) bool { return t.Subject == subject })
}

// TakeLost removes and returns a session's lost turn, which the caller must account for.
// If there is none, the result has only its Subject.
func (j *Judge) TakeLost(subject string) LostTurn {
	i := slices.IndexFunc(j.coverage.lost, func(t LostTurn) bool { return t.Subject == subject })
	if i < 0 {
		return LostTurn{Subject: subject}
	}
	lost := j.coverage.lost[i]
	j.coverage.lost = slices.Delete(j.coverage.lost, i, i+1)
	return lost
}

// Continues records that t is a lost turn that was found still running.
func (t *Turn) Continues(lost LostTurn) { t.tools.started += lost.ToolCalls }

// Missed returns a turn that ended while no facts were arriving. Pass it to
// [Judge.Observe] with what is known of its end, and then [Finished].
func Missed(session Session, now time.Time) *Turn {
	return &Turn{session: session, state: StateEnding, lastActivity: now, endedAt: now}
}
