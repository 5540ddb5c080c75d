package wsclient

import "github.com/clawguest/clawguest/agent/turns"

// The names of the events that say something about turns.
const (
	// Agent is a step of a run, on the stream that [Event.Stream] names.
	Agent = "agent"
	// Chat is what a chat window would show of a run.
	Chat = "chat"
	// ToolUse is the start, progress or result of a tool call.
	ToolUse = "session.tool"
	// Transcript is a message added to a session.
	Transcript = "session.message"
	// SessionChanged says why in [Event.Reason].
	SessionChanged = "sessions.changed"
	// Shutdown comes before a stop or a restart.
	Shutdown = "shutdown"
	// SessionList is no event of OpenClaw's, but the answer to [Observer.AskSessions].
	SessionList = "sessions.list"
	// History is the answer to [Observer.AskHistory]. Its Message is the transcript's
	// last, with the Origin of the last prompt.
	History = "chat.history"
	// Approvals is the answer to [Observer.AskApprovals]. Its Sessions have only their Key.
	Approvals = "clawguest.approvals"
)

// Event is the few fields of a frame that say something about turns. A field that the frame
// lacks, or has with another type, is zero. Its strings can hold task content, so
// none may go in a report, and each is only the start of what was sent.
type Event struct {
	Name string
	// Session is the session's key, and Run the run's id.
	Session, Run string
	// Heartbeat marks a run that OpenClaw started on its own timer.
	Heartbeat bool

	// Refused marks an answer in which the gateway declined the question.
	Refused bool

	Stream, Phase string
	// State is that of a Chat event.
	State string
	// Reason is why a session changed, or why a model call is retried.
	Reason string
	// RetryDelayMS is how long OpenClaw will wait before it retries.
	RetryDelayMS float64

	Ending   Ending
	Fallback Fallback
	Tool     Tool
	Message  Message
	Sessions []Session
}

// Ending is how an attempt or a run ended.
type Ending struct {
	Aborted    bool
	StopReason string
	// Status is "cancelled" after an operator's abort.
	Status string
	// TimeoutPhase is set when a timer ended the run.
	TimeoutPhase string
	// Error is a sentence for people. Kind is a word for programs, where there is one.
	Error, Kind string
}

// Fallback is a step along the chain of models.
type Fallback struct {
	// Outcome is "next_fallback", "succeeded" or "chain_exhausted".
	Outcome  string
	From, To string
	// Reason and Detail say why From failed.
	Reason, Detail string
}

// Tool is one phase of a tool call.
type Tool struct {
	Name, Call string
	// Elevated and Command are the arguments of those names, and Arguments a checksum of them all.
	Elevated  bool
	Command   string
	Arguments uint32
	// IsError is OpenClaw's flag on a result. Opening is the start of its content, and Content a checksum of it.
	IsError bool
	Opening string
	Content uint32
	// The rest come from the result's details, which the tool's output cannot set.
	Status, Error      string
	Denial, DenialText string
	ExitCode           int
	// Checksum covers the whole of the error, the denial and the output, so it tells failures apart.
	Checksum uint32
}

// Message is an entry of a transcript, without its content.
type Message struct {
	Role, StopReason, Error string
	// First says that nothing precedes it in its session.
	First bool
	// AtMS is the gateway's time for it, in milliseconds since 1970.
	AtMS int64
	// Origin is set for a prompt.
	Origin turns.Origin
}

// Session is a row of the gateway's list.
type Session struct {
	Key    string
	Active bool
	// Status is that of its last run: "running", "done", "failed", "timeout" or "killed".
	// It stays "running" after a kill, and on 2026.5.20 after an error too.
	Status string
	// Aborted, beside "running", means that the gateway has marked the run for resuming.
	Aborted bool
	// StartedMS is when its last run started, in milliseconds since 1970.
	StartedMS int64
}

// Limits, in bytes, on what is kept of a string.
const (
	maxWord    = 64
	maxText    = 256
	maxCommand = 1024
	// maxID holds any key of the 512 characters that OpenClaw allows.
	maxID = 2048
)

// maxSessions is how many of the most recent sessions are listed.
const maxSessions = 200

// maxHistory is how many of a transcript's last messages are searched for its last prompt.
const maxHistory = 100
