package catalog

import "github.com/clawguest/clawguest/report"

const retryToContinue = "Retry the turn, which asks the agent to continue."

// OpenClawRemedies name OpenClaw's settings, and `clawguest retry`, which works only with OpenClaw.
var OpenClawRemedies = remedies("openclaw", []remedy{
	{TurnTimedOut, "Retry the turn. Add a model with --fallback, or raise --model-timeout."},
	{TurnFallbacksTimedOut, "Retry the turn. Raise --model-timeout, or add a model from another provider with --fallback."},
	{TurnFallbackUntried, "Retry the turn, or raise --model-timeout."},
	{TurnUnauthorized, "Replace the provider's key, then retry the turn."},
	{TurnUnpaid, "Add credit to the provider's account, then retry the turn."},
	{TurnRateLimited, "Wait and retry the turn, or add another model with --fallback."},
	{TurnProviderFailed, "Retry the turn, or add another model with --fallback."},
	{TurnProviderStatus, "Retry the turn, or add another model with --fallback."},
	{TurnEmpty, "Retry the turn, or add another model with --fallback."},
	{TurnProviderUnreachable, "Check that the sandbox can reach the provider, then retry the turn."},
	{TurnModelUnknown, "Correct the model's name in openclaw.json, then retry the turn."},
	{TurnFailed, "Retry the turn. With --seal-to, the post-mortem has the error."},
	{TurnDeadline, "Raise agents.defaults.timeoutSeconds in openclaw.json, or retry the turn, which asks the agent to continue."},
	{TurnCutShort, retryToContinue},
	{TurnAwaitsApproval, "Answer the request. If nobody attends this agent, set tools.exec.ask to off in openclaw.json."},
	{TurnStalled, "Restart the agent. Set --model-timeout, so that OpenClaw gives up by itself."},
	{TurnRestarted, retryToContinue},
	{TurnUnended, retryToContinue},
	{turnAgentEnded[report.OOMKilled], retryToContinue},
	{turnAgentEnded[report.HeapExhausted], retryToContinue},
	{turnAgentEnded[report.Killed], retryToContinue},
	{turnAgentEnded[report.Crashed], retryToContinue},
	{turnAgentEnded[report.Exited], retryToContinue},
	{turnAgentVanished, retryToContinue},
})

// What the gateway does about an interrupted turn. No prompt may be sent while turn_resuming is active.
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

// Why the turns of a gateway are not being watched.
var (
	TurnsUnseen = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: no connection to the gateway on port {port}",
		Remedy:   "Check that no wrapper script gives the gateway another port or config than openclaw.json and the command line do."})
	TurnsUnseenCredentials = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: the gateway refuses the credentials in its config",
		Remedy:   "Restart the agent. If a wrapper script sets the secret, set it in clawguest's own environment instead."})
	TurnsUnseenRefused = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: the gateway does not admit an observer",
		Remedy:   "Use a newer clawguest, or an OpenClaw release that this one was tested on."})
	TurnsUnseenConfig = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: OpenClaw's config cannot be read",
		Remedy:   "Correct openclaw.json; openclaw config validate names the fault."})
)

// The prompt of a retry, and its outcomes.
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
	TurnRetryRefused    = phrase("the gateway refused the retry; send the prompt from a chat instead")
	TurnRetryUnanswered = phrase("the gateway did not confirm the retry; asking again cannot start a second turn")
)
