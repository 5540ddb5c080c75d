package claude

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report/catalog"
)

// decoder follows one process, which runs one turn at a time, and that turn's sub-agents.
type decoder struct {
	threads *stream.Threads
	event   event

	// sessionID is from the last init event.
	sessionID string
	// refusedInResult says that a result has told the reader why Claude Code would not start.
	refusedInResult bool
	// denied has the latest calls that Claude Code has announced as denied.
	denied []string
	// taskEnded says that a task has ended, and that no tool's result has told the model since.
	// Claude Code then begins a turn by itself.
	taskEnded bool
	// jobs has the ids of the commands that run in the background.
	jobs []string
	// subAgentsKilled is the count in the last result, and justStopped that of the sub-agents stopped since the model last wrote.
	subAgentsKilled, justStopped int
}

// state is a turn's Data.
type state struct {
	// thread is the turn's. For a sub-agent it is the id of its task, or else of its call.
	thread string
	// call is the one that started a sub-agent, and opaque says that no event shows its model calls and tools.
	call   string
	opaque bool
	// lastError is the last message, if that was Claude Code's own about an error.
	lastError event
	// lastPlan is the checksum of the last call to a planning tool, and repeatsPlan says that the one before it had the same.
	lastPlan    uint32
	repeatsPlan bool
	// asking says that the reader has been asked about the call askedAbout, and has not been seen to answer.
	asking     bool
	askedAbout string
}

func stateOf(t *stream.Turn) *state { return t.Data.(*state) }

var (
	_ stream.Skimmer   = (*decoder)(nil)
	_ stream.LogReader = (*decoder)(nil)
)

func (d *decoder) Decode(s *jsonscan.Scanner) {
	d.event = event{blocks: d.event.blocks[:0]}
	s.Object(func(key []byte) { d.event.readMember(s, key) })
}

func (d *decoder) Recognise(expected bool) bool {
	e := &d.event
	opens := e.kind == "system" && e.sessionID != "" && (e.subtype == "init" || strings.HasPrefix(e.subtype, "hook_"))
	return opens || e.kind == "result" && e.startupFailure != "" || expected && (e.kind == "system" || e.kind == "assistant" || e.kind == "result")
}

// Skim knows the pieces of a reply and of the model's reasoning, which only show progress.
func (d *decoder) Skim(start []byte) bool {
	t := d.threads.Sole()
	if t == nil {
		return false
	}
	piece, isPiece := bytes.CutPrefix(start, []byte(`{"type":"stream_event","event":{`))
	switch {
	case isPiece && bytes.HasPrefix(piece, []byte(`"type":"ping"`)):
		// A keep-alive is no progress.
	case isPiece:
		t.Skimmed()
	case bytes.HasPrefix(start, []byte(`{"type":"system","subtype":"thinking_tokens"`)):
		t.Skimmed()
	default:
		return false
	}
	return true
}

func (d *decoder) Apply() {
	e := &d.event
	if e.version != "" {
		d.threads.Identify(stream.Identity{Name: Name, Version: e.version})
	}
	switch {
	case e.kind == "system" && e.subtype == "init":
		d.applyInit(e)
		return
	case e.kind == "system" && strings.HasPrefix(e.subtype, "task_"):
		d.applyTask(e)
		return
	case e.kind == "system" && e.subtype == "permission_denied":
		d.denied = capped.Append(d.denied, e.call, stream.MaxItems)
		return
	case e.kind == "result" && e.startupFailure != "":
		d.refuseToStart(e.startupFailure)
		d.refusedInResult = true
		return
	}
	if t := d.turnOf(e); t != nil {
		d.applyTo(t, e)
	}
}

func (d *decoder) applyInit(e *event) {
	t := d.threads.Open(stream.OnlyThread)
	if e.sessionID != d.sessionID {
		d.dismissSubAgents(func(*state) bool { return true })
		d.taskEnded = false
	}
	switch {
	case t == nil || e.sessionID != d.sessionID:
		d.begin(d.taskEnded)
	case d.taskEnded:
		// The one-shot form holds a turn's result back until its sub-agents have ended and it has taken note of that.
		t.Observe(turns.Prompted{Origin: turns.FromAgent}, turns.Activity{})
	}
	// In any other case the turn has compacted its session, which says init again.
	d.sessionID, d.taskEnded = e.sessionID, false
}

// begin opens a turn. followsUp says that Claude Code began it by itself, since a task had ended.
func (d *decoder) begin(followsUp bool) *stream.Turn {
	t, origin := d.threads.Begin(stream.OnlyThread), turns.FromClient
	if followsUp {
		origin = turns.FromAgent
	}
	t.Data, d.justStopped = &state{thread: stream.OnlyThread}, 0
	t.Observe(turns.Prompted{Origin: origin})
	return t
}

// turnOf returns the turn that an event is about, or nil.
func (d *decoder) turnOf(e *event) *stream.Turn {
	if e.parentCall != "" {
		return d.subAgentOf(e)
	}
	if t := d.caller(e.call); t != nil {
		return t
	}
	t := d.threads.Open(stream.OnlyThread)
	if t == nil && (e.kind == "result" || e.kind == "assistant") {
		// A turn can fail before its init, and an adopted agent's init may be gone from the log.
		return d.begin(e.origin == "task-notification")
	}
	return t
}

