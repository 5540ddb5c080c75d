package catalog

import "github.com/clawguest/clawguest/report"

// PolicyApplied is the detail of the config check when it passes.
var PolicyApplied = phrase("openclaw.json has the sandbox's policy")

// Why the policy cannot be put in OpenClaw's config. {name} is a file, or for
// PolicyWrongType a key.
var (
	PolicyConfigMissing = cause(Cause{
		ID: "policy_config_missing", Class: report.ConfigInvalid, Reason: "missing",
		Sentence: "OpenClaw's config {name} does not exist",
		Remedy:   "Write the config first, for example with openclaw onboard, or point OPENCLAW_CONFIG_PATH at it.",
	})
	PolicyConfigUnreadable = cause(Cause{
		ID: "policy_config_unreadable", Class: report.ConfigInvalid, Reason: "unreadable",
		Sentence: "OpenClaw's config {name} cannot be read",
		Remedy:   "Make it a regular file of at most 4 MiB that the agent's user can read.",
	})
	PolicyConfigMalformed = cause(Cause{
		ID: "policy_config_malformed", Class: report.ConfigInvalid, Reason: "syntax",
		Sentence: "OpenClaw's config {name} does not parse at line {count}",
		Remedy:   "Correct that line, and save the file as UTF-8. clawguest has left it as it was.",
	})
	PolicyBadInclude = cause(Cause{
		ID: "policy_bad_include", Class: report.ConfigInvalid, Reason: "include",
		Sentence: "an $include of OpenClaw's config cannot be resolved at {name}",
		Remedy:   "Check that each included file exists, parses, lies in the config's folder and does not include itself.",
	})
	PolicyWrongType = cause(Cause{
		ID: "policy_wrong_type", Class: report.ConfigInvalid, Reason: "wrong_type",
		Sentence: "{name} in OpenClaw's config must be {other}",
		Remedy:   correctOpenClawConfig,
	})
	PolicyUnwritable = cause(Cause{
		ID: "policy_unwritable", Class: report.ConfigInvalid, Reason: "unwritable",
		Sentence: "the policy cannot be written to {name}",
		Remedy:   "Let the agent's user write to that folder, and check that the disk has room and that nothing else keeps rewriting the file.",
	})
	PolicyReadOnly = cause(Cause{
		ID: "policy_read_only", Class: report.ConfigInvalid, Reason: "read_only",
		Sentence: "{name} must not be changed, as OPENCLAW_CONFIG_READONLY or OPENCLAW_NIX_MODE says",
		Remedy:   "Run the command without that variable, or change the config where it is managed.",
	})
	PolicyNewerState = cause(Cause{
		ID: "policy_newer_state", Class: report.ConfigInvalid, Reason: "newer_state",
		Sentence: "a newer clawguest wrote the policy in {name}",
		Remedy:   "Use that release, or run its policy remove first.",
	})
)

// Why a running agent may be without its guard.
var (
	PolicyOverwritten = cause(Cause{
		ID: "policy_overwritten", Class: report.PolicyDrift, Reason: "overwritten",
		Sentence: "openclaw.json was overwritten; the policy is back, but the gateway has not yet shown that the guard is live",
		Remedy:   "Wait for the gateway to reload, or restart the agent.",
	})
	PolicyNotLoaded = cause(Cause{
		ID: "policy_not_loaded", Class: report.PolicyDrift, Reason: "not_loaded",
		Sentence: "the gateway is running without the guard plugin",
		Remedy:   "Restart the agent. If that does not help, check that no wrapper script gives the gateway another config, and that its user owns clawguest's state folder.",
	})
	PolicyContested = cause(Cause{
		ID: "policy_contested", Class: report.PolicyDrift, Reason: "contested",
		Sentence: "another writer took the policy out of openclaw.json {count} times in a row, so clawguest is holding back",
		Remedy:   "Stop that writer or have it merge its changes, then run clawguest policy apply.",
	})
	PolicyUnrestorable = cause(Cause{
		ID: "policy_unrestorable", Class: report.PolicyDrift, Reason: "unrestorable",
		Sentence: "openclaw.json has changed and cannot be read or written, so the policy cannot be put back",
		Remedy:   "Have whatever changed it write valid JSON5 that the agent's user may replace. A restart of the agent names the fault.",
	})
)

