package acp

import (
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/codex"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
)

// codexPoll is how long Codex may wait in silence for a command that it has left running.
const codexPoll = 5 * time.Minute

// state is a turn's Data.
type state struct {
	session string
	// prompt is the id of the request that began the turn, or empty.
	prompt string
	// updatePrefix is how the protocol's libraries begin a line with an update to the session, up to its kind.
	updatePrefix []byte
	// needsNoReply says that the turn may rightly end with nothing said.
	needsNoReply bool

	// taken says that the agent has shown that it works on the turn, so that "idle" is no longer about an earlier one.
	taken bool
	// cancelled says that the client has cancelled the turn, and that the agent has not been idle since.
	cancelled bool
	// awaitsUser says that the agent has said that it needs an answer.
	awaitsUser bool
	// retrying says that the last model call has failed.
	retrying bool
	// failed says that Codex has failed the turn, whatever stop reason follows. codexFailure is the cause, as far as it is known.
	failed       bool
	codexFailure turns.ModelError

	calls []*call
	// terminals are those that the client runs for the turn.
	terminals int
	// lastCall is the checksum of the arguments of the call that ended last, and repeats counts such calls in a row.
	lastCall uint32
	repeats  int
}

func stateOf(t *stream.Turn) *state { return t.Data.(*state) }

// child is the session of a sub-agent.
type child struct{ session, parent string }

func (d *decoder) begin(session string) *stream.Turn {
	t := d.threads.Begin(session)
	prefix := `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + session + `","update":{"sessionUpdate":"`
	t.Data = &state{session: session, updatePrefix: []byte(prefix)}
	return t
}

// turnOf returns the open turn that a session works for, or nil. A sub-agent that reports no state works in its parent's.
func (d *decoder) turnOf(session string) *stream.Turn {
	// The bound is for sessions that are each other's parents.
	for range len(d.children) + 1 {
		if t := d.threads.Open(session); t != nil {
			return t
		}
		i := slices.IndexFunc(d.children, func(c child) bool { return c.session == session })
		if i < 0 {
			break
		}
		session = d.children[i].parent
	}
	return nil
}

// applyUpdate records an update. One that comes between turns is history being replayed, or work in the background.
func (d *decoder) applyUpdate(session string, u *update) {
	if u.kind == "state_update" {
		d.applyState(session, u)
		return
	}
	t := d.turnOf(session)
	if u.kind == "subagent_update" {
		d.applySubAgent(session, u, t != nil)
	}
	if t == nil {
		return
	}
	switch u.kind {
	case "agent_message_chunk", "agent_message":
		d.applyReply(t, u.text)
	case "agent_thought_chunk", "agent_thought":
		d.applyThought(t, u.text)
	case "tool_call", "tool_call_update", "tool_call_content_chunk":
		d.applyCall(t, u)
	case "terminal_update", "terminal_output_chunk":
		applyTerminal(t, u)
	case "compaction_update":
		stateOf(t).needsNoReply = true
		t.Observe(turns.Activity{})
		if u.status == "completed" {
			t.Observe(turns.Compacted{})
		}
	case "compaction_summary_chunk", "plan", "plan_update", "session_message", "session_message_chunk":
		t.Observe(turns.BytesReceived{})
	case "usage_update":
		if d.agent == codexAgent {
			// Its model has been given its results, so a command with none has been left running.
			t.LeaveRunning("execute", codexPoll)
		}
	case "session_info_update":
		applyCodexStatus(t, u)
	case "user_message", "user_message_chunk", "available_commands_update", "config_option_update", "current_mode_update", "notice":
		// These show none of the turn's work.
	default:
		t.Observe(turns.Activity{})
	}
}

// applyState follows a session's state. Each is a snapshot, which may repeat the last.
func (d *decoder) applyState(session string, u *update) {
	t, last := d.threads.Open(session), d.threads.Last(session)
	works := u.state == "running" || u.state == "requires_action"
	switch {
	case t == nil && works && (last == nil || !stateOf(last).cancelled):
		t = d.begin(session)
	case t == nil && last != nil && u.state == "idle":
		stateOf(last).cancelled = false
		last.AnswerLate()
	}
	if t == nil {
		return
	}
	switch s := stateOf(t); {
	case works:
		s.taken = true
		if awaitsUser := u.state == "requires_action"; awaitsUser != s.awaitsUser {
			s.awaitsUser = awaitsUser
			d.showQuestions(t)
		}
	case u.state == "idle" && s.taken:
		d.end(t, &u.ending)
	}
}

// applySubAgent records a sub-agent, and its state. That is history unless it or its parent is at work.
func (d *decoder) applySubAgent(parent string, u *update, parentWorks bool) {
	if u.child == "" || u.child == parent {
		return
	}
	if !slices.ContainsFunc(d.children, func(c child) bool { return c.session == u.child }) {
		d.children = capped.Append(d.children, child{u.child, parent}, stream.MaxItems)
	}
	if parentWorks || d.threads.Open(u.child) != nil {
		d.threads.Delegate(u.child, parent)
		d.applyState(u.child, u)
	}
}

func (d *decoder) applyReply(t *stream.Turn, text string) {
	if s := stateOf(t); s.failed {
		// Codex gives the error as if its model had said it.
		if failure := (codex.Error{Message: strings.TrimSpace(text)}).ModelError(); failure.FromCode.Class != "" {
			s.codexFailure = failure
		}
		return
	}
	t.Replied = true
	modelWorks(t)
}

func (d *decoder) applyThought(t *stream.Turn, text string) {
	if d.agent == geminiAgent {
		if call, isRetry := readGeminiRetry(text); isRetry {
			stateOf(t).retrying = true
			t.Observe(call)
			return
		}
	}
	modelWorks(t)
}

// modelWorks records that the model has given output, which ends any row of failed calls.
func modelWorks(t *stream.Turn) {
	stateOf(t).retrying = false
	t.Observe(turns.ModelOutput{}, turns.CallSucceeded{})
}

// applyCodexStatus follows Codex's retries, and notes a failure, which in version 1 it ends with end_turn.
func applyCodexStatus(t *stream.Turn, u *update) {
	s, e := stateOf(t), u.codexError
	switch u.threadStatus {
	case "systemError":
		s.failed = true
	case "active":
		s.failed = false
	}
	switch {
	case e == nil:
	case !e.WillRetry:
		s.codexFailure = e.ModelError()
	case !s.failed:
		s.retrying = true
		t.Observe(e.FailedCall())
	}
}
