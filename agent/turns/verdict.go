package turns

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// conclude gives the verdict on a turn in StateEnding, and leaves any other alone.
func (j *Judge) conclude(t *Turn) {
	if t.state != StateEnding {
		return
	}
	t.state = StateJudged
	defer j.clearWarnings(t)
	cause, status, failed := j.causeOf(t)
	switch {
	case failed:
		j.reportFailure(t, cause, status)
	case !t.attempt.failing():
		// This turn clears the failures from before its session was created, and those of
		// background sessions, so the ones that still await their verdict are raised first.
		created := j.SessionCreatedAt(t.session.Subject)
		for _, other := range j.turns {
			if !t.session.Background && (other.endedAt.Before(created) || other.session.Background) && other.attempt.failing() {
				j.conclude(other)
			}
		}
		t.good = true
		if t.session.scheduled() && len(t.tools.loops) == 0 {
			j.warnings.Clear(catalog.TurnScheduledFailed.Code, "")
		}
		j.conditions.clearAfter(t, created)
		j.reportIncomplete(t, t.endedAt)
		j.reportFallback(t)
	}
}

// finish judges a turn that the agent no longer runs, whether or not its end was seen.
func (j *Judge) finish(t *Turn, now time.Time) {
	if t.Open() {
		if t.previous != nil && !t.attempt.failing() {
			t.attempt = *t.previous
		}
		switch {
		case t.attempt.failing():
		case t.calls.visibility == callsSeen:
			t.attempt.aborted = !t.attempt.complete
		case !t.attempt.streamed:
			t.state = StateJudged // nothing shows how it went
			j.clearWarnings(t)
		}
		t.end(now)
	}
	j.conclude(t)
}

// closeEarlierTurns ends the other turns of t's session, now that t has started.
func (j *Judge) closeEarlierTurns(t *Turn) {
	for _, earlier := range j.turns {
		if earlier != t && earlier.session.Subject == t.session.Subject {
			j.conclude(earlier)
			// Its end was missed. It runs again if it shows new work.
			if earlier.state == StateRunning && earlier.expectsEnd {
				earlier.state = StateJudged
				j.clearWarnings(earlier)
			}
		}
	}
}

// MayFallBack reports whether a turn's last call timed out, and it has a fallback that it has not tried.
func (j *Judge) MayFallBack(t *Turn) bool {
	return t.calls.failure.Cause.Class == report.ModelTimeout && !t.triedFallback && j.Models.hasFallback(t.session.Profile)
}

func (j *Judge) reportFailure(t *Turn, cause catalog.Cause, status int) {
	// Only this verdict knows what became of the fallbacks, and a scheduled run's warning leaves them out.
	if cause.Class == report.ModelTimeout && !j.FallbacksUnseen && !t.session.scheduled() {
		switch {
		case t.triedFallback:
			cause = catalog.TurnFallbacksTimedOut
		case j.Models.hasFallback(t.session.Profile):
			cause = catalog.TurnFallbackUntried
		default:
			cause = catalog.TurnTimedOut
		}
	}
	// A turn that runs again and fails the same way is reported once.
	if cause != t.failure {
		t.failure = cause
		j.raise(t, cause, catalog.Facts{Evidence: report.Evidence{HTTPStatus: status}}, t.endedAt)
	}
}

// reportFallback emits a notice that a fallback model answered. That takes both a good
// verdict and a [FallbackAnswered], which come in either order.
func (j *Judge) reportFallback(t *Turn) {
	fallback := t.fallback
	if !t.good || fallback == nil {
		return
	}
	t.fallback = nil
	warning := catalog.TurnFellBackUnnamed
	facts := catalog.Facts{Subject: t.session.Subject}
	if j.Models.contains(fallback.To) && j.Models.contains(fallback.From) {
		warning, facts.Name, facts.Other = catalog.TurnFellBack, fallback.To, fallback.From
	}
	j.emit(warning.Notice(facts))
}
