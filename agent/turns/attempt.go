package turns

import (
	"cmp"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// attempt collects the evidence on one try at a turn with one model. Several errors can
// describe one failure, some of them wrongly, so cause weighs them at the end.
type attempt struct {
	// streamed says that the model produced output, and complete that it finished its reply.
	streamed, complete bool
	failed, aborted    bool
	// truncated says that the last reply was cut at the model's output limit.
	truncated bool
	// exhausted says that no fallback is left to follow this attempt.
	exhausted bool

	// These hold the first value that any [ModelError] gave for the field of that name.
	status             int
	fromCode, fromText catalog.Cause
	maybeTimeout, raw  bool
}

func (a *attempt) failing() bool { return a.failed || a.aborted || a.truncated }

// succeeded reports whether the attempt gave a whole reply, so that no other will follow.
func (a *attempt) succeeded() bool { return !a.failing() && a.streamed && a.complete }

// fail adds an error to the evidence. Agents reword other errors as timeouts, so a raw
// message replaces a reworded timeout, and a reworded timeout never follows a raw message.
func (a *attempt) fail(e ModelError) {
	switch {
	case e.Raw && !a.raw && a.fromText == catalog.TurnCallTimedOut:
		a.fromText = e.FromText
	case e.Raw || !a.raw || e.FromText != catalog.TurnCallTimedOut:
		a.fromText = cmp.Or(a.fromText, e.FromText)
	}
	a.failed = true
	a.raw = a.raw || e.Raw
	a.maybeTimeout = a.maybeTimeout || e.MaybeTimeout
	a.fromCode = cmp.Or(a.fromCode, e.FromCode)
	a.status = cmp.Or(a.status, e.Status)
}

func (a *attempt) end(summary AttemptEnded) {
	a.aborted = a.aborted || summary.Aborted
	a.complete = a.complete || summary.Complete
	if summary.Error != nil && !a.aborted {
		a.fail(*summary.Error)
	}
}

// cause returns the best supported cause of the attempt's failure. An attempt that was
// aborted for no known reason has not failed.
func (a *attempt) cause() (cause catalog.Cause, failed bool) {
	if a.fromText.Class == report.ContextOverflow {
		return a.fromText, true
	}
	if a.fromCode == catalog.TurnProviderFailed {
		return cmp.Or(causeOfStatus(a.status), a.fromCode), true
	}
	cause = cmp.Or(a.fromCode, causeOfStatus(a.status), a.fromText)
	switch {
	case a.truncated && (cause.Class == "" || cause == catalog.TurnEmpty):
		return catalog.TurnOutputLimit, true
	case cause.Class != "":
		return cause, true
	case a.maybeTimeout && a.raw:
		return catalog.TurnProviderFailed, true
	case a.maybeTimeout:
		return catalog.TurnCallTimedOut, true
	default:
		return catalog.TurnFailed, a.failed && !a.aborted
	}
}