// caller returns the turn in which a call is running, or nil.
func (d *decoder) caller(call string) *stream.Turn {
	if call == "" {
		return nil
	}
	return d.threads.Find(func(t *stream.Turn) bool { return t.RunningTool(call) != "" })
}

func (d *decoder) applyTo(t *stream.Turn, e *event) {
	if e.limitReached {
		t.Observe(turns.LimitResets{At: e.limitResetsAt})
	}
	switch e.kind {
	case "system":
		applyNotice(t, e)
	case "stream_event":
		if e.piece != "ping" {
			t.Observe(turns.Activity{})
		}
	case "tool_progress":
		// This comes on a timer, so it shows only that the call has been let through, or that a sub-agent is retrying.
		noteAnswer(t, e.call, e.parentCall)
		if e.attempt > 0 {
			applyRetry(t, e)
		}
	case "control_request":
		if e.request == "can_use_tool" || e.request == "elicitation" {
			stateOf(t).asking, stateOf(t).askedAbout = true, e.call
			t.ApprovalRequested()
		}
	case "control_cancel_request":
		noteAnswer(t, stateOf(t).askedAbout)
	case "assistant":
		d.applyMessage(t, e)
	case "user":
		for _, result := range e.blocks {
			if result.kind == "tool_result" {
				d.finishTool(t, result, e.rejected && len(e.blocks) == 1)
			}
		}
	case "result":
		if e.parentCall == "" {
			d.endTurn(t, e)
		}
	}
}

// noteAnswer ends the wait for the reader's answer, if it is about one of the calls. The answer itself goes to stdin, unseen.
func noteAnswer(t *stream.Turn, calls ...string) {
	if s := stateOf(t); s.asking && (s.askedAbout == "" || slices.Contains(calls, s.askedAbout)) {
		s.asking = false
		t.ApprovalAnswered()
	}
}

func applyNotice(t *stream.Turn, e *event) {
	switch e.subtype {
	case "api_retry":
		applyRetry(t, e)
	case "model_fallback", "model_refusal_fallback":
		// The judge reports it only if the turn then ends well.
		t.Observe(turns.FallbackAnswered{})
	case "compact_boundary":
		t.Observe(turns.Compacted{})
	case "status", "thinking_tokens":
		t.Observe(turns.Activity{})
	}
}

func applyRetry(t *stream.Turn, e *event) {
	failure := e.modelError()
	// A timeout and a refused connection look the same until the last try.
	t.Observe(turns.CallFailed{Cause: cmp.Or(failure.FromCode, catalog.StreamNoAnswer), Status: failure.Status, Attempt: e.attempt})
}

func (d *decoder) applyMessage(t *stream.Turn, e *event) {
	s := stateOf(t)
	s.lastError = event{}
	if s.thread == stream.OnlyThread {
		d.justStopped = 0
	}
	if e.errorKind != "" {
		// The message is Claude Code's own, and the turn's end follows it.
		s.lastError = *e
		s.lastError.blocks = nil
		if len(e.blocks) > 0 {
			s.lastError.text = e.blocks[0].output.Opening
		}
		return
	}
	t.Observe(turns.ModelOutput{}, turns.CallSucceeded{})
	for _, b := range e.blocks {
		switch b.kind {
		case "text":
			t.Replied = t.Replied || strings.TrimSpace(b.output.Opening) != ""
		case "tool_use":
			d.startTool(t, b)
		}
	}
}

func (d *decoder) endTurn(t *stream.Turn, e *event) {
	// A sub-agent whose call has no result yet ran in the foreground, and ends with the turn.
	d.dismissSubAgents(func(s *state) bool { return t.RunningTool(s.call) != "" })
	cutOff := max(e.subAgentsKilled-d.subAgentsKilled, 0)
	if !e.countsSubAgents {
		// If the model had stopped them, it would have written again.
		cutOff = d.justStopped
	}
	d.subAgentsKilled, d.justStopped = e.subAgentsKilled, 0
	t.Observe(turns.DenialsListed{Count: e.denials}, turns.SubAgentsCutOff{Count: cutOff})
	switch {
	case e.cancelled():
		t.Cancel()
	case e.failed():
		last := &stateOf(t).lastError
		e.errorKind, e.errorDetail, e.errorType = last.errorKind, cmp.Or(e.errorDetail, last.errorDetail), cmp.Or(e.errorType, last.errorType)
		// A wrapper may end the turn of an agent that has died with an error of its own.
		if failure := e.modelError(); failure == (turns.ModelError{}) {
			t.BreakOff(failure)
		} else {
			t.Fail(failure)
		}
	case stopReasons[e.stopReason].Class != "":
		t.Fail(turns.ModelError{FromCode: stopReasons[e.stopReason]})
	case terminalReasons[e.terminalReason].Class != "":
		t.Fail(turns.ModelError{FromCode: terminalReasons[e.terminalReason]})
	case e.modelCalls == 0 && !t.Replied && e.text == "":
		// A command such as /clear calls no model, so it shows nothing of one.
		t.Dismiss()
	default:
		// A turn that something else ended on purpose, such as a hook, needs no reply.
		endedOnPurpose := e.terminalReason != "" && e.terminalReason != "completed"
		t.Replied = t.Replied || e.text != "" || e.structured || endedOnPurpose
		t.Complete()
	}
}
