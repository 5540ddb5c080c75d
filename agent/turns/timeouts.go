package turns

import (
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Timeouts are counted from a turn's last activity.
type Timeouts struct {
	// Stall is how long a turn may make no progress.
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
		case t.onlyRetries():
			j.reportEndlessRetries(t, now)
		default:
			j.applyVerdict(t, j.unsampledVerdict(t, timeouts), now)
		}
	}
}

func (j *Judge) reportEndlessRetries(t *Turn, now time.Time) {
	call := t.calls.failure
	j.clearStandstill(t)
	t.standstill.failure = call.Cause
	j.raise(t, call.Cause, catalog.Facts{Evidence: report.Evidence{HTTPStatus: call.Status}}, now)
}

// onlyRetries reports whether an open turn does nothing but retry its model.
func (t *Turn) onlyRetries() bool {
	return t.Open() && t.onlyFails() && len(t.tools.running) == 0 && t.approvalSince.IsZero()
}

// unsampledVerdict judges a turn by its events alone.
func (j *Judge) unsampledVerdict(t *Turn, timeouts Timeouts) waits.Verdict {
	w, timed := j.workOf(t)
	if !timed {
		return waits.Verdict{}
	}
	return new(waits.Scene).Judge(w, timeouts.Stall)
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
	switch reported := t.standstill.failure; {
	case t.state == StateEnding:
		return t.lastActivity.Add(timeouts.Verdict), true
	case t.onlyRetries():
		return t.calls.failingSince.Add(timeouts.Stall), reported.Class == "" || reported.Class == report.TurnStalled
	case j.sampling, reported.Class != "":
		return time.Time{}, false
	default:
		at = j.unsampledVerdict(t, timeouts).Due
		return at, !at.IsZero()
	}
}
