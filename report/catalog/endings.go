package catalog

import "github.com/clawguest/clawguest/report"

// How a provider turns down an account.
var (
	TurnSpendLimit = cause(Cause{ID: "turn_spend_limit", Class: report.ModelAuth, Reason: "spend_limit",
		Sentence: "model provider, or a proxy before it, refused the call because a spending limit has been reached",
		Remedy:   "Raise the limit on the key, project or organisation, or wait for its next period. Then send the prompt again."})
	TurnAccountDisabled = cause(Cause{ID: "turn_account_disabled", Class: report.ModelAuth, Reason: "account_disabled",
		Sentence: "model provider has disabled the account, or holds it until it is verified",
		Remedy:   "Have the account's owner settle that with the provider, or use another account's key. Then send the prompt again."})
	TurnCloudCredentials = cause(Cause{ID: "turn_cloud_credentials", Class: report.ModelAuth, Reason: "cloud_credentials",
		Sentence: "agent could not get credentials for the cloud that hosts its model",
		Remedy:   "Renew the cloud credentials that the sandbox is given, then send the prompt again."})

	TurnUsageLimit = cause(Cause{ID: "turn_usage_limit", Class: report.ModelRateLimited, Reason: "usage_limit",
		Sentence: "account has reached its plan's usage limit",
		Remedy:   "Wait until the limit resets, which can take hours or days, or move to a larger plan. Then send the prompt again."})
	// TurnUsageLimitResets takes its place where the agent gives the time.
	TurnUsageLimitResets = cause(Cause{ID: "turn_usage_limit_resets", Class: report.ModelRateLimited, Reason: "usage_limit",
		Sentence: "account has reached its plan's usage limit, which resets {duration} after this failure",
		Remedy:   "Wait until then, or move to a larger plan. Then send the prompt again."})
)

// How a provider turns down a request.
var (
	TurnRequestRejected = cause(Cause{ID: "turn_request_rejected", Class: report.ModelError, Reason: "provider_error",
		Sentence: "model provider answered with HTTP {http}, which rejects the request itself",
		Remedy:   "Check the provider's address and the model's settings, or start a new session. With --seal-to, the post-mortem has the error."})
	TurnSafetyRefusal = cause(Cause{ID: "turn_safety_refusal", Class: report.ModelError, Reason: "safety",
		Sentence: "model provider's safety policy stopped the request or its reply",
		Remedy:   "Reword the task in a new session, or use another model."})
	TurnCallBlocked = cause(Cause{ID: "turn_call_blocked", Class: report.ModelError, Reason: "blocked",
		Sentence: "a policy of the account's organisation denied the model call",
		Remedy:   "Ask the organisation's administrator to allow it, or change the task."})
	TurnImageRejected = cause(Cause{ID: "turn_image_rejected", Class: report.ModelError, Reason: "image_rejected",
		Sentence: "an image in the session is too large or cannot be read",
		Remedy:   "Start a new session, with a smaller image or without it."})
)

// How an agent gives up by itself.
var (
	TurnContextThrashing = cause(Cause{ID: "turn_context_thrashing", Class: report.ContextOverflow, Reason: "thrashing",
		Sentence: "agent gave up because its context filled again right after each compaction",
		Remedy:   "Start a new session, and have the agent read large files and outputs in parts, or use a model with a larger context."})
	TurnMalformedOutput = cause(Cause{ID: "turn_malformed_output", Class: report.ModelError, Reason: "malformed_output",
		Sentence: "agent gave up because the model's tool calls or structured replies were malformed each time",
		Remedy:   "Send the prompt again. If it keeps happening, simplify the schema or use another model."})
	TurnAgentError = cause(Cause{ID: "turn_agent_error", Class: report.ModelError, Reason: "agent_error",
		Sentence: "turn failed inside the agent, and not at the model's provider",
		Remedy:   "Send the prompt again in a new session. With --seal-to, the post-mortem has the error."})
	TurnLoopStopped = cause(Cause{ID: "turn_loop_stopped", Class: report.ToolErrorLoop, Reason: "stopped",
		Sentence: "agent stopped the turn, in which it kept making the same tool call",
		Remedy:   "Send a prompt that tells the agent to try another way, or give it what that call needs."})
	TurnDenialLimit = cause(Cause{ID: "turn_denial_limit", Class: report.ToolPolicyLoop, Reason: "denial_limit",
		Sentence: "agent ended the turn because too many of its tool calls were denied",
		Remedy:   "Allow those calls in the agent's permissions, or tell it to do without them."})
)

// How a turn reports success, though its work could not be done.
var (
	TurnAllDenied = cause(Cause{ID: "turn_all_denied", Class: report.TurnIncomplete, Reason: "denied",
		Sentence: "turn ended with no tool call carried out: every call was denied, {count} in all",
		Remedy:   "Allow the tools that the task needs in the agent's permissions, then send the prompt again."})
	TurnEditsDenied = cause(Cause{ID: "turn_edits_denied", Class: report.TurnIncomplete, Reason: "edits_denied",
		Sentence: "turn ended after its edits were denied, and none of them was made",
		Remedy:   "Allow edits in the agent's permissions, then send the prompt again."})
	TurnSandboxFailed = cause(Cause{ID: "turn_sandbox_failed", Class: report.TurnIncomplete, Reason: "sandbox",
		Sentence: "agent's own sandbox fails to start its commands",
		Remedy:   "Let the container create user namespaces, or turn the agent's own sandbox off and rely on the container. Then send the prompt again."})
	TurnSubAgentsCutOff = cause(Cause{ID: "turn_sub_agents_cut_off", Class: report.TurnIncomplete, Reason: "sub_agent_stopped",
		Sentence: "agent ended while sub-agents were still working, {count} in all",
		Remedy:   "Tell the agent to wait for its sub-agents, or raise its limit on that wait. Then send the prompt again."})
)

// TurnKeepsCompacting is the warning about a turn that fills its context again and again.
var TurnKeepsCompacting = warning(Warning{Code: "context_thrashing",
	Sentence: "turn has compacted its context {count} times with no edit between, and may be reading the same things again",
	Remedy:   "If the task is not one of long reading, split it, or use a model with a larger context."})
