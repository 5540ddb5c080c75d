package catalog

import (
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/report"
)

// How a model call fails, and a turn with it.
var (
	TurnCallTimedOut = cause(Cause{ID: "turn_call_timed_out", Class: report.ModelTimeout, Reason: "timed_out",
		Sentence: "model call timed out"})
	// The next three take its place in the verdict on an agent that shows its fallbacks.
	TurnTimedOut = cause(Cause{ID: "turn_timed_out", Class: report.ModelTimeout, Reason: "no_fallback",
		Sentence: "model timeout: no fallback configured",
		Remedy:   "Retry the turn. If it keeps happening, give the agent a fallback model or a longer timeout."})
	TurnFallbacksTimedOut = cause(Cause{ID: "turn_fallbacks_timed_out", Class: report.ModelTimeout, Reason: "fallbacks_failed",
		Sentence: "model timeout: all fallbacks failed",
		Remedy:   "Retry the turn. If it keeps happening, give the agent a longer timeout, or a model from another provider."})
	TurnFallbackUntried = cause(Cause{ID: "turn_fallback_untried", Class: report.ModelTimeout, Reason: "fallback_not_tried",
		Sentence: "model timeout: the agent gave up without trying a fallback",
		Remedy:   "Retry the turn, or give the agent a longer timeout."})

	TurnUnauthorized = cause(Cause{ID: "turn_unauthorized", Class: report.ModelAuth, Reason: "refused",
		Sentence: "model provider refused the credentials, or there are none"})
	TurnUnpaid = cause(Cause{ID: "turn_unpaid", Class: report.ModelAuth, Reason: "billing",
		Sentence: "model provider refused the account for lack of credit",
		Remedy:   "Add credit to the provider's account, then send the prompt again."})
	TurnRateLimited = cause(Cause{ID: "turn_rate_limited", Class: report.ModelRateLimited,
		Sentence: "model provider is limiting requests"})
	TurnOverflowed = cause(Cause{ID: "turn_overflowed", Class: report.ContextOverflow,
		Sentence: "session does not fit the model's context"})

	TurnProviderFailed = cause(Cause{ID: "turn_provider_failed", Class: report.ModelError, Reason: "provider_error",
		Sentence: "model provider answered with an error"})
	TurnProviderStatus = cause(Cause{ID: "turn_provider_status", Class: report.ModelError, Reason: "provider_error",
		Sentence: "model provider answered with HTTP {http}"})
	TurnProviderUnreachable = cause(Cause{ID: "turn_provider_unreachable", Class: report.ModelError, Reason: "unreachable",
		Sentence: "connection to the model provider failed",
		Remedy:   "Check that the sandbox can reach the provider, then send the prompt again."})
	TurnIntercepted = cause(Cause{ID: "turn_intercepted", Class: report.ModelError, Reason: "intercepted",
		Sentence: "a proxy or firewall on the way to the model provider answered with HTTP {http}",
		Remedy:   "Check the provider's address, and let the sandbox through any proxy or firewall. Then send the prompt again."})
	TurnHistoryRejected = cause(Cause{ID: "turn_history_rejected", Class: report.ModelError, Reason: "history_rejected",
		Sentence: "model provider rejects the session's history, in which tool calls and results do not match",
		Remedy:   "Start a new session. Every turn in this one will fail the same way."})
	TurnModelUnknown = cause(Cause{ID: "turn_model_unknown", Class: report.ModelError, Reason: "unknown_model",
		Sentence: "model is unknown to the agent or to its provider",
		Remedy:   "Correct the model's name, then send the prompt again."})
	TurnEmpty = cause(Cause{ID: "turn_empty", Class: report.ModelError, Reason: "empty_reply",
		Sentence: "model ended the turn without a reply"})
	TurnOutputLimit = cause(Cause{ID: "turn_output_limit", Class: report.ModelError, Reason: "output_limit",
		Sentence: "model's reply was cut at its output limit",
		Remedy:   "Ask the agent to continue in smaller steps, or raise the model's limit on output tokens."})
	TurnFailed = cause(Cause{ID: "turn_failed", Class: report.ModelError, Reason: "unclassified",
		Sentence: "turn ended in an error of a kind that clawguest does not know",
		Remedy:   "Send the prompt again. With --seal-to, the post-mortem has the error."})
)

