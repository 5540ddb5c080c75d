package report

import "slices"

// Class is the kind of a failure. The set is open: a receiver keeps and shows a
// class that it does not know.
type Class string

// The classes, each described by its [ClassInfo].
const (
	GuestLost Class = "guest_lost"

	OOMKilled     Class = "oom_killed"
	HeapExhausted Class = "heap_exhausted"
	Killed        Class = "killed"
	Crashed       Class = "crashed"
	Exited        Class = "exited"
	Terminated    Class = "terminated"
	Vanished      Class = "vanished"

	WorkspaceIncomplete Class = "workspace_incomplete"

	ConfigInvalid   Class = "config_invalid"
	ToolMissing     Class = "tool_missing"
	EnvMissing      Class = "env_missing"
	SandboxTooSmall Class = "sandbox_too_small"
	PortInUse       Class = "port_in_use"
	StartFailed     Class = "start_failed"
	StartTimeout    Class = "start_timeout"

	ModelTimeout Class = "model_timeout"

	DiskFull         Class = "disk_full"
	PidsExhausted    Class = "pids_exhausted"
	MemoryPressure   Class = "memory_pressure"
	Unresponsive     Class = "unresponsive"
	SidecarStopped   Class = "sidecar_stopped"
	PolicyDrift      Class = "policy_drift"
	ModelAuth        Class = "model_auth"
	ModelRateLimited Class = "model_rate_limited"
	ModelError       Class = "model_error"
	ContextOverflow  Class = "context_overflow"
	TurnStalled      Class = "turn_stalled"
	TurnInterrupted  Class = "turn_interrupted"
	TurnIncomplete   Class = "turn_incomplete"
	ToolPolicyLoop   Class = "tool_policy_loop"
	ToolErrorLoop    Class = "tool_error_loop"
	ToolOOMKilled    Class = "tool_oom_killed"
)

// Clearing is what ends a failure.
type Clearing string

// The clearing rules. A new run clears every failure, whatever its rule.
const (
	ByGuestReturn Clearing = "the guest's return"
	ByNewStart    Clearing = "the agent being ready again"
	ByCheck       Clearing = "that check passing"
	ByRecovery    Clearing = "the measure recovering"
	ByGoodTurn    Clearing = "a good turn"
	ByQuiet       Clearing = "five minutes without another"
)

// ClassInfo is what holds for every failure of a class.
type ClassInfo struct {
	Class     Class
	Status    Status
	ClearedBy Clearing
	// Retryable says that trying again unchanged may work.
	Retryable bool
	// Summary names nothing from the sandbox, so it is safe to show in public.
	Summary string
	Remedy  string
}

// A remedy must be of use once the sandbox is gone, and so points to what the hub holds.
const (
	sealHint   = " With --seal-to, the post-mortem also has the end of the output."
	startAgain = "Check the post-mortem, then start the agent again." + sealHint
)

