package turns

import (
	"time"

	"github.com/clawguest/clawguest/report/catalog"
)

// Fact is one thing that happened in a turn. No fact holds task content. All count
// as activity, which defers a stall, except Prompted, Finished, Aborted, Dismissed,
// NoCallYet and CallsUnseen.
type Fact interface{ fact() }

// Facts about the turn as a whole.
type (
	// Prompted says who wrote a prompt of the turn. The first known origin is kept.
	Prompted struct{ Origin Origin }

	// Activity says that the agent sent something for the turn. Pause is a wait that it
	// announced, such as a backoff, and holds until the next activity.
	Activity struct{ Pause time.Duration }

	// Ended says that the turn seems to be over, though another attempt may follow.
	// A complete reply is judged at once; anything else waits for [Finished] or for
	// [Timeouts.Verdict].
	Ended struct{}

	// Finished says that the agent no longer runs the turn, so it is judged now.
	Finished struct{}

	// Aborted says that someone cancelled the turn, which then gets no verdict. It is
	// ignored once the turn has a verdict or has run out of models.
	Aborted struct{}

	// Dismissed says that the turn is not real work, such as a scheduled self-check.
	// It neither raises a failure nor clears one.
	Dismissed struct{}

	// SubAgentsCutOff says that the agent has stopped that many of the turn's sub-agents, because
	// it would wait no longer. It may follow a good verdict.
	SubAgentsCutOff struct{ Count int }

	// Compacted says that the agent replaced the turn's context with a summary.
	Compacted struct{}

	// LimitResets says when the account's usage limit, which has been reached, starts afresh.
	LimitResets struct{ At time.Time }
)

// Facts about attempts and model calls. An attempt is one try at a turn with one model.
type (
	// AttemptStarted says that the turn's first or next attempt began. A session runs
	// one turn at a time, so this also closes its earlier turns.
	AttemptStarted struct {
		// EndUnreported says that the agent may not report this attempt's end.
		EndUnreported bool
	}

	// AttemptEnded gives the agent's summary of an attempt. It does not end the turn.
	AttemptEnded struct {
		// Complete says that the model finished its reply.
		Complete bool
		// Aborted says that the attempt was cut off, by a timer or a person.
		Aborted bool
		// Error is ignored for an aborted attempt, where it only describes the abort.
		Error *ModelError
	}

	// Retrying says that the agent is working to recover within the same attempt.
	Retrying struct{}

	// ModelOutput says that the model streamed part of a reply.
	ModelOutput struct{}

	// ModelAnswered says that a model call succeeded. Final is false if it asked for a tool.
	// Truncated says that the output limit cut the reply, which fails a turn that ends on it.
	ModelAnswered struct{ Final, Truncated bool }

	// ModelAborted says that a model call was cut off. Alone, that is not a failure.
	ModelAborted struct{}

	// ModelError says that a model call failed. Several may describe one failure, and
	// any field may be zero.
	ModelError struct {
		// Status is the provider's HTTP status.
		Status int
		// FromCode is the cause that a typed field names, and FromText the cause that
		// the error's message names.
		FromCode, FromText catalog.Cause
		// Raw says that the message is the provider's or the network's own, and not
		// the agent's rewording of it.
		Raw bool
		// MaybeTimeout says that the agent labelled the error a timeout. Agents label
		// other transient errors so too, so it counts only if no raw message was seen.
		MaybeTimeout bool
	}

	// FallbackStarted says that the agent moved on to its next model.
	FallbackStarted struct{}

	// FallbackAnswered says that model To answered after model From failed.
	FallbackAnswered struct{ From, To string }

	// FallbacksExhausted says that the last model failed too. It ends the turn, and
	// overrides a good verdict that was already given.
	FallbacksExhausted struct{ Error ModelError }
)

// Facts about single model calls, which show before the turn has its verdict.
type (
	// NoCallYet says that the turn has made no model call, and that any it makes will be seen.
	NoCallYet struct{}

	// CallsUnseen says that the turn may make model calls that are not seen directly.
	CallsUnseen struct{}

	// CallStarted says that a request to the provider was seen directly. From then on the
	// turn's calls outrank any [ModelError], and only [CallSucceeded] ends a row of failures.
	CallStarted struct{}

	// BytesReceived says that the provider is sending a reply, though the agent may show none of it.
	BytesReceived struct{}

	// CallFailed says that a model call failed, and that the agent may try again. It shows at
	// once, until a call succeeds or the turn is over. Calls that only fail for as long as
	// [Timeouts.Stall] raise their cause. So does a turn that then fails for no known cause.
	CallFailed struct {
		// Cause is usually that of an [Answer]. Without one, Status decides.
		Cause catalog.Cause
		// Status is the provider's HTTP status, or 0.
		Status int
		// Attempt counts the calls that have failed in a row. With 0, the judge counts them.
		Attempt int
	}

	// CallSucceeded says that a model call got its whole reply, or all that the output limit allows.
	CallSucceeded struct{ Truncated bool }
)

