package turns

import (
	"net/http"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// causeOf weighs the agent's account of a turn's last attempt against what was seen of its model calls.
func (j *Judge) causeOf(t *Turn) (cause catalog.Cause, status int, failed bool) {
	claimed, failed := t.attempt.cause()
	if failed && claimed == catalog.TurnFailed && t.previous != nil && !t.triedFallback {
		// A second try at the same model produced nothing, and only the first said why.
		claimed, _ = t.previous.cause()
	}
	call := t.calls.failure
	switch {
	case t.calls.visibility == callsSeen && call.Attempt > 0 && (!t.attempt.succeeded() || call.Cause == catalog.TurnSafetyRefusal):
		return refined(call, claimed), call.Status, true
	case t.calls.visibility == callsSeen && t.calls.truncated && !t.attempt.aborted:
		return catalog.TurnOutputLimit, 0, true
	case !failed:
		// A newer prompt may interrupt a turn, and that is asked for.
		replaced := j.Latest(func(other *Turn) bool { return other.session == t.session }) != t
		return catalog.TurnCutShort, 0, t.attempt.aborted && t.calls.visibility == callsSeen && !replaced
	case t.calls.visibility == callsSeen && (claimed.Class == report.ModelTimeout || t.attempt.aborted && t.attempt.maybeTimeout):
		return catalog.TurnDeadline, 0, true
	case t.calls.visibility == noCalls && (claimed.Class == report.ModelTimeout || claimed == catalog.TurnFailed):
		return catalog.TurnNoModelCall, 0, true
	case call.Attempt > 0 && claimed == catalog.TurnFailed:
		return call.Cause, call.Status, true
	}
	if earlier := j.earlierRefusal(t, claimed); earlier.Attempt > 0 {
		return earlier.Cause, earlier.Status, true
	}
	return claimed, t.attempt.status, true
}

// refined returns a failed call's cause. The agent's account counts only where the provider
// turned the request down with no known code, since the agent has read the words of that answer.
func refined(call CallFailed, claimed catalog.Cause) catalog.Cause {
	vague := call.Cause == catalog.TurnProviderStatus && call.Status < http.StatusInternalServerError || call.Cause == catalog.TurnProviderFailed
	if vague && slices.Contains([]catalog.Cause{catalog.TurnOverflowed, catalog.TurnUnpaid, catalog.TurnUnauthorized, catalog.TurnModelUnknown}, claimed) {
		return claimed
	}
	return call.Cause
}

// earlierRefusal returns the refused call that explains a turn with no call of its own, or the zero
// value. An agent stops calling a provider that has refused it, and repeats its own reading of that refusal.
func (j *Judge) earlierRefusal(t *Turn, claimed catalog.Cause) CallFailed {
	if t.calls.visibility == callsSeen || claimed.Class != report.ModelAuth && claimed.Class != report.ModelRateLimited {
		return CallFailed{}
	}
	last := j.Latest(func(other *Turn) bool {
		return other.calls.visibility == callsSeen && other.session.Profile == t.session.Profile && !other.session.Background
	})
	if last == nil || last.calls.failure.Status < http.StatusBadRequest || last.calls.failure.Status >= http.StatusInternalServerError {
		return CallFailed{}
	}
	return last.calls.failure
}