// classes is in order of precedence: of two active failures, the earlier is shown.
var classes = []ClassInfo{
	{GuestLost, StatusOffline, ByGuestReturn, true, "the guest went silent with no failure known", "Check that the sandbox is running and can reach the hub, then start clawguest run again."},

	{OOMKilled, StatusStopped, ByNewStart, true, "the agent was killed for lack of memory", "Use a larger sandbox."},
	{HeapExhausted, StatusStopped, ByNewStart, true, "the agent ran out of JavaScript heap", "Raise --max-old-space-size in NODE_OPTIONS, or use a larger sandbox."},
	{Killed, StatusStopped, ByNewStart, true, "the agent was killed by a signal from outside", "Start the agent again. If it recurs, check whether the platform, or a command of the task, ends processes."},
	{Crashed, StatusStopped, ByNewStart, true, "the agent crashed", startAgain},
	{Exited, StatusStopped, ByNewStart, true, "the agent exited without being asked to", startAgain},
	{Terminated, StatusStopped, ByNewStart, true, "the platform ended the run", "Start a new run, and send the prompt again if its work was not finished."},
	{Vanished, StatusStopped, ByNewStart, true, "the agent ended, and the cause cannot be known", startAgain},

	{WorkspaceIncomplete, StatusWorkspaceIncomplete, ByCheck, false, "a required repository or file is unusable", "Put it in the workspace, then run the gate again."},

	{ConfigInvalid, StatusBootstrapFailed, ByCheck, false, "the agent's config cannot be used", "Correct the agent's config, then start it again."},
	{ToolMissing, StatusBootstrapFailed, ByCheck, false, "a required tool is missing or too old", "Install it in the image, on the PATH that the agent gets."},
	{EnvMissing, StatusBootstrapFailed, ByCheck, false, "a required environment variable is not set", "Set it in the sandbox's environment."},
	{SandboxTooSmall, StatusBootstrapFailed, ByCheck, false, "the sandbox has too little memory or disk to start", "Use a larger sandbox."},
	{PortInUse, StatusBootstrapFailed, ByNewStart, false, "another process holds the agent's port", "Stop that process, or give the agent another port."},
	{StartFailed, StatusBootstrapFailed, ByNewStart, true, "the agent could not be started", startAgain},
	{StartTimeout, StatusBootstrapFailed, ByNewStart, true, "the agent did not become ready in time", "Check the post-mortem, or allow longer with --start-timeout." + sealHint},

	{ModelTimeout, StatusModelTimeout, ByGoodTurn, true, "the model timed out", "Send the prompt again. If it keeps happening, check the provider's status or use another model."},

	{DiskFull, StatusDegraded, ByRecovery, false, "the disk is full", "Delete files in the sandbox, or use one with a larger disk."},
	{PidsExhausted, StatusDegraded, ByRecovery, false, "the sandbox cannot start more processes", "End stray processes, or raise the sandbox's pids limit."},
	{MemoryPressure, StatusDegraded, ByRecovery, false, "the sandbox is nearly out of memory", "Run fewer jobs at once, or use a larger sandbox."},
	{Unresponsive, StatusDegraded, ByRecovery, true, "the agent is alive, and does not respond", "Wait, since an agent can recover from a stall of several minutes, or restart it."},
	{SidecarStopped, StatusDegraded, ByRecovery, true, "a process that the agent needs has stopped", "Check the post-mortem, then start that process again." + sealHint},
	{PolicyDrift, StatusDegraded, ByRecovery, true, "the agent is running without its guard", "Restart the agent."},
	{ModelAuth, StatusDegraded, ByGoodTurn, false, "the model provider refused the credentials", "Replace the provider's key, then send the prompt again."},
	{ModelRateLimited, StatusDegraded, ByGoodTurn, true, "the model provider is limiting requests", "Wait and send the prompt again, or use another model."},
	{ModelError, StatusDegraded, ByGoodTurn, true, "a turn failed on its model or on a limit", "Send the prompt again, or use another model."},
	{ContextOverflow, StatusDegraded, ByGoodTurn, false, "the session no longer fits the model's context", "Start a new session, or use a model with a larger context."},
	{TurnStalled, StatusDegraded, ByGoodTurn, true, "a turn is making no progress", "Restart the agent, and send the prompt again."},
	{TurnInterrupted, StatusDegraded, ByGoodTurn, true, "a turn was cut short when the agent ended", "Send a prompt that asks the agent to continue."},
	{TurnIncomplete, StatusDegraded, ByGoodTurn, false, "the agent reported success, though its work could not be done", "Remove what stopped the agent, then ask it to continue."},
	{ToolPolicyLoop, StatusDegraded, ByGoodTurn, false, "the agent keeps making tool calls that are denied", "Tell the agent to do without what is denied."},
	{ToolErrorLoop, StatusDegraded, ByGoodTurn, false, "the agent keeps repeating a tool call to no effect", "Tell the agent to stop repeating that call, and what to try instead."},
	{ToolOOMKilled, StatusDegraded, ByQuiet, false, "a process in the sandbox was killed for lack of memory", "Run fewer jobs at once, or use a larger sandbox."},
}

// Classes lists the classes that this release knows, highest first.
func Classes() []ClassInfo { return slices.Clone(classes) }

// Info describes c, and reports whether this release knows it.
func (c Class) Info() (ClassInfo, bool) {
	if rank := c.rank(); rank < len(classes) {
		return classes[rank], true
	}
	return ClassInfo{Class: c}, false
}

// rank is c's place in the order of precedence. Unknown classes come last.
func (c Class) rank() int {
	for i := range classes {
		if classes[i].Class == c {
			return i
		}
	}
	return len(classes)
}
