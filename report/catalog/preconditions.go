package catalog

import "github.com/clawguest/clawguest/report"

// The verdicts on what a known agent's command line needs.
var (
	GateBypassAsRoot = cause(Cause{ID: "gate_bypass_as_root", Class: report.ConfigInvalid, Reason: "root",
		Sentence: "Claude Code refuses to skip its permission checks when it runs as root",
		Remedy:   "Run it as another user, or set IS_SANDBOX=1 in a sandbox that you can afford to lose."})
	GateBypassAllowed = phrase("the checks can be skipped")

	GateAgentSandboxBroken = cause(Cause{ID: "gate_agent_sandbox_broken", Class: report.ConfigInvalid, Reason: "agent_sandbox",
		Sentence: "Codex's own sandbox cannot start here, so every command would fail", Remedy: withoutAgentSandbox})
	GateAgentSandboxUnusable = warning(Warning{Code: "agent_sandbox_broken",
		Sentence: "Codex's own sandbox cannot start here, so it can answer questions and run no command in it", Remedy: withoutAgentSandbox})
	GateAgentSandboxWorks   = phrase("a command ran in it")
	GateAgentSandboxUntried = phrase("could not be tried")

	HooksNotRun = warning(Warning{Code: "hooks_not_run",
		Sentence: "clawguest's hooks are installed and the agent has not run them, so its model is not told of the sandbox's limits or of kills",
		Remedy:   "Run it without --bare. If your organisation manages its settings from a server, add the hooks there. Otherwise install them again."})
)

const withoutAgentSandbox = "Run it with -s danger-full-access, since it is in a sandbox already, or let the container create user namespaces."
