package stream

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report/catalog"
)

// Turn is one turn of a stream. A decoder passes facts about model calls to Observe. For tools,
// approvals and the turn's end it uses the other methods, which keep what a stream needs beside the judge.
type Turn struct {
	// Replied says that the turn has given the answer that it was meant to. The decoder sets it.
	Replied bool
	// Data is for the decoder's own state about the turn.
	Data any

	threads *Threads
	judged  *turns.Turn
	// subAgent says that the turn is a sub-agent's.
	subAgent bool
	// open says that the stream has yet to show the turn's end.
	open bool
	// unanswered says that the guest has ended the turn, and that the stream has not shown its end to the reader.
	unanswered       bool
	begunAt, endedAt time.Time
	cancelled        bool
	// subAgentsStopped counts the calls of Stop since the turn ended.
	subAgentsStopped int
	// progressed says that bytes have come that have not been passed to the judge.
	progressed bool

	running []Call
	// background has the ids of the calls that were left running. While there are any, leftRunning holds.
	background  []string
	leftRunning turns.LeftRunning
	denials     int
}

// Call is a tool call that has started.
type Call struct {
	// ID and Name are the agent's own text. Neither reaches a report.
	ID, Name  string
	Arguments Arguments
	// These are as in [turns.ToolStarted].
	Edits, Delegates, Elsewhere bool

	startedAt time.Time
}

// Observe passes facts to the judge.
func (t *Turn) Observe(facts ...turns.Fact) {
	if t.open && len(t.background) > 0 {
		facts = append(facts, t.leftRunning)
	}
	k := t.threads.tracker
	k.judge.Observe(t.judged, k.now, facts...)
}

// Skimmed records a piece of a reply to the [Threads.Sole] turn. It is cheaper than Observe, since
// the judge is told once for each piece of output rather than for each line.
func (t *Turn) Skimmed() { t.progressed = true }

// flushProgress tells the judge of what Skimmed has recorded.
func (t *Turn) flushProgress() {
	if t.progressed && t.open {
		t.Observe(turns.BytesReceived{})
	}
	t.progressed = false
}

// StartTool records that a call began.
func (t *Turn) StartTool(call Call) {
	call.startedAt = t.threads.tracker.now
	t.running = capped.Append(t.running, call, MaxItems)
	t.Observe(call.started())
}

// DescribeTool replaces what is known of a running call, for an agent that announces one before it has its arguments.
func (t *Turn) DescribeTool(call Call) { t.Observe(turns.ToolDescribed(call.started())) }

func (c Call) started() turns.ToolStarted {
	return turns.ToolStarted{
		ID: c.ID, Checksum: c.Arguments.Checksum, Waits: c.Arguments.Waits, Pushes: c.Arguments.Pushes,
		Edits: c.Edits, Delegates: c.Delegates, Elsewhere: c.Elsewhere,
	}
}

// RunningTool returns the name of the tool that a running call uses, or "".
func (t *Turn) RunningTool(id string) string {
	if i := slices.IndexFunc(t.running, func(call Call) bool { return call.ID == id }); i >= 0 {
		return t.running[i].Name
	}
	return ""
}

// FinishTool records a call's result. The call need not have been started.
func (t *Turn) FinishTool(result turns.ToolFinished) {
	t.background = slices.DeleteFunc(t.background, func(id string) bool { return id == result.ID })
	t.finishTool(result)
}

func (t *Turn) finishTool(result turns.ToolFinished) {
	t.running = slices.DeleteFunc(t.running, func(call Call) bool { return call.ID == result.ID })
	if result.Result == turns.ToolDenied {
		t.denials++
	}
	t.Observe(result)
}

// LeaveRunning records that the agent has gone on without the results of a tool's running calls, and
// may wait for them in silence for pollTime.
func (t *Turn) LeaveRunning(tool string, pollTime time.Duration) {
	for _, call := range slices.Clone(t.running) {
		if call.Name == tool && len(t.background) < MaxItems {
			t.background = append(t.background, call.ID)
			t.leftRunning = turns.LeftRunning{Since: call.startedAt, PollTime: pollTime}
			t.finishTool(turns.ToolFinished{ID: call.ID, Result: turns.ToolLeftRunning})
		}
	}
}

// Denials counts the results so far that were [turns.ToolDenied].
func (t *Turn) Denials() int { return t.denials }

// ApprovalRequested records that the agent has asked its reader a question.
func (t *Turn) ApprovalRequested() { t.Observe(turns.ReaderAsked{}) }

// ApprovalAnswered records that the reader has answered.
func (t *Turn) ApprovalAnswered() { t.Observe(turns.ApprovalAnswered{}) }

// BegunAt returns when the turn began.
func (t *Turn) BegunAt() time.Time { return t.begunAt }

// prompted reports whether the turn is one that a prompt began, and not a sub-agent's.
func (t *Turn) prompted() bool { return !t.subAgent }

// AwaitsVerdict reports whether the turn is open, or has only broken off.
func (t *Turn) AwaitsVerdict() bool { return t.judged.Pending() }

// Complete ends a turn that the agent counts as a success. It fails if it has not replied.
func (t *Turn) Complete() {
	if t.Replied {
		t.end(turns.ModelOutput{}, turns.ModelAnswered{Final: true}, turns.Finished{})
	} else {
		t.Fail(turns.ModelError{FromCode: catalog.TurnEmpty})
	}
}

// Fail ends the turn with an error.
func (t *Turn) Fail(failure turns.ModelError) { t.end(failure, turns.Finished{}) }

// BreakOff ends the turn with an error that may be a wrapper's way of saying that its agent has died.
// The verdict waits a moment, to see whether it has.
func (t *Turn) BreakOff(failure turns.ModelError) {
	t.threads.brokenOff = t
	t.end(failure, turns.Ended{})
}

// Cancel ends a turn that someone has interrupted.
func (t *Turn) Cancel() {
	t.cancelled = true
	t.end(turns.Aborted{})
}

// Stop ends a sub-agent's turn that the agent has stopped, and does not say why. If that comes
// after the last turn and before the agent's exit, the agent would not wait for it.
func (t *Turn) Stop() {
	if latest := t.threads.latest; latest != nil && !latest.open {
		latest.subAgentsStopped++
	}
	t.Cancel()
}

// ReadLater arranges for facts that only a file shows. read is called once, outside the decoder
// and never beside another such call, with the time at which the turn began.
func (t *Turn) ReadLater(read func(since time.Time) []turns.Fact) {
	t.threads.unread = &laterRead{t, read}
}

// laterRead is from [Turn.ReadLater].
type laterRead struct {
	turn *Turn
	read func(since time.Time) []turns.Fact
}

// Dismiss ends a turn that was no real work. It neither raises a failure nor clears one.
func (t *Turn) Dismiss() { t.end(turns.Dismissed{}) }

// end closes the turn with its last facts.
func (t *Turn) end(facts ...turns.Fact) {
	if t.open {
		t.open, t.running, t.background = false, nil, nil
		t.threads.open--
		t.endedAt = t.threads.tracker.now
		if !t.subAgent {
			t.threads.endedAt = t.endedAt
		}
	}
	t.Observe(facts...)
}
