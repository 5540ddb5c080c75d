package settings

import (
	"time"

	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

// All lists the settings in the order of the manual.
func All() []Setting {
	return []Setting{
		{Group: State, Flag: "state-dir", Argument: "DIR", Path: true, Default: "~/.clawguest", Help: "folder of the journal, the lock and the plugin",
			set: one(text, func(s *Settings) *string { return &s.StateDir })},
		{Group: State, Flag: "id", Argument: "ID", Help: "the guest's id (default ELASTICCLAW_CLAW_ID, else NAMESPACE.POD from a service-account token, else the host name); a run beside the first has one such as ID~2",
			set: one(guestID, func(s *Settings) *string { return &s.ID })},

		{Group: Hub, Flag: "hub", Argument: "URL", Help: "hub to send reports to: grpc://, grpcs://, http:// or https://",
			set: one(text, func(s *Settings) *string { return &s.Hub })},
		{Group: Hub, Flag: "hub-token", Argument: "TOKEN", Secret: true, Help: "the guest's token for the hub",
			set: one(text, func(s *Settings) *string { return &s.HubToken })},
		{Group: Hub, Flag: "hub-token-file", Argument: "FILE", Path: true, Help: "file that holds the token instead, and may change during the run",
			set: one(text, func(s *Settings) *string { return &s.HubTokenFile })},
		{Group: Hub, Flag: "hub-ca", Argument: "FILE", Path: true, Help: "PEM file of a private CA to trust",
			set: one(text, func(s *Settings) *string { return &s.HubCA })},
		{Group: Hub, Flag: "hub-allow-cleartext", Help: "allow sending the token to another machine without TLS",
			set: one(boolean, func(s *Settings) *bool { return &s.HubAllowCleartext })},

		{Group: Gate, Flag: "workspace", Argument: "DIR", Path: true, Help: "folder of the repositories (default the current folder, or for OpenClaw its workspace)",
			set: one(text, func(s *Settings) *string { return &s.Workspace })},
		{Group: Gate, Flag: "repo", Plural: "repos", Argument: "SPEC", Help: "required repository: owner/name or a clone URL, with an optional =PATH",
			set: many(probes.ParseRepo, func(s *Settings) *[]probes.Repo { return &s.Repos })},
		{Group: Gate, Flag: "file", Plural: "files", Argument: "PATH", Help: "required file; a relative path starts at the workspace",
			set: many(text, func(s *Settings) *[]string { return &s.Files })},
		{Group: Gate, Flag: "tool", Plural: "tools", Argument: "NAME", Help: "required program, with an optional minimum version: node>=22.19",
			set: many(probes.ParseTool, func(s *Settings) *[]probes.Tool { return &s.Tools })},
		{Group: Gate, Flag: "env", Plural: "env", Argument: "NAME", Help: "required environment variable",
			set: many(variableName, func(s *Settings) *[]string { return &s.Env })},
		{Group: Gate, Flag: "require-submodules", Help: "fail, rather than warn, when a submodule is not checked out",
			set: one(boolean, func(s *Settings) *bool { return &s.RequireSubmodules })},
		{Group: Gate, Flag: "clone", Help: "clone the repositories that are missing",
			set: one(boolean, func(s *Settings) *bool { return &s.Clone })},
		{Group: Gate, Flag: "clone-base", Argument: "URL", Default: "https://github.com", Help: "where owner/name is cloned from",
			set: one(text, func(s *Settings) *string { return &s.CloneBase })},
		{Group: Gate, Flag: "clone-timeout", Argument: "D", Default: "10m", Help: "time allowed for cloning",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.CloneTimeout })},
		{Group: Gate, Flag: "wait", Argument: "D", Help: "keep checking for this long while something is missing",
			set: one(duration, func(s *Settings) *time.Duration { return &s.Wait })},
		{Group: Gate, Flag: "gate-timeout", Argument: "D", Default: "10s", Help: "time allowed for one round of checks",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.GateTimeout })},
		{Group: Gate, Flag: "openclaw", Help: "treat the agent as OpenClaw, whatever its command is called",
			set: one(boolean, func(s *Settings) *bool { return &s.OpenClaw })},
		{Group: Gate, Flag: "kind", Argument: "KIND", Default: KindAuto,
			Help: "the kind of agent: command, openclaw, stream, or auto, which knows OpenClaw by its name and a stream by its first lines",
			set:  one(choice(KindAuto, report.AgentKindCommand, report.AgentKindOpenClaw, report.AgentKindStream), func(s *Settings) *string { return &s.Kind })},

		{Group: Policy, Flag: "fallback", Plural: "fallbacks", Argument: "MODEL", Help: "provider/model to try after the primary",
			set: many(modelName, func(s *Settings) *[]string { return &s.Fallbacks })},
		{Group: Policy, Flag: "model-timeout", Argument: "D", Help: "time without a response after which OpenClaw gives up on a model",
			set: one(wholeSeconds, func(s *Settings) *time.Duration { return &s.ModelTimeout })},
		{Group: Policy, Flag: "elevated", Argument: "MODE", Help: "what to do from a turn's third elevated call on: drop (the flag; the default) or refuse (the call)",
			set: one(choice(ElevatedDrop, ElevatedRefuse), func(s *Settings) *string { return &s.Elevated })},

		{Group: Run, Flag: "label", Plural: "labels", Argument: "KEY=VALUE", Help: "label for the status and for webhooks, by which the hub can filter; at most 16",
			set: addLabel},
		{Group: Run, Flag: "restart", Argument: "WHEN", Default: RestartNever, Help: "restart the agent: never or on-failure",
			set: one(choice(RestartNever, RestartOnFailure), func(s *Settings) *string { return &s.Restart })},
		{Group: Run, Flag: "restart-limit", Argument: "N", Default: "5", Help: "maximum restarts in a row, for the agent and for each sidecar",
			set: one(count, func(s *Settings) *int { return &s.RestartLimit })},
		{Group: Run, Flag: "restart-delay", Argument: "D", Default: "500ms", Help: "delay before the first restart; it doubles, up to 30s",
			set: one(duration, func(s *Settings) *time.Duration { return &s.RestartDelay })},
		{Group: Run, Flag: "restart-refill", Argument: "D", Default: "5m", Help: "uptime after which the restart count resets",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.RestartRefill })},
		{Group: Run, Flag: "sidecar", Plural: "sidecars", Argument: "NAME=COMMAND", Help: "process to start once the agent is ready",
			set: many(sidecar, func(s *Settings) *[]Sidecar { return &s.Sidecars })},
		{Group: Run, Flag: "watch", Plural: "watch", Argument: "NAME", Help: "process that someone else starts; once seen, its absence is a failure",
			set: many(processName, func(s *Settings) *[]string { return &s.Watch })},
		{Group: Run, Flag: "deliver-timeout", Argument: "D",
			Help: "how long to keep trying the hub after the run has ended; by default 10m with --detach, otherwise 30s after a failure and 2s without one",
			set:  one(positiveDuration, func(s *Settings) *time.Duration { return &s.DeliverTimeout })},
		{Group: Run, Flag: "linger", Argument: "D", Help: "how long sidecars outlive the agent",
			set: one(duration, func(s *Settings) *time.Duration { return &s.Linger })},
		{Group: Run, Flag: "start-timeout", Argument: "D", Default: "100s", Help: "report a gateway that is not ready by then; also the deadline of --detach",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.StartTimeout })},
		{Group: Run, Flag: "unresponsive-after", Argument: "D", Default: "30s", Help: "report a ready gateway that does not answer for this long",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.UnresponsiveAfter })},
		{Group: Run, Flag: "kill-unresponsive", Argument: "D", Help: "kill a gateway that stays unresponsive for this much longer (default never)",
			set: one(duration, func(s *Settings) *time.Duration { return &s.KillUnresponsive })},
		{Group: Run, Flag: "stall-after", Argument: "D", Help: "report a run in which nothing moves for this long; the default depends on the agent, and an unknown command has none",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.StallAfter })},
		{Group: Run, Flag: "kill-stalled", Argument: "D", Help: "once a stall has lasted this long, end the stuck command, or else the agent with exit code 124 (default never)",
			set: one(duration, func(s *Settings) *time.Duration { return &s.KillStalled })},
		{Group: Run, Flag: "stop-timeout", Argument: "D", Default: "10s",
			Help: "time from SIGTERM to SIGKILL at a stop or a restart; if it is given, also after a signal from outside",
			set:  one(duration, func(s *Settings) *time.Duration { return &s.StopTimeout })},
		{Group: Run, Flag: "memory-guard", Argument: "MODE", Default: "auto",
			Help: "auto steers the kernel toward the agent's growing commands, and ends one first where the kernel would kill the whole sandbox; on always ends it first; off does neither",
			set:  one(choice("auto", "on", "off"), func(s *Settings) *string { return &s.MemoryGuard })},
		{Group: Run, Flag: "oom-quiet", Argument: "D", Default: "5m", Help: "time without another kill after which tool_oom_killed clears",
			set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.OOMQuiet })},
		{Group: Run, Flag: "log", Argument: "FILE", Path: true, Help: "file that the agent appends its output to, so that it outlives the guest",
			set: one(text, func(s *Settings) *string { return &s.Log })},
		{Group: Run, Flag: "log-limit", Argument: "SIZE", Default: "64MiB", Help: "disk space for the log; older bytes are dropped",
			set: one(size, func(s *Settings) *int64 { return &s.LogLimit })},
		{Group: Run, Flag: "termination-log", Argument: "FILE", Path: true, Help: "file to write the final failure to, for Kubernetes",
			set: one(text, func(s *Settings) *string { return &s.TerminationLog })},
		{Group: Run, Flag: "final-event", Help: "if the run fails while its reader waits, print a last line in the stream's own format that fails the turn with the cause",
			set: one(boolean, func(s *Settings) *bool { return &s.FinalEvent })},
		{Group: Run, Flag: "final-event-format", Argument: "NAME", Help: "the format of that line, where the command line does not show it, such as claude or codex-app-server",
			set: one(text, func(s *Settings) *string { return &s.FinalEventFormat })},
		{Group: Run, Flag: "final-event-wait", Argument: "D", Default: "1s", Help: "how long that line waits for the reader's first line on stdin, if the agent was never started",
			set: one(duration, func(s *Settings) *time.Duration { return &s.FinalEventWait })},
		{Group: Run, Flag: "seal-to", Plural: "seal-to", Argument: "RECIPIENT", Help: "age public key to encrypt post-mortems to; without one, none leaves the sandbox",
			set: many(ageRecipient, func(s *Settings) *[]string { return &s.SealTo })},
		{Group: Run, Flag: "stdin", Default: "true", Help: "pass standard input to the agent; --stdin=false gives it /dev/null, as --detach does",
			set: one(boolean, func(s *Settings) *bool { return &s.Stdin })},
		{Group: Run, Flag: "pty", Help: "run the agent on a terminal",
			set: one(boolean, func(s *Settings) *bool { return &s.PTY })},
		{Group: Run, Flag: "detach", Help: "return once the agent is ready or has failed; implies --log",
			set: one(boolean, func(s *Settings) *bool { return &s.Detach })},
	}
}

// one returns a setter that parses text into a field.
func one[T any](parse func(string) (T, error), field func(*Settings) *T) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		*field(s), err = parse(text)
		return err
	}
}

// many returns a setter that parses text and appends it to a list.
func many[T any](parse func(string) (T, error), field func(*Settings) *[]T) func(*Settings, string) error {
	return func(s *Settings, text string) error {
		item, err := parse(text)
		*field(s) = append(*field(s), item)
		return err
	}
}
