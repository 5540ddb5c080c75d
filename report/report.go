package report

import "time"

// Kind says what a report tells, and so which of its fields are set.
type Kind string

// The kinds of report. A fold ignores a kind that it does not know.
const (
	// KindRunStarted opens a run and forgets all but the last failure. It sets Run, and Labels if the operator gave any.
	KindRunStarted Kind = "run_started"
	// KindRunEnded says that `clawguest run` is exiting. It sets Run.
	KindRunEnded Kind = "run_ended"
	// KindAgent corrects what the run says of its agent, which a stream tells only
	// once it has begun. It sets Run's AgentKind, AgentName, AgentVersion, Unprompted and NoRestart.
	KindAgent Kind = "agent"
	// KindChecks records check results or capabilities. A check that does not
	// fail clears the failure whose subject is its name.
	KindChecks Kind = "checks"
	// KindProcess records a process's new state. It sets Process.
	KindProcess Kind = "process"
	// KindFailure raises Failure. It also sets Process when the failure ended
	// one, so that no reader sees a death without its cause.
	KindFailure Kind = "failure"
	// KindRecovered clears the failure that Recovery names.
	KindRecovered Kind = "recovered"
	// KindWarning raises Warning.
	KindWarning Kind = "warning"
	// KindWarningCleared clears the warning with Warning's code and subject.
	KindWarningCleared Kind = "warning_cleared"
	// KindNotice records an event that is no failure and changes no status. It sets Notice.
	KindNotice Kind = "notice"
	// KindCommand records what came of a retry, restart or stop. It sets Command.
	KindCommand Kind = "command"
)

// Report is one entry of a guest's journal. Incarnation and Seq identify it and
// give its order; At is the guest's clock, and is only shown.
type Report struct {
	Seq         uint64    `json:"seq"`
	Incarnation string    `json:"incarnation"`
	At          time.Time `json:"at"`
	Kind        Kind      `json:"kind"`

	Run          *Run                  `json:"run,omitempty"`
	Checks       []Check               `json:"checks,omitempty"`
	Capabilities map[string]Capability `json:"capabilities,omitempty"`
	Process      *Process              `json:"process,omitempty"`
	Failure      *Failure              `json:"failure,omitempty"`
	Recovery     *Recovery             `json:"recovery,omitempty"`
	Warning      *Note                 `json:"warning,omitempty"`
	Notice       *Note                 `json:"notice,omitempty"`
	Command      *CommandOutcome       `json:"command,omitempty"`
	Labels       map[string]string     `json:"labels,omitempty"`
}

// Run describes one invocation of `clawguest run`.
type Run struct {
	GuestVersion    string `json:"guest_version,omitempty"`
	OpenClawVersion string `json:"openclaw_version,omitempty"`
	// AgentKind is one of the AgentKind constants. It is empty in the oldest stored reports.
	AgentKind string `json:"agent_kind,omitempty"`
	// AgentName is from a closed list, such as "openclaw", "claude-code" or "codex". It and AgentVersion are empty if unknown.
	AgentName    string `json:"agent_name,omitempty"`
	AgentVersion string `json:"agent_version,omitempty"`
	// Unprompted says that the agent takes its prompts from stdin and has had none, as in a warm pod.
	Unprompted bool `json:"unprompted,omitempty"`
	// NoRestart says that the agent cannot be restarted in this run, as it would get its prompt again or lose its reader's sessions.
	NoRestart bool `json:"no_restart,omitempty"`
	// ExitCode is set when the run ends. So is StopSignal, if a signal from outside asked for that.
	ExitCode   *int   `json:"exit_code,omitempty"`
	StopSignal string `json:"stop_signal,omitempty"`
}

// The kinds of agent.
const (
	AgentKindCommand  = "command"
	AgentKindOpenClaw = "openclaw"
	// AgentKindStream prints its turns as JSON lines. Only its reader can prompt it, so it takes no retry.
	AgentKindStream = "stream"
)

// Result is the outcome of a check.
type Result string

// The results of a check. Only Fail stops a gate.
const (
	Pass Result = "pass"
	Warn Result = "warn"
	Fail Result = "fail"
)

// Withdrawn is the reason of a passing check that takes itself out of the status.
const Withdrawn = "withdrawn"

// Check is one line of the readiness checklist, such as "repo acme/api".
type Check struct {
	Name       string `json:"name"`
	Result     Result `json:"result"`
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty"`
	Remedy     string `json:"remedy,omitempty"`
	DurationMS int64  `json:"duration_ms"`
}

// Availability says whether the agent can use a capability.
type Availability string

// The states of a capability.
const (
	Available   Availability = "available"
	Unavailable Availability = "unavailable"
	Unknown     Availability = "unknown"
)

// The capabilities that every [Document] lists. A guest may report others, such as "sudo".
const (
	CapabilityElevated = "elevated"
	CapabilityBrowser  = "browser"
	CapabilityFile     = "file"
	CapabilityProcess  = "process"
)

// Capability is something that the sandbox lets the agent do, or does not.
type Capability struct {
	State  Availability `json:"state"`
	Reason string       `json:"reason"`
}

// Agent is the name of the process that the status follows, and the subject of
// the failures that end it. Every other process is a sidecar.
const Agent = "agent"

// SubAgentPrefix begins the subject of a failure in a session that does a part of another session's work.
const SubAgentPrefix = "sub-agent "

// ProcessState is where a process stands in its life.
type ProcessState string

// The states of a process. Running means ready, and Stopped means for good.
const (
	ProcessStarting   ProcessState = "starting"
	ProcessRunning    ProcessState = "running"
	ProcessRestarting ProcessState = "restarting"
	ProcessStopped    ProcessState = "stopped"
)

// Process is the agent, a sidecar or a watched process.
type Process struct {
	Name     string       `json:"name"`
	State    ProcessState `json:"state"`
	PID      int          `json:"pid"`
	Restarts int          `json:"restarts"`
	// Adopted marks a process that an earlier guest started. Its exit status cannot be known.
	Adopted bool `json:"adopted,omitempty"`
}

// Note is a warning or a notice. Neither changes the status.
type Note struct {
	Code    string `json:"code"`
	Subject string `json:"subject,omitempty"`
	Message string `json:"message,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

// Action is something that an operator can ask of a running guest.
type Action string

// The only actions that a guest takes.
const (
	ActionRetry   Action = "retry"
	ActionRestart Action = "restart"
	ActionStop    Action = "stop"
)

// CommandOutcome is a guest's answer to an action.
type CommandOutcome struct {
	// ID is the receiver's name for the command, and is empty for a local one.
	ID     string `json:"id,omitempty"`
	Action Action `json:"action"`
	// Done is false when the guest refused the action or could not carry it out.
	Done    bool   `json:"done"`
	Message string `json:"message,omitempty"`
}
