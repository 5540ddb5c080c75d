package turns

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Timeouts are counted from a turn's last activity.
type Timeouts struct {
	// Stall is how long a running turn may make no progress, with no tool running.
	Stall time.Duration
	// Verdict is how long a turn that has [Ended] waits for another attempt.
	Verdict time.Duration
}

// Advance gives the verdicts and reports the stalls that are due by now.
func (j *Judge) Advance(now time.Time, timeouts Timeouts) {
	for _, t := range j.turns {
		at, set := j.deadline(t, timeouts)
		switch {
		case !set || now.Before(at):
		case t.state == StateEnding:
			j.conclude(t)
		case t.onlyFails():
			j.reportEndlessRetries(t, now)
		default:
			j.reportStall(t, now)
		}
	}
}

func (j *Judge) reportEndlessRetries(t *Turn, now time.Time) {
	call := t.calls.failure
	t.stalled = true
	j.raise(t, call.Cause, catalog.Facts{Evidence: report.Evidence{HTTPStatus: call.Status}}, now)
}

func (j *Judge) reportStall(t *Turn, now time.Time) {
	cause := catalog.TurnStalled
	if j.UnstreamedReplies {
		cause = catalog.TurnPrintsNothing
	}
	t.stalled = true
	silence := report.Evidence{DurationMS: now.Sub(t.lastActivity).Milliseconds()}
	j.raise(t, cause, catalog.Facts{Evidence: silence}, now)
}

// onlyFails reports whether the turn's model calls are failing, with no progress between them.
func (t *Turn) onlyFails() bool { return !t.calls.failingSince.IsZero() }

// Paused subtracts a pause, which has just ended, from every turn's silence. A pause is time
// that is no fault of the agent's, as when the whole sandbox was suspended.
func (j *Judge) Paused(pause time.Duration, now time.Time) {
	for _, t := range j.turns {
		if t.Pending() && t.lastActivity.Before(now) {
			t.lastActivity = t.lastActivity.Add(min(pause, now.Sub(t.lastActivity)))
		}
		if t.onlyFails() {
			t.calls.failingSince = t.calls.failingSince.Add(min(pause, now.Sub(t.calls.failingSince)))
		}
	}
}

// NextDeadline returns when Advance next has something to do, or the zero time for never.
func (j *Judge) NextDeadline(timeouts Timeouts) (next time.Time) {
	for _, t := range j.turns {
		if at, set := j.deadline(t, timeouts); set && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// deadline returns when an ending turn is judged, or an open one stalls.
func (j *Judge) deadline(t *Turn, timeouts Timeouts) (at time.Time, set bool) {
	since := t.lastActivity
	switch {
	case t.state == StateEnding:
		return since.Add(timeouts.Verdict), true
	case !t.Open() || t.stalled || len(t.tools.running) > 0 || !t.approvalSince.IsZero():
		return time.Time{}, false
	case t.onlyFails():
		since = t.calls.failingSince
	case j.awaitsSubAgent(t):
		return time.Time{}, false
	case t.state == StateAccepted:
		// It may be queued behind the others.
		for _, other := range j.turns {
			if other.state == StateRunning {
				return time.Time{}, false
			}
			if other.lastActivity.After(since) {
				since = other.lastActivity
			}
		}
	}
	return since.Add(timeouts.Stall), true
}
