package turns

import (
	"cmp"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// shownAttempts is how many failed calls in a row each get a report. After that, one in so many does.
const shownAttempts = 10

// sight says how much is seen of a turn's model calls.
type sight uint8

const (
	// secondHand has only the agent's account of them.
	secondHand sight = iota
	// noCalls would have seen a call, and there has been none.
	noCalls
	// firstHand sees each request and its answer.
	firstHand
)

// modelCalls tracks the model calls of one turn, across its attempts.
type modelCalls struct {
	sight sight
	// truncated says that the output limit cut the reply to the last call.
	truncated bool
	// failure is the latest failed call, until one succeeds. Its Attempt is then 0.
	failure CallFailed
	// failingSince is when the calls began to fail with no progress between them, or zero.
	failingSince time.Time
	// warned says that the warning about failure is in force.
	warned bool
}

// callFailed shows a failed call at once, without waiting for the turn's verdict.
func (j *Judge) callFailed(t *Turn, call CallFailed, now time.Time) {
	last := t.calls.failure
	call.Cause = cmp.Or(call.Cause, causeOfStatus(call.Status), catalog.TurnFailed)
	call.Attempt = cmp.Or(max(call.Attempt, 0), last.Attempt+1)
	t.calls.failure = call
	if !t.Pending() || call == last {
		return
	}
	if t.calls.failingSince.IsZero() {
		t.calls.failingSince = now
	}
	if t.session.scheduled() || t.calls.warned && call.Cause == last.Cause && call.Attempt > shownAttempts && call.Attempt%shownAttempts != 0 {
		return
	}
	warning := catalog.TurnCallFailed
	if call.Status != 0 {
		warning = catalog.TurnCallRefused
	}
	t.calls.warned = true
	j.emit(warning.Warn(catalog.Facts{
		Subject: t.session.Subject, Name: causeName(call.Cause), Evidence: report.Evidence{Count: int64(call.Attempt), HTTPStatus: call.Status},
	}))
}

func (j *Judge) callSucceeded(t *Turn) {
	t.calls.failure, t.calls.failingSince = CallFailed{}, time.Time{}
	j.clearCallWarning(t)
}

func (j *Judge) clearCallWarning(t *Turn) {
	if t.calls.warned {
		t.calls.warned = false
		j.emit(catalog.TurnCallFailed.Clear(t.session.Subject))
	}
}

// causeName is a cause's class and reason, without what OpenClaw's verdict says of fallbacks.
func causeName(cause catalog.Cause) string {
	cause = catalog.ForAnyAgent(cause)
	return strings.TrimSuffix(string(cause.Class)+"/"+cause.Reason, "/")
}
