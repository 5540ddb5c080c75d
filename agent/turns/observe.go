package turns

import (
	"cmp"
	"time"
)

// MaxPause limits how long an announced pause defers a stall.
const MaxPause = time.Hour

// Observe applies facts to a turn in order, and reports what they show. Pass the facts
// of one event in one call, so that the turn is not judged on a part of them.
func (j *Judge) Observe(t *Turn, now time.Time, facts ...Fact) {
	for _, fact := range facts {
		if t.state != StateDismissed {
			j.apply(t, fact, now)
		}
	}
	t.keepParentsActive(now)
	if t.state == StateDismissed {
		j.clearWarnings(t)
		return
	}
	if t.attempt.succeeded() {
		j.conclude(t)
	}
	j.reportFallback(t)
}

func (j *Judge) apply(t *Turn, fact Fact, now time.Time) {
	switch f := fact.(type) {
	case Prompted:
		// This is not activity: a user who asks "are you there?" does not end a stall.
		t.origin = cmp.Or(t.origin, f.Origin)
		t.followsUp = t.followsUp || f.Origin == FromAgent
		if f.Origin == FromRecovery {
			j.noteResumed(t, now)
		}
	case Finished:
		j.finish(t, now)
	case Aborted:
		if t.Pending() && !t.attempt.exhausted {
			t.state, t.abortedAt = StateDismissed, now
		}
	case Dismissed:
		t.state = StateDismissed
	case NoCallYet:
		t.calls.visibility = noCalls
	case CallsUnseen:
		t.calls.visibility = callsUnseen
	default:
		t.noteActivity(now)
		if isProgress(fact) {
			j.clearStandstill(t)
		}
		j.applyActivity(t, fact, now)
	}
}

// applyActivity handles the facts that count in any state, even after the verdict.
func (j *Judge) applyActivity(t *Turn, fact Fact, now time.Time) {
	switch f := fact.(type) {
	case Activity:
		t.lastActivity = now.Add(min(max(f.Pause, 0), MaxPause))
	case Ended:
		t.end(now)
	case AttemptStarted:
		j.closeEarlierTurns(t)
		if j.compacting != nil && j.compacting != t && !j.compacting.Pending() {
			j.resetCompactions(j.compacting)
		}
		t.expectsEnd = !f.EndUnreported
		t.startAttempt()
	case Retrying:
		t.state = StateRunning
	case FallbackStarted:
		t.triedFallback = true
		t.startAttempt()
	case FallbackAnswered:
		t.fallback = &f
	case FallbacksExhausted:
		t.attempt.exhausted = true
		t.attempt.fail(f.Error)
		if t.good {
			t.state, t.good = StateRunning, false
		}
		t.end(now)
	case ToolStarted:
		t.state, t.previous = StateRunning, nil
		j.startTool(t, f, now)
	case ToolDescribed:
		t.tools.describe(ToolStarted(f))
	case ToolProgress:
		t.previous = nil
	case ToolFinished:
		t.previous, t.waitingSince, t.approvalSince, t.askedAt = nil, now, time.Time{}, time.Time{}
		j.finishTool(t, f, now)
		if t.good && (f.Result == ToolDenied || f.Result == ToolSandboxFailed) {
			// Some calls show only in a log, which may be read after the turn's end.
			j.reportIncomplete(t, now)
		}
	case SubAgentsCutOff:
		t.work.subAgentsCutOff += f.Count
		if t.good && f.Count > 0 {
			j.reportIncomplete(t, now)
		}
	case DenialsListed:
		t.work.correctDenials(f.Count)
	case Compacted:
		j.compacted(t)
	case LimitResets:
		t.limitResetsAt = f.At
	case ApprovalRequested:
		j.awaitApproval(t, now)
	case ReaderAsked:
		t.askedAt = now
	case LeftRunning:
		t.leftRunning = f
	case ApprovalAnswered:
		t.approvalSince, t.askedAt = time.Time{}, time.Time{}
		j.conditions.clearApproval(t)
	default:
		j.applyCallFact(t, fact, now)
		t.applyModelFact(fact)
	}
}

// applyCallFact follows the turn's model calls.
func (j *Judge) applyCallFact(t *Turn, fact Fact, now time.Time) {
	switch f := fact.(type) {
	case CallStarted:
		t.calls.visibility, t.calls.truncated = callsSeen, false
	case BytesReceived, ModelOutput:
		t.calls.failingSince = time.Time{}
	case CallFailed:
		j.callFailed(t, f, now)
	case CallSucceeded:
		t.calls.truncated = f.Truncated
		j.callSucceeded(t)
	case ModelAnswered:
		if t.calls.visibility != callsSeen {
			j.callSucceeded(t)
		}
	}
}

// applyModelFact adds evidence to the current attempt. After the verdict such facts only
// repeat what is known, or contradict it wrongly, so they are ignored.
func (t *Turn) applyModelFact(fact Fact) {
	if _, output := fact.(ModelOutput); output {
		t.previous = nil
	}
	if t.state == StateJudged {
		return
	}
	switch f := fact.(type) {
	case ModelOutput:
		t.attempt.streamed = true
	case ModelAnswered:
		// An agent can recover from an error without starting a new attempt.
		if t.state == StateRunning {
			t.attempt = attempt{streamed: t.attempt.streamed}
		}
		t.attempt.complete, t.attempt.truncated = f.Final, f.Truncated
	case ModelAborted:
		t.attempt.aborted = true
	case ModelError:
		t.attempt.fail(f)
	case AttemptEnded:
		t.attempt.end(f)
	}
}
