package turnwatch

import (
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

func isLifecycle(e *wsclient.Event) bool { return e.Name == wsclient.Agent && e.Stream == "lifecycle" }

func isStart(e *wsclient.Event) bool { return isLifecycle(e) && e.Phase == "start" }

// isAbort reports whether someone cancelled the turn. It ignores the flag "aborted",
// which timeouts set too.
func isAbort(e *wsclient.Event) bool {
	aborted := e.Name == wsclient.Chat && e.State == "aborted" || isLifecycle(e) && e.Ending.Status == "cancelled"
	return aborted && e.Ending.StopReason != "timeout"
}

// translate returns the facts that an event gives about its turn.
func (tr *tracker) translate(t *turns.Turn, e *wsclient.Event) (facts []turns.Fact) {
	e = tr.runs[t].withoutPassedOverflow(e)
	switch {
	case e.Heartbeat:
		return []turns.Fact{turns.Dismissed{}}
	case e.Name == wsclient.Transcript && e.Message.Role != "assistant":
		return []turns.Fact{turns.Prompted{Origin: e.Message.Origin}}
	case isAbort(e):
		// 2026.7.1 also sends this after it has run out of models, where the judge ignores it.
		facts = append(facts, turns.Aborted{})
	}
	switch {
	case isLifecycle(e):
		facts = append(facts, lifecycleFacts(e, tr.runs[t].compacted)...)
	case e.Name == wsclient.ToolUse:
		facts = append(facts, toolFacts(e.Phase, e.Tool)...)
	case e.Stream == "approval" && e.Phase == "requested":
		facts = append(facts, turns.ApprovalRequested{})
	case e.Stream == "approval" && e.Phase == "resolved":
		facts = append(facts, turns.ApprovalAnswered{})
	case e.Stream == "assistant":
		facts = append(facts, turns.ModelOutput{})
	case e.Stream == "run_status" && e.Phase == "retrying":
		facts = append(facts, turns.Retrying{})
	case e.Stream == "compaction" && t.Pending() && t.Failing():
		// OpenClaw compacts the context after an overflow, which takes a model call of its own.
		tr.runs[t].compacted = true
		facts = append(facts, turns.Retrying{})
		if e.Phase == "end" {
			facts = append(facts, turns.Ended{})
		}
	case e.Name == wsclient.Transcript:
		facts = append(facts, replyFacts(e.Message)...)
	case e.Name == wsclient.Chat && e.State == "error" && (t.Open() || t.Failing()):
		// The condition leaves out the chat error that 2026.7.1 sends after a good turn.
		facts = append(facts, modelError(e.Ending.Kind, e.Ending.Error), turns.Ended{})
	}
	// The delay is clamped before it is converted, which could overflow.
	delayMS := min(max(e.RetryDelayMS, 0), float64(turns.MaxPause.Milliseconds()))
	return append(facts, turns.Activity{Pause: time.Duration(delayMS) * time.Millisecond})
}

// withoutPassedOverflow corrects the last events of a run that has recovered from an overflow. 2026.7.35 ends
// such a run with the overflow's error, even after a whole reply.
func (r *run) withoutPassedOverflow(e *wsclient.Event) *wsclient.Event {
	if isStart(e) || isLifecycle(e) && e.Phase == "finishing" {
		r.overflowPassed = r.compacted && !isStart(e) && e.Ending.Error == ""
	}
	if !r.overflowPassed || causeOfText(e.Ending.Error) != catalog.TurnOverflowed {
		return e
	}
	corrected := *e
	corrected.Ending.Error, corrected.Ending.Kind = "", ""
	if isLifecycle(e) && e.Ending.StopReason == "stop" {
		corrected.Phase = "end"
	}
	return &corrected
}

func lifecycleFacts(e *wsclient.Event, compacted bool) []turns.Fact {
	switch e.Phase {
	case "start":
		// 2026.5.20 reports no end for an attempt that follows compaction.
		return []turns.Fact{turns.AttemptStarted{EndUnreported: compacted}}
	case "fallback_step":
		return fallbackFacts(e.Fallback)
	case "waiting-approval":
		return []turns.Fact{turns.ApprovalRequested{}}
	case "finishing":
		return endingFacts(e.Ending)
	case "error":
		facts := append([]turns.Fact{modelError(e.Ending.Kind, e.Ending.Error)}, endingFacts(e.Ending)...)
		return append(facts, turns.Ended{})
	case "end":
		return append(endingFacts(e.Ending), turns.Ended{})
	default:
		return nil
	}
}

func endingFacts(ending wsclient.Ending) []turns.Fact {
	summary := turns.AttemptEnded{Complete: ending.StopReason == "stop", Aborted: ending.Aborted}
	if ending.Error != "" {
		summary.Error = new(modelError(ending.Kind, ending.Error))
	}
	if ending.TimeoutPhase != "" || ending.StopReason == "timeout" {
		return []turns.Fact{summary, turns.ModelError{MaybeTimeout: true}}
	}
	return []turns.Fact{summary}
}

func fallbackFacts(step wsclient.Fallback) []turns.Fact {
	switch step.Outcome {
	case "next_fallback":
		return []turns.Fact{turns.FallbackStarted{}}
	case "chain_exhausted":
		return []turns.Fact{turns.FallbacksExhausted{Error: rawModelError(step.Reason, step.Detail)}}
	case "succeeded":
		return []turns.Fact{turns.FallbackAnswered{From: step.From, To: step.To}}
	default:
		return nil
	}
}

// replyFacts translates an assistant's message in a transcript.
func replyFacts(m wsclient.Message) []turns.Fact {
	switch m.StopReason {
	case "error":
		return []turns.Fact{rawModelError("", m.Error)}
	case "aborted":
		// A watchdog and a person both abort a call. Only the message tells which.
		if e := rawModelError("", m.Error); e.FromText == catalog.TurnCallTimedOut {
			return []turns.Fact{turns.ModelAborted{}, e}
		}
		return []turns.Fact{turns.ModelAborted{}}
	case "stop", "length", "toolUse":
		return []turns.Fact{turns.ModelAnswered{Final: m.StopReason != "toolUse", Truncated: m.StopReason == "length"}}
	default:
		return nil
	}
}
