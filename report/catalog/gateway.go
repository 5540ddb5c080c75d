package catalog

import "github.com/clawguest/clawguest/report"

// The reasons that OpenClaw's gateway gives when it refuses to start.
var (
	StartConfigRefused = cause(Cause{ID: "start_config_refused", Class: report.ConfigInvalid, Reason: "refused",
		Sentence: "the gateway refused openclaw.json and did not start", Remedy: correctOpenClawConfig})
	GatewayNotLocal = cause(Cause{ID: "gateway_not_local", Class: report.ConfigInvalid, Reason: "gateway_mode",
		Sentence: "the gateway did not start, since gateway.mode in its config is not local",
		Remedy:   "Set gateway.mode to local in openclaw.json, or add --allow-unconfigured to the gateway's command."})
	GatewayWithoutAuth = cause(Cause{ID: "gateway_without_auth", Class: report.ConfigInvalid, Reason: "gateway_auth",
		Sentence: "the gateway refuses to listen beyond loopback without a secret",
		Remedy:   "Set OPENCLAW_GATEWAY_TOKEN and leave gateway.auth.mode out, or set gateway.bind to loopback."})
	GatewayWithoutPassword = cause(Cause{ID: "gateway_without_password", Class: report.ConfigInvalid, Reason: "gateway_auth",
		Sentence: "the gateway's auth mode is password, and it has none",
		Remedy:   "Set OPENCLAW_GATEWAY_PASSWORD, or gateway.auth.password in openclaw.json."})
	GatewayWithTwoSecrets = cause(Cause{ID: "gateway_with_two_secrets", Class: report.ConfigInvalid, Reason: "gateway_auth",
		Sentence: "the gateway's config has both a token and a password, and does not say which to use",
		Remedy:   "Set gateway.auth.mode to token or password in openclaw.json."})
	GatewaySecretMissing = cause(Cause{ID: "gateway_secret_missing", Class: report.ConfigInvalid, Reason: "secret_unresolved",
		Sentence: "the gateway cannot get a secret that its config refers to",
		Remedy:   "Give the sandbox each variable, file or program that openclaw.json names for a token or a key."})
	GatewayBadCertificate = cause(Cause{ID: "gateway_bad_certificate", Class: report.ConfigInvalid, Reason: "tls",
		Sentence: "the gateway can neither load nor make its TLS certificate",
		Remedy:   "Point gateway.tls.certPath and keyPath at a readable pair, or leave both out and install openssl in the image."})
	GatewayNewerState = cause(Cause{ID: "gateway_newer_state", Class: report.StartFailed, Reason: "newer_state",
		Sentence: "the gateway refuses state that a newer OpenClaw release wrote",
		Remedy:   "Install that release, or restore OpenClaw's folder from before the upgrade."})
	GatewayNeedsMigration = cause(Cause{ID: "gateway_needs_migration", Class: report.StartFailed, Reason: "needs_migration",
		Sentence: "the gateway refuses state that an older OpenClaw release wrote, until it is migrated",
		Remedy:   "Run openclaw doctor --fix --non-interactive in the sandbox's start-up, before clawguest run."})
)

// Why a gateway cannot have its port.
var (
	StartPortOwned = cause(Cause{ID: "start_port_owned", Class: report.PortInUse,
		Sentence: "port {port} is held by process {pid}, which clawguest did not start", Remedy: freeGatewayPort})
	StartPortTaken = cause(Cause{ID: "start_port_taken", Class: report.PortInUse, Reason: "owner_unknown",
		Sentence: "port {port} is held by a process that clawguest did not start", Remedy: freeGatewayPort})
)

const (
	freeGatewayPort       = "Stop that process, or change gateway.port."
	correctOpenClawConfig = "Correct openclaw.json. Run on a copy with the same release, openclaw config validate names the fault."
)

// Warnings about a gateway that is alive.
var (
	GatewayChannelDown = warning(Warning{Code: "channel_down",
		Sentence: "chat channel {name} is not connected; the gateway itself is alive",
		Remedy:   "Check the channel's token and that the sandbox can reach its service, or disable the channel in openclaw.json."})
	GatewayNotReady = warning(Warning{Code: "gateway_not_ready",
		Sentence: "the gateway is alive, but says that {name} is not ready",
		Remedy:   "Restart the agent if this lasts. If it comes back, run openclaw doctor --fix --non-interactive in the sandbox's start-up."})
	GatewaySecretUnknown = warning(Warning{Code: "turns_unwatched",
		Sentence: "turns are not being watched: the gateway's secret is not in a place that clawguest can read",
		Remedy:   "Put the same secret in OPENCLAW_GATEWAY_TOKEN, or in OPENCLAW_GATEWAY_PASSWORD if the auth mode is password or trusted-proxy."})
)

// The verdicts on a tool outside the range in the agent's package, {other}. {name} is the tool with its version.
var (
	GateToolBelowRange = cause(Cause{ID: "gate_tool_below_range", Class: report.ToolMissing, Reason: "too_old",
		Sentence: "tool {name} is older than the agent requires ({other})", Remedy: installInRange})
	GateToolUnsupported = cause(Cause{ID: "gate_tool_unsupported", Class: report.ToolMissing, Reason: "unsupported_version",
		Sentence: "tool {name} is not a version that the agent runs on ({other})", Remedy: installInRange})
)

const installInRange = "Install a version in that range in the image, first on the PATH that the agent gets."