// Facts about tool calls.
type (
	// ToolStarted says that a call began. Elevated says that it asked for more
	// privilege than the sandbox gives.
	ToolStarted struct {
		ID       string
		Elevated bool
		// Checksum, of the arguments, tells a repeated call from a new one. 0 means unknown.
		Checksum uint32
		// Waits says that the call sleeps or polls a job, so that its repeats are healthy. See [Waits].
		Waits bool
		// Pushes says that the call is a git push. See [Pushes].
		Pushes bool
		// Edits says that the call is one of a tool that changes files.
		Edits bool
		// Delegates says that the call starts a sub-agent or waits for one.
		Delegates bool
		// Elsewhere says that the call's command is run by the agent's reader, where its work cannot be seen.
		Elsewhere bool
	}

	// ToolDescribed replaces what [ToolStarted] said of a call that is still running.
	ToolDescribed ToolStarted

	// DenialsListed gives the agent's own count of the turn's denied calls, some of which may have looked like failures.
	DenialsListed struct{ Count int }

	// ApprovalRequested says that a call cannot run until a person approves it.
	ApprovalRequested struct{}

	// ReaderAsked says that the agent has asked its reader about a call. A reader answers most
	// questions at once, so this is a failure only if nothing moves for as long as a stall takes.
	ReaderAsked struct{}

	// LeftRunning says that the agent has gone on without the result of a command that it
	// started at Since, and may wait for it in silence for PollTime.
	LeftRunning struct {
		Since    time.Time
		PollTime time.Duration
	}

	// ApprovalAnswered says that a person allowed or denied the call.
	ApprovalAnswered struct{}

	// ToolProgress says that a running call has output.
	ToolProgress struct{}

	// ToolFinished gives the result of a call.
	ToolFinished struct {
		ID     string
		Result ToolResult
		// Name appears in the report of a loop, so it must come from a fixed list.
		// Leave it empty for any other tool.
		Name string
		// Checksum, of the error and the output, and ExitCode tell results apart.
		Checksum uint32
		ExitCode int
	}
)

// ToolResult is how a tool call ended, as far as loop detection cares.
type ToolResult uint8

// The results of a tool call.
const (
	// ToolIgnored is any result of a tool that is not checked for loops.
	ToolIgnored ToolResult = iota
	// ToolSucceeded is progress, unless the turn has just made the same call with the same result.
	ToolSucceeded
	// ToolChangedFiles is the success of a tool that edits files.
	ToolChangedFiles
	// ToolFailed is a tool that could not do its job.
	ToolFailed
	// ToolRanAndFailed is an unwelcome answer from a tool that worked, such as a command's exit code other than 0.
	ToolRanAndFailed
	// ToolMalformed is a call that could not be made: an unknown tool, or bad arguments.
	ToolMalformed
	// ToolDenied is a call that the agent's permissions refused.
	ToolDenied
	// ToolElevationRefused counts toward a loop of elevated calls.
	ToolElevationRefused
	// ToolSandboxFailed is a command that the agent's own sandbox could not start.
	ToolSandboxFailed
	// ToolLeftRunning is a call that goes on while the turn no longer waits for it.
	ToolLeftRunning
)

func (r ToolResult) succeeded() bool { return r == ToolSucceeded || r == ToolChangedFiles }

// ran reports whether the call was carried out to its end, and so may have changed something.
func (r ToolResult) ran() bool { return r.succeeded() || r == ToolRanAndFailed }

// Origin says who wrote a prompt. The zero value is unknown.
type Origin uint8

// The origins of a prompt.
const (
	// FromClient is a person, or a hub acting for one.
	FromClient Origin = iota + 1
	// FromRecovery is the agent, resuming an interrupted turn after its restart.
	FromRecovery
	// FromAgent is the agent for any other reason, such as a sub-agent's result.
	FromAgent
)

func (Prompted) fact()           {}
func (Activity) fact()           {}
func (Ended) fact()              {}
func (Finished) fact()           {}
func (Aborted) fact()            {}
func (Dismissed) fact()          {}
func (SubAgentsCutOff) fact()    {}
func (Compacted) fact()          {}
func (LimitResets) fact()        {}
func (DenialsListed) fact()      {}
func (AttemptStarted) fact()     {}
func (AttemptEnded) fact()       {}
func (Retrying) fact()           {}
func (ModelOutput) fact()        {}
func (ModelAnswered) fact()      {}
func (ModelAborted) fact()       {}
func (ModelError) fact()         {}
func (FallbackStarted) fact()    {}
func (FallbackAnswered) fact()   {}
func (FallbacksExhausted) fact() {}
func (NoCallYet) fact()          {}
func (CallsUnseen) fact()        {}
func (CallStarted) fact()        {}
func (BytesReceived) fact()      {}
func (CallFailed) fact()         {}
func (CallSucceeded) fact()      {}
func (ApprovalRequested) fact()  {}
func (ReaderAsked) fact()        {}
func (LeftRunning) fact()        {}
func (ApprovalAnswered) fact()   {}
func (ToolStarted) fact()        {}
func (ToolDescribed) fact()      {}
func (ToolProgress) fact()       {}
func (ToolFinished) fact()       {}
