package turns

import (
	"cmp"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// shownAttempts is how many failed calls in a row each get a report. After that, only every tenth does.
const shownAttempts = 10

// visibility says how much is seen of a turn's model calls.
type visibility uint8

const (
	// callsUnseen means that there is only the agent's account of the calls.
	callsUnseen visibility = iota
	// noCalls means that a call would have been seen, and that there has been none.
	noCalls
	// callsSeen means that each request and its answer are seen.
	callsSeen
)

// modelCalls tracks the model calls of one turn, across its attempts.
type modelCalls struct {
	visibility visibility
	// truncated says that the output limit cut the reply to the last call.
	truncated bool
	// failure is the latest failed call, until one succeeds. Its Attempt is then 0.
	failure CallFailed
	// failingSince is when the calls began to fail with no progress between them, or zero.
	failingSince time.Time
	// retrying says that failure has been reported, and that the turn is not over yet.
	retrying bool
}

// callFailed shows a failed call at once, without waiting for the turn's verdict.
func (j *Judge) callFailed(t *Turn, call CallFailed, now time.Time) {
	last := t.calls.failure
	call.Cause = cmp.Or(call.Cause, causeOfStatus(call.Status), catalog.TurnFailed)
	call.Attempt = cmp.Or(max(call.Attempt, 0), last.Attempt+1)
	t.calls.failure = call
	if t.good && call.Cause == catalog.TurnSafetyRefusal {
		// An agent may pass off what the filter let through as a whole reply, before the call's end is seen.
		t.state, t.good = StateEnding, false
		j.conclude(t)
	}
	if !t.Pending() || call == last {
		return
	}
	if t.calls.failingSince.IsZero() {
		t.calls.failingSince = now
	}
	repeated := t.calls.retrying && call.Cause == last.Cause
	if t.session.scheduled() || repeated && call.Attempt > shownAttempts && call.Attempt%shownAttempts != 0 {
		return
	}
	warning := catalog.TurnCallFailed
	if call.Status != 0 {
		warning = catalog.TurnCallRefused
	}
	t.calls.retrying = true
	j.warnings.Raise(warning.Note(catalog.Facts{
		Subject: t.session.Subject, Name: causeName(call.Cause), Evidence: report.Evidence{Count: int64(call.Attempt), HTTPStatus: call.Status},
	}))
}

func (j *Judge) callSucceeded(t *Turn) {
	t.calls.failure, t.calls.failingSince = CallFailed{}, time.Time{}
	j.clearWarnings(t)
}

// clearWarnings clears the warnings about what a turn is waiting on.
func (j *Judge) clearWarnings(t *Turn) {
	j.clearWaitWarning(t)
	if t.calls.retrying {
		t.calls.retrying = false
		j.warnings.Clear(catalog.TurnCallFailed.Code, t.session.Subject)
	}
}

// causeName returns a cause's class and reason, such as "model_auth/billing".
func causeName(cause catalog.Cause) string {
	return strings.TrimSuffix(string(cause.Class)+"/"+cause.Reason, "/")
}