// How a turn fails while its model does not.
var (
	TurnLimitSpent = cause(Cause{ID: "turn_limit_spent", Class: report.ModelError, Reason: "turn_limit",
		Sentence: "agent stopped at its limit on the number of turns",
		Remedy:   "Raise that limit in the agent's command, or give it a smaller task."})
	TurnCostLimitSpent = cause(Cause{ID: "turn_cost_limit_spent", Class: report.ModelError, Reason: "cost_limit",
		Sentence: "agent stopped at its limit on cost",
		Remedy:   "Raise that limit in the agent's command, or give it a smaller task."})
	TurnDeadline = cause(Cause{ID: "turn_deadline", Class: report.TurnStalled, Reason: "deadline",
		Sentence: "turn met its own deadline, and no model call had timed out",
		Remedy:   "Raise the agent's limit on a turn's time, or ask it to continue."})
	TurnNoModelCall = cause(Cause{ID: "turn_no_model_call", Class: report.TurnStalled, Reason: "no_model_call",
		Sentence: "turn failed inside the agent, before any model was called",
		Remedy:   "Start a new session, since another process may hold this one. If that fails too, restart the agent."})
	TurnCutShort = cause(Cause{ID: "turn_cut_short", Class: report.TurnStalled, Reason: "ended_early",
		Sentence: "turn ended before its reply, though nobody cancelled it; the cause is unknown",
		Remedy:   "Send a prompt that asks the agent to continue."})
	TurnAwaitsApproval = cause(Cause{ID: "turn_awaits_approval", Class: report.TurnStalled, Reason: "approval",
		Sentence: "turn needs an approval for a tool call, and nobody has given it",
		Remedy:   "Answer the request. If nobody attends this agent, start it with approvals off."})

	TurnStalled = cause(Cause{ID: "turn_stalled", Class: report.TurnStalled,
		Sentence: "turn has been silent for {duration}, with no tool running"})
	TurnPrintsNothing = cause(Cause{ID: "turn_prints_nothing", Class: report.TurnStalled, Reason: "no_output",
		Sentence: "agent has printed nothing for {duration}, with no tool running; its model is silent, or is writing a long reply",
		Remedy:   "Wait if the reply may be long, and raise --stall-after. Otherwise restart the agent, and send the prompt again."})
)

// The loops of tool calls.
var (
	TurnElevatedLoop = cause(Cause{ID: "turn_elevated_loop", Class: report.ToolPolicyLoop,
		Sentence: "agent asked for elevated exec {count} times in one turn",
		Remedy:   "Tell the agent to do without elevated exec.",
		Guidance: "In this sandbox elevated exec is unavailable, and asking again will not change that. " +
			"Run each command with the exec tool and without the elevated flag. " +
			"If a step cannot be done that way, say so and go on with the rest of the task."})
	TurnDeniedLoop = cause(Cause{ID: "turn_denied_loop", Class: report.ToolPolicyLoop, Reason: "denied",
		Sentence: "agent's permissions denied {count} of its tool calls, with no progress between them",
		Remedy:   "Allow those calls in the agent's permissions, or tell it to do without them.",
		Guidance: "Your permissions deny those calls, and asking again will not change that. " +
			"If a step cannot be done without them, say so and go on with the rest of the task."})
	TurnErrorLoop = cause(Cause{ID: "turn_error_loop", Class: report.ToolErrorLoop,
		Sentence: "agent's {name} calls met the same error {count} times in one turn",
		Guidance: "Your {name} calls keep meeting the same error, so repeating them will not help. " +
			"Read the error, check the path or the command, and try another way. " +
			"If something that the task needs is missing, say so."})
	TurnMalformedLoop = cause(Cause{ID: "turn_malformed_loop", Class: report.ToolErrorLoop, Reason: "malformed",
		Sentence: "agent made {count} tool calls that were malformed and could not run",
		Remedy:   "Tell the agent to check its tools' names and parameters, or use a model that is better at calling tools.",
		Guidance: "Your tool calls are malformed, so they do not run. Check the tool's name and its required parameters."})
	TurnNoProgress = cause(Cause{ID: "turn_no_progress", Class: report.ToolErrorLoop, Reason: "no_progress",
		Sentence: "agent's {name} calls repeated one request {count} times, with the same result each time",
		Guidance: "Your {name} calls keep giving the same result, so repeating them will not help. " +
			"Use the result that you have, or try another way. If you are blocked, say so."})
)

