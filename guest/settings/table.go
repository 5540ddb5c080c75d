package settings

import (
	"time"

	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

// Topic is the settings that serve one purpose. Each is a section of the help and of the manual.
type Topic struct {
	Title    string
	Settings []Setting
}

// All lists the settings in the order of the manual.
func All() (all []Setting) {
	for _, topic := range Topics() {
		all = append(all, topic.Settings...)
	}
	return all
}

// Topics lists the settings by purpose. The last topic has those that every command takes.
func Topics() []Topic {
	return []Topic{
		{"Checks before the start", []Setting{
			{Group: Gate, Flag: "repo", Plural: "repos", Argument: "SPEC", Help: "require a checkout: owner/name or a clone URL, with an optional =PATH",
				set: many(probes.ParseRepo, func(s *Settings) *[]probes.Repo { return &s.Repos })},
			{Group: Gate, Flag: "file", Plural: "files", Argument: "PATH", Help: "require a file; a relative path starts at the workspace",
				set: many(text, func(s *Settings) *[]string { return &s.Files })},
			{Group: Gate, Flag: "tool", Plural: "tools", Argument: "NAME", Help: "require a program, with an optional minimum version, as in node>=22.19",
				set: many(probes.ParseTool, func(s *Settings) *[]probes.Tool { return &s.Tools })},
			{Group: Gate, Flag: "env", Plural: "env", Argument: "NAME", Help: "require an environment variable",
				set: many(variableName, func(s *Settings) *[]string { return &s.Env })},
			{Group: Gate, Flag: "workspace", Argument: "DIR", Path: true, Help: "folder that holds the checkouts (default the current folder, or OpenClaw's workspace)",
				set: one(text, func(s *Settings) *string { return &s.Workspace })},
			{Group: Gate, Flag: "require-submodules", Help: "fail, rather than warn, when a submodule is not checked out",
				set: one(boolean, func(s *Settings) *bool { return &s.RequireSubmodules })},
			{Group: Gate, Flag: "clone", Help: "clone the repositories that are missing",
				set: one(boolean, func(s *Settings) *bool { return &s.Clone })},
			{Group: Gate, Flag: "clone-base", Argument: "URL", Default: "https://github.com", Help: "where to clone owner/name from",
				set: one(text, func(s *Settings) *string { return &s.CloneBase })},
			{Group: Gate, Flag: "clone-timeout", Argument: "D", Default: "10m", Help: "time allowed for cloning",
				set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.CloneTimeout })},
			{Group: Gate, Flag: "wait", Argument: "D", Help: "keep checking for this long while something is missing",
				set: one(duration, func(s *Settings) *time.Duration { return &s.Wait })},
			{Group: Gate, Flag: "gate-timeout", Argument: "D", Default: "10s", Help: "time allowed for one round of checks",
				set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.GateTimeout })},
		}},
		{"Stalls", []Setting{
			{Group: Run, Flag: "stall-after", Argument: "D",
				Help: "report a stall when nothing has moved for this long (default 5m for Claude Code, Codex and ACP, by the model timeout for OpenClaw, and never for other commands)",
				set:  one(positiveDuration, func(s *Settings) *time.Duration { return &s.StallAfter })},
			{Group: Run, Flag: "kill-stalled", Argument: "D",
				Help: "once a stall has lasted this long, end the stuck command; if the agent itself is stuck, end it and exit with 124 (default never)",
				set:  one(duration, func(s *Settings) *time.Duration { return &s.KillStalled })},
		}},
		{"Memory", []Setting{
			{Group: Run, Flag: "memory-guard", Argument: "MODE", Default: "auto",
				Help: "keep the agent alive when its commands use up the memory: auto has the kernel kill the growing command, or ends it first where the whole sandbox would be killed; on always ends it first; off does nothing",
				set:  one(choice("auto", "on", "off"), func(s *Settings) *string { return &s.MemoryGuard })},
			{Group: Run, Flag: "oom-quiet", Argument: "D", Default: "5m", Help: "clear tool_oom_killed after this long without another kill",
				set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.OOMQuiet })},
		}},
		{"Restarting and stopping", []Setting{
			{Group: Run, Flag: "restart", Argument: "WHEN", Default: RestartNever, Help: "when to restart the agent: never or on-failure",
				set: one(choice(RestartNever, RestartOnFailure), func(s *Settings) *string { return &s.Restart })},
			{Group: Run, Flag: "restart-limit", Argument: "N", Default: "5", Help: "maximum restarts in a row, for the agent and for each sidecar",
				set: one(count, func(s *Settings) *int { return &s.RestartLimit })},
			{Group: Run, Flag: "restart-delay", Argument: "D", Default: "500ms", Help: "delay before the first restart; it doubles, up to 30s",
				set: one(duration, func(s *Settings) *time.Duration { return &s.RestartDelay })},
			{Group: Run, Flag: "restart-refill", Argument: "D", Default: "5m", Help: "uptime after which the restart count resets",
				set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.RestartRefill })},
			{Group: Run, Flag: "stop-timeout", Argument: "D", Default: "10s",
				Help: "time from SIGTERM to SIGKILL at a stop or a restart; if you set it, it also applies to a signal from outside",
				set:  one(duration, func(s *Settings) *time.Duration { return &s.StopTimeout })},
		}},
		{"Input and output", []Setting{
			{Group: Run, Flag: "detach",
				Help: "run in the background, and return once the agent is ready or has failed; its output goes to --log, or to agent.log in the state folder",
				set:  one(boolean, func(s *Settings) *bool { return &s.Detach })},
			{Group: Run, Flag: "log", Argument: "FILE", Path: true, Help: "append the agent's output to this file; the agent then keeps working even if clawguest is killed",
				set: one(text, func(s *Settings) *string { return &s.Log })},
			{Group: Run, Flag: "log-limit", Argument: "SIZE", Default: "64MiB", Help: "disk space for the log; older output is dropped",
				set: one(size, func(s *Settings) *int64 { return &s.LogLimit })},
			{Group: Run, Flag: "stdin", Default: "true", Help: "pass standard input to the agent; --stdin=false gives it /dev/null, as --detach does",
				set: one(boolean, func(s *Settings) *bool { return &s.Stdin })},
			{Group: Run, Flag: "pty", Help: "run the agent on a terminal",
				set: one(boolean, func(s *Settings) *bool { return &s.PTY })},
		}},
		{"Telling the caller why a run failed", []Setting{
			{Group: Run, Flag: "final-event", Help: "if the run fails in or before a turn, print one last event with the cause, in the agent's own JSON format",
				set: one(boolean, func(s *Settings) *bool { return &s.FinalEvent })},
			{Group: Run, Flag: "final-event-format", Argument: "NAME",
				Help: "the format of that event, such as claude or codex-app-server, if the command line does not show it",
				set:  one(text, func(s *Settings) *string { return &s.FinalEventFormat })},
			{Group: Run, Flag: "final-event-wait", Argument: "D", Default: "1s",
				Help: "if the agent never started, how long to wait for the caller's first line on stdin before printing that event",
				set:  one(duration, func(s *Settings) *time.Duration { return &s.FinalEventWait })},
			{Group: Run, Flag: "termination-log", Argument: "FILE", Path: true, Help: "write the final failure to this file, for Kubernetes",
				set: one(text, func(s *Settings) *string { return &s.TerminationLog })},
		}},
		{"Other processes", []Setting{
			{Group: Run, Flag: "sidecar", Plural: "sidecars", Argument: "NAME=COMMAND", Help: "start this process once the agent is ready",
				set: many(sidecar, func(s *Settings) *[]Sidecar { return &s.Sidecars })},
			{Group: Run, Flag: "watch", Plural: "watch", Argument: "NAME", Help: "report a failure if this process, which something else starts, disappears",
				set: many(processName, func(s *Settings) *[]string { return &s.Watch })},
			{Group: Run, Flag: "linger", Argument: "D", Help: "how long sidecars keep running after the agent has ended",
				set: one(duration, func(s *Settings) *time.Duration { return &s.Linger })},
		}},
		{"Kind of agent", []Setting{
			{Group: Gate, Flag: "kind", Argument: "KIND", Default: KindAuto,
				Help: "command, openclaw, stream (Claude Code, Codex or ACP), or auto, which recognises OpenClaw by its name and a stream by its first lines",
				set:  one(choice(KindAuto, report.AgentKindCommand, report.AgentKindOpenClaw, report.AgentKindStream), func(s *Settings) *string { return &s.Kind })},
			{Group: Gate, Flag: "openclaw", Help: "the same as --kind openclaw",
				set: one(boolean, func(s *Settings) *bool { return &s.OpenClaw })},
		}},
		{"OpenClaw", []Setting{
			{Group: Policy, Flag: "fallback", Plural: "fallbacks", Argument: "MODEL", Help: "provider/model to try when the primary model fails",
				set: many(modelName, func(s *Settings) *[]string { return &s.Fallbacks })},
			{Group: Policy, Flag: "model-timeout", Argument: "D", Help: "time without a response after which OpenClaw gives up on a model",
				set: one(wholeSeconds, func(s *Settings) *time.Duration { return &s.ModelTimeout })},
			{Group: Policy, Flag: "elevated", Argument: "MODE",
				Help: "from a turn's third elevated command on, drop runs it as an ordinary one and refuse rejects it (default drop)",
				set:  one(choice(ElevatedDrop, ElevatedRefuse), func(s *Settings) *string { return &s.Elevated })},
			{Group: Run, Flag: "start-timeout", Argument: "D", Default: "100s", Help: "report a gateway that is not ready after this long; also limits the wait of --detach",
				set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.StartTimeout })},
			{Group: Run, Flag: "unresponsive-after", Argument: "D", Default: "30s", Help: "report a ready gateway that does not answer for this long",
				set: one(positiveDuration, func(s *Settings) *time.Duration { return &s.UnresponsiveAfter })},
			{Group: Run, Flag: "kill-unresponsive", Argument: "D", Help: "kill a gateway that stays unresponsive for this much longer (default never)",
				set: one(duration, func(s *Settings) *time.Duration { return &s.KillUnresponsive })},
		}},
		{"Reporting to a hub", []Setting{
			{Group: Hub, Flag: "hub", Argument: "URL", Help: "the hub's address: grpc://, grpcs://, http:// or https://; put the token in CLAWGUEST_HUB_TOKEN",
				set: one(text, func(s *Settings) *string { return &s.Hub })},
			{Group: Hub, Flag: "hub-token", Argument: "TOKEN", Secret: true, Help: "the guest's token for the hub",
				set: one(text, func(s *Settings) *string { return &s.HubToken })},
			{Group: Hub, Flag: "hub-token-file", Argument: "FILE", Path: true, Help: "read the token from this file instead; it may change during the run",
				set: one(text, func(s *Settings) *string { return &s.HubTokenFile })},
			{Group: Hub, Flag: "hub-ca", Argument: "FILE", Path: true, Help: "PEM file of a private CA to trust",
				set: one(text, func(s *Settings) *string { return &s.HubCA })},
			{Group: Hub, Flag: "hub-allow-cleartext", Help: "allow sending the token to another machine without TLS",
				set: one(boolean, func(s *Settings) *bool { return &s.HubAllowCleartext })},
			{Group: Run, Flag: "label", Plural: "labels", Argument: "KEY=VALUE", Help: "label for finding the run at the hub and in webhooks; at most 16",
				set: addLabel},
			{Group: Run, Flag: "seal-to", Plural: "seal-to", Argument: "RECIPIENT",
				Help: "send post-mortems to the hub, encrypted to this age public key; without one, none is sent",
				set:  many(ageRecipient, func(s *Settings) *[]string { return &s.SealTo })},
			{Group: Run, Flag: "deliver-timeout", Argument: "D",
				Help: "how long to keep trying the hub after the run has ended (default 30s after a failure, 2s otherwise, and 10m with --detach)",
				set:  one(positiveDuration, func(s *Settings) *time.Duration { return &s.DeliverTimeout })},
		}},
		{"General", []Setting{
			{Group: State, Flag: "id", Argument: "ID",
				Help: "the guest's name at the hub, or which of several runs is meant, such as ID~2 (default ELASTICCLAW_CLAW_ID, else NAMESPACE.POD from a service-account token, else the host name)",
				set:  one(guestID, func(s *Settings) *string { return &s.ID })},
			{Group: State, Flag: "state-dir", Argument: "DIR", Path: true, Default: "~/.clawguest", Help: "folder in which clawguest keeps its reports and other files",
				set: one(text, func(s *Settings) *string { return &s.StateDir })},
		}},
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