// What is done about a config that cannot be written. {name} is a file.
var (
	PolicyInCopy = warning(Warning{
		Code:     "config_copied",
		Sentence: "OpenClaw's config is read-only, so the policy is in a copy that follows it, {name}",
		Remedy:   "Nothing is needed under clawguest run. Start any other gateway with OPENCLAW_CONFIG_PATH set to the copy.",
	})
	PolicyNotApplied = warning(Warning{
		Code:     "policy_not_applied",
		Sentence: "the gateway runs without the sandbox's policy, which cannot be written anywhere that it reads",
		Remedy:   "Point OPENCLAW_STATE_DIR and CLAWGUEST_STATE_DIR at folders that the agent's user can write, on a disk with room.",
	})
	PolicyAwaitsConfig = warning(Warning{
		Code:     "policy_not_applied",
		Sentence: "the gateway starts without the sandbox's policy, since it has yet to write its own config",
		Remedy:   "Nothing is needed. The policy is applied once the gateway is ready.",
	})
)

// Choices that will not work.
var (
	PolicyFallbackWithoutKey = warning(Warning{
		Code:     "fallback_without_key",
		Sentence: "fallback {name} will not answer: no key or auth profile was found for {other}",
		Remedy:   "Put the provider's key in the gateway's environment, or add an auth profile for it.",
	})
	PolicyChoicesWithheld = warning(Warning{
		Code:     "choices_withheld",
		Sentence: "the gateway exited as it started, so it is being run without {name}",
		Remedy:   "Choose a model whose provider needs no plugin download, or install that plugin in the image.",
	})
	PolicyFallbackUnknown = warning(Warning{
		Code:     "fallback_unknown",
		Sentence: "fallback {name} names no provider and is no alias in openclaw.json",
		Remedy:   "Write it as provider/model.",
	})
	PolicyFallbackReplyLost = warning(Warning{
		Code:     "fallback_reply_lost",
		Sentence: "on OpenClaw {name}, claw-bridge ends the turn when the primary model fails, so a fallback's reply is lost",
		Remedy:   "Use OpenClaw 2026.7.1-2 or later.",
	})
	PolicyTimeoutNotSet = warning(Warning{
		Code:     "model_timeout_not_set",
		Sentence: "the model timeout was not set for {name}, since OpenClaw may refuse a timeout for a provider that is not declared",
		Remedy:   "Declare the provider in models.providers, with its baseUrl and models.",
	})
	PolicyTimeoutWithoutModel = warning(Warning{
		Code:     "model_timeout_unused",
		Sentence: "the model timeout was not set, since openclaw.json names no model with its provider",
		Remedy:   "Set agents.defaults.model to provider/model.",
	})
	PolicyTimeoutOnCodex = warning(Warning{
		Code:     "model_timeout_not_set",
		Sentence: "the model timeout was not set for {name}, since that would move its models off the Codex runtime",
		Remedy:   "To have the timeout instead of Codex, set models.providers.openai.agentRuntime.id to openclaw.",
	})
	PolicyKeyIncluded = warning(Warning{
		Code:     "policy_key_included",
		Sentence: "{name} was not changed, since an $include supplies it in a form that cannot be added to",
		Remedy:   "Move that value into openclaw.json itself.",
	})
	PolicyGuardDisabled = warning(Warning{
		Code:     "guard_disabled",
		Sentence: "{name} in openclaw.json keeps the guard plugin from loading, so nothing ends a loop of elevated calls",
		Remedy:   "Change that key so that it admits clawguest-guard.",
	})
	PolicyOldRelease = warning(Warning{
		Code:     "openclaw_too_old",
		Sentence: "OpenClaw {name} is older than any release that the policy is known to work on",
		Remedy:   "Use OpenClaw 2026.5.20 or later.",
	})
)