func interruptedBy(reason, because string) Cause {
	return cause(Cause{ID: "turn_interrupted_" + reason, Class: report.TurnInterrupted, Reason: reason, Sentence: "turn was cut short because " + because})
}

// Why a turn was interrupted. The evidence's count is the tool calls that it had begun.
var (
	TurnRestarted = interruptedBy("restarted", "the agent was restarted")
	TurnUnended   = cause(Cause{ID: "turn_unended", Class: report.TurnInterrupted, Reason: "unwatched",
		Sentence: "turn stopped part of the way while no guest was watching, so the cause is unknown"})

	turnAgentEnded = map[report.Class]Cause{
		report.OOMKilled:     interruptedBy("oom_killed", "the agent was killed for lack of memory"),
		report.HeapExhausted: interruptedBy("heap_exhausted", "the agent ran out of JavaScript heap"),
		report.Killed:        interruptedBy("killed", "the agent was killed by a signal"),
		report.Crashed:       interruptedBy("crashed", "the agent crashed"),
		report.Exited:        interruptedBy("exited", "the agent exited"),
	}
	turnAgentVanished = interruptedBy("vanished", "the agent ended, for an unknown reason")
)

// TurnInterruptedBy returns the cause for a turn that was open when the agent died of that class.
func TurnInterruptedBy(death report.Class) Cause {
	return cmp.Or(turnAgentEnded[death], turnAgentVanished)
}

// Warnings and notices about turns.
var (
	TurnFellBack = warning(Warning{Code: "model_fallback",
		Sentence: "fallback {name} answered after {other} failed"})
	TurnFellBackUnnamed = warning(Warning{Code: "model_fallback",
		Sentence: "a fallback answered after the first model failed"})

	TurnCallFailed = warning(Warning{Code: "model_retrying",
		Sentence: "model call failed with {name} on attempt {count}, and the turn is not over yet"})
	TurnCallRefused = warning(Warning{Code: "model_retrying",
		Sentence: "model call failed with {name} (HTTP {http}) on attempt {count}, and the turn is not over yet"})
	TurnScheduledFailed = warning(Warning{Code: "scheduled_run_failed",
		Sentence: "a scheduled run failed with {name}, outside the sessions that people use"})
)

// IsLoop reports whether the class is a loop of tool calls. Its turn goes on, and ends by itself.
func IsLoop(class report.Class) bool {
	return class == report.ToolPolicyLoop || class == report.ToolErrorLoop
}

// IsFailedTurn reports whether the class is one that a turn did not survive, so that a retry may fix it.
func IsFailedTurn(class report.Class) bool {
	info, _ := class.Info()
	return info.ClearedBy == report.ByGoodTurn && !IsLoop(class)
}

// RetryCannotHelp reports whether a cause will come back until something is changed, though its class is retryable.
func RetryCannotHelp(c Cause) bool {
	return slices.Contains([]Cause{
		TurnHistoryRejected, TurnLimitSpent, TurnCostLimitSpent, TurnAwaitsApproval, TurnModelUnknown,
		TurnRequestRejected, TurnSafetyRefusal, TurnCallBlocked, TurnImageRejected,
	}, ForAnyAgent(c))
}
