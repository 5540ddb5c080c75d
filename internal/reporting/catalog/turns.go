package catalog

import (
	"cmp"

	"github.com/clawguest/clawguest/report"
)

// How a turn fails.
var (
	TurnTimedOut = cause(Cause{Class: report.ModelTimeout, Reason: "no_fallback",
		Sentence: "model timeout: no fallback configured"})
	TurnFallbacksTimedOut = cause(Cause{Class: report.ModelTimeout, Reason: "fallbacks_failed",
		Sentence: "model timeout: all fallbacks failed",
		Remedy:   "Retry the turn. Raise --model-timeout, or add a model from another provider with --fallback."})
	TurnFallbackUntried = cause(Cause{Class: report.ModelTimeout, Reason: "fallback_not_tried",
		Sentence: "model timeout: OpenClaw gave up without trying a fallback",
		Remedy:   "Retry the turn, or raise --model-timeout."})

	TurnUnauthorized = cause(Cause{Class: report.ModelAuth, Reason: "refused",
		Sentence: "model provider refused the credentials, or there are none"})
	TurnUnpaid = cause(Cause{Class: report.ModelAuth, Reason: "billing",
		Sentence: "model provider refused the account for lack of credit",
		Remedy:   "Add credit to the provider's account, then retry the turn."})
	TurnRateLimited = cause(Cause{Class: report.ModelRateLimited,
		Sentence: "model provider is limiting requests"})
	TurnOverflowed = cause(Cause{Class: report.ContextOverflow,
		Sentence: "session no longer fits the model's context, and compaction did not help"})

	TurnProviderFailed = cause(Cause{Class: report.ModelError, Reason: "provider_error",
		Sentence: "model provider answered with an error"})
	TurnProviderStatus = cause(Cause{Class: report.ModelError, Reason: "provider_error",
		Sentence: "model provider answered with HTTP {http}"})
	TurnProviderUnreachable = cause(Cause{Class: report.ModelError, Reason: "unreachable",
		Sentence: "connection to the model provider failed",
		Remedy:   "Check that the sandbox can reach the provider, then retry the turn."})
	TurnModelUnknown = cause(Cause{Class: report.ModelError, Reason: "unknown_model",
		Sentence: "model is unknown to OpenClaw or to its provider",
		Remedy:   "Correct the model's name in openclaw.json, then retry the turn."})
	TurnEmpty = cause(Cause{Class: report.ModelError, Reason: "empty_reply",
		Sentence: "model ended the turn without a reply"})
	TurnFailed = cause(Cause{Class: report.ModelError, Reason: "unclassified",
		Sentence: "turn ended in an error of a kind that clawguest does not know",
		Remedy:   "Read the agent's log for the error, then retry the turn."})

	TurnStalled = cause(Cause{Class: report.TurnStalled,
		Sentence: "turn has been silent for {duration}, with no tool running"})
	TurnElevatedLoop = cause(Cause{Class: report.ToolPolicyLoop,
		Sentence: "agent asked for elevated exec {count} times in one turn",
		Guidance: "In this sandbox elevated exec is unavailable, and asking again will not change that. " +
			"Run each command with the exec tool and without the elevated flag. " +
			"If a step cannot be done that way, say so and go on with the rest of the task."})
	TurnErrorLoop = cause(Cause{Class: report.ToolErrorLoop,
		Sentence: "agent's {name} calls met the same error {count} times in one turn",
		Guidance: "Your {name} calls keep meeting the same error, so repeating them will not help. " +
			"Read the error, check the path or the command, and try another way. " +
			"If something that the task needs is missing, say so."})
)

func interruptedBy(reason, because string) Cause {
	return cause(Cause{Class: report.TurnInterrupted, Reason: reason, Sentence: "turn was cut short because " + because})
}

// Why a turn was interrupted. The evidence's count is the tool calls that it had begun.
var (
	TurnRestarted = interruptedBy("restarted", "the agent was restarted")
	TurnUnended   = cause(Cause{Class: report.TurnInterrupted, Reason: "unwatched",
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

// What the gateway does about an interrupted turn. No prompt may be sent while turn_resuming is in force.
var (
	TurnMayResume = warning(Warning{Code: "turn_resuming",
		Sentence: "the gateway may resume the interrupted turn by itself",
		Remedy:   "Send no prompt yet. It decides within seconds."})
	TurnResuming = warning(Warning{Code: "turn_resuming",
		Sentence: "the gateway has resumed the interrupted turn by itself, and claw-bridge will drop that reply",
		Remedy:   "Send no prompt until that turn has ended."})
	TurnResumed = warning(Warning{Code: "turn_resumed",
		Sentence: "the gateway resumed the interrupted turn by itself, and claw-bridge drops such a reply",
		Remedy:   "Retry the turn, which asks the agent for its answer."})
)

// What is worth knowing about turns, and is no failure.
var (
	TurnFellBack = warning(Warning{Code: "model_fallback",
		Sentence: "fallback {name} answered after {other} failed"})
	TurnFellBackUnnamed = warning(Warning{Code: "model_fallback",
		Sentence: "a fallback answered after the first model failed"})

	TurnsUnseen = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: no connection to the gateway on port {port}",
		Remedy:   "Check that gateway.port is the port that the gateway listens on, at loopback and without TLS."})
	TurnsUnseenCredentials = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: the gateway refuses the credentials in its config",
		Remedy:   "Restart the agent, so that the gateway and openclaw.json agree."})
	TurnsUnseenRefused = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: the gateway does not admit an observer",
		Remedy:   "Read the agent's log for the reason. This OpenClaw release may need a newer clawguest."})
	TurnsUnseenConfig = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: OpenClaw's config cannot be read",
		Remedy:   "Correct openclaw.json; openclaw config validate names the fault."})
)

// What comes of a retry.
var (
	// TurnRetryPrompt goes to the agent, and is all that a retry can say to it.
	TurnRetryPrompt = phrase("Your last turn was cut short by a failure, and its answer did not arrive. " +
		"Check what is already done, then continue from there without repeating it. If the work is finished, give your final answer.")

	TurnRetried         = phrase("asked the session that failed with {name} to continue")
	TurnRetryNeedless   = phrase("no failed turn to retry")
	TurnRetryUsed       = phrase("that failure has been retried already")
	TurnRetryBusy       = phrase("a turn is running; retry once it has ended")
	TurnRetryResuming   = phrase("the gateway may resume the turn by itself; retry once it has")
	TurnRetryGone       = phrase("the failed session is no longer among the gateway's recent sessions")
	TurnRetryNoGateway  = phrase("cannot reach the gateway; retry once the agent is running")
	TurnRetryRefused    = phrase("the gateway refused the retry; its log says why")
	TurnRetryUnanswered = phrase("the gateway did not confirm the retry; asking again cannot start a second turn")
)

// IsLoop reports whether the class is a loop of tool calls. Its turn goes on, and ends by itself.
func IsLoop(class report.Class) bool {
	return class == report.ToolPolicyLoop || class == report.ToolErrorLoop
}

// IsFailedTurn reports whether the class is one that a turn did not survive, so that a retry may mend it.
func IsFailedTurn(class report.Class) bool {
	info, _ := class.Info()
	return info.ClearedBy == report.ByGoodTurn && !IsLoop(class)
}
