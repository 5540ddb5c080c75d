package acp

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report/catalog"
)

// maxRequests limits the unanswered requests that are remembered, in each direction.
const maxRequests = 256

// setUpThread is the thread for a failure to create a session, which has no id of its own.
const setUpThread = "\x00set-up"

// decoder follows one connection. Each session is a thread.
type decoder struct {
	threads *stream.Threads
	// output and input are the current message of each direction.
	output, input message

	recognised bool
	// seesInput says that the client's messages are being read.
	seesInput bool
	// version is the protocol's, and agent is the name in a status. Each is zero until it is known.
	version int
	agent   string

	// requests are the client's that have no answer yet, and questions the agent's. Each side numbers its own.
	requests  []request
	questions []question
	// children are the sessions of sub-agents.
	children []child
}

// request is one of the client's.
type request struct {
	id, method, session string
	// isCommand says that a prompt is a slash command, and cancelled that the client has cancelled it.
	isCommand, cancelled bool
}

func (r request) isPrompt() bool { return r.method == "session/prompt" }

// setsUp reports whether no turn can begin until the request is answered.
func (r request) setsUp() bool {
	return slices.Contains([]string{"initialize", "session/new", "session/load", "session/resume", "session/fork"}, r.method)
}

var (
	_ stream.InputReader = (*decoder)(nil)
	_ stream.Skimmer     = (*decoder)(nil)
)

func (d *decoder) Decode(s *jsonscan.Scanner)      { d.output.read(s) }
func (d *decoder) DecodeInput(s *jsonscan.Scanner) { d.input.read(s) }

func (d *decoder) Recognise(expected bool) bool {
	m := &d.output
	answersInitialize := m.isResponse() && slices.ContainsFunc(d.requests, func(r request) bool { return r.id == m.id && r.method == "initialize" })
	switch {
	case !m.isRPC:
		return false
	case answersInitialize:
		return true
	case m.isResponse():
		return m.version > 0 && m.describesAgent
	default:
		return expected && m.method == "session/update" && m.session != "" && m.update.kind != ""
	}
}

// Skim knows the pieces of a thought, and of a reply after its first, which only show progress.
func (d *decoder) Skim(start []byte) bool {
	t := d.threads.Sole()
	if t == nil {
		return false
	}
	s := stateOf(t)
	kind, isUpdate := bytes.CutPrefix(start, s.updatePrefix)
	isReply := t.Replied && bytes.HasPrefix(kind, []byte(`agent_message_chunk"`))
	// A thought of Gemini CLI's may be the notice of a retry.
	isThought := d.agent != geminiAgent && bytes.HasPrefix(kind, []byte(`agent_thought_chunk"`))
	if !isUpdate || !isReply && !isThought || s.retrying || s.failed {
		return false
	}
	t.Skimmed()
	return true
}

// ApplyInput records a message of the client's.
func (d *decoder) ApplyInput() (isOwn bool) {
	m := &d.input
	if !m.isRPC || !d.seesInput && !d.recognised && !m.isInitialize() {
		return false
	}
	d.seesInput = true
	switch {
	case m.isResponse():
		d.answerQuestion(m)
	case m.id != "":
		d.addRequest(request{id: m.id, method: m.method, session: m.session, isCommand: m.isCommand})
	}
	switch m.method {
	case "session/cancel", "session/close", "session/delete":
		d.cancel(m.session)
	case "$/cancel_request":
		d.cancelRequest(m.target)
	case "authenticate", "auth/login":
		// A client may wait to be told that it has to log in.
		if refused := d.threads.Last(setUpThread); refused != nil && refused.AwaitsVerdict() {
			refused.Dismiss()
		}
	}
	return true
}

func (d *decoder) addRequest(r request) {
	d.requests = capped.Append(d.requests, r, maxRequests)
	d.noteSetUp()
	if r.isPrompt() && d.recognised {
		d.beginPrompted(r.session)
	}
}

// noteSetUp says whether the client waits for the agent to get ready.
func (d *decoder) noteSetUp() {
	d.threads.AwaitSetUp(slices.ContainsFunc(d.requests, func(r request) bool { return r.setsUp() && !r.cancelled }))
}

// beginPrompted begins the turn of a session's oldest unanswered prompt, unless the session has a turn.
func (d *decoder) beginPrompted(session string) {
	i := slices.IndexFunc(d.requests, func(r request) bool { return r.isPrompt() && r.session == session && !r.cancelled })
	if i >= 0 && d.threads.Open(session) == nil {
		s := stateOf(d.begin(session))
		s.prompt, s.needsNoReply = d.requests[i].id, d.requests[i].isCommand
	} else if t := d.threads.Open(session); t != nil {
		// An agent may end a turn early, to take up the next prompt.
		stateOf(t).needsNoReply = true
	}
}

// cancel ends a session's turn at once, since whatever the agent then says of it is no fault.
func (d *decoder) cancel(session string) {
	for i, r := range d.requests {
		d.requests[i].cancelled = r.cancelled || r.isPrompt() && r.session == session
	}
	if t := d.threads.Open(session); t != nil {
		stateOf(t).cancelled = true
		t.Cancel()
	}
	for _, c := range d.children {
		if c.parent == session && d.threads.Open(c.session) != nil {
			d.cancel(c.session)
		}
	}
}

func (d *decoder) cancelRequest(id string) {
	i := slices.IndexFunc(d.requests, func(r request) bool { return r.id == id })
	if i < 0 {
		return
	}
	r := &d.requests[i]
	r.cancelled = true
	d.noteSetUp()
	if t := d.threads.Open(r.session); t != nil && stateOf(t).prompt == id {
		stateOf(t).cancelled = true
		t.Cancel()
	}
}

// Apply records a message of the agent's.
func (d *decoder) Apply() {
	m := &d.output
	if !d.recognised {
		d.open(m)
	}
	switch {
	case !m.isRPC:
	case m.isResponse():
		d.applyResponse(m)
	case m.id != "":
		d.addQuestion(m)
	case m.method == "session/update":
		d.applyUpdate(m.session, &m.update)
	case m.method == "$/cancel_request":
		d.answerQuestion(&message{id: m.target})
	}
}

// open is given the message by which the format has been recognised.
func (d *decoder) open(m *message) {
	d.recognised = true
	d.identify(m)
	// A client need not wait for answers, so it may have sent prompts already.
	for _, r := range d.requests {
		if r.isPrompt() && d.threads.Open(r.session) == nil {
			d.beginPrompted(r.session)
		}
	}
}

func (d *decoder) identify(m *message) {
	d.version, d.agent = m.version, nameOf(m.agentName)
	d.threads.Identify(stream.Identity{
		Name: d.agent, Version: m.agentVersion, LongLived: true, KeepsSessions: true, OwnsStreams: m.version > 0 && !isAdapter(d.agent),
	})
}

func (d *decoder) applyResponse(m *message) {
	var r request
	if i := slices.IndexFunc(d.requests, func(r request) bool { return r.id == m.id }); i >= 0 {
		r = d.requests[i]
		d.requests = slices.Delete(d.requests, i, i+1)
		d.noteSetUp()
	}
	switch {
	case m.version > 0 && d.version == 0:
		d.identify(m)
	case r.cancelled:
		d.beginQueued(r)
	case r.isPrompt():
		d.answerPrompt(r, &m.ending)
		d.beginQueued(r)
	case r.method == "session/new" && m.ending.failure != nil:
		d.failSetUp(m.ending.failure)
	case m.session != "" && (r.method == "session/new" || r.method == "session/fork"):
		d.threads.Create(m.session)
	case !d.seesInput && d.version < 2:
		d.endUnseenTurn(&m.ending)
	}
}

func (d *decoder) answerPrompt(r request, e *ending) {
	t := d.threads.Open(r.session)
	if t == nil {
		// The guest may have ended the turn, for the death of a process beneath the agent.
		if last := d.threads.Last(r.session); last != nil && (d.version < 2 || e.failure != nil) {
			last.AnswerLate()
		}
		return
	}
	switch s := stateOf(t); {
	case d.version >= 2 && e.failure == nil && e.stopReason == "":
		// The agent has only taken the prompt. A change of state will end the turn.
		s.taken = true
	case s.prompt == r.id:
		d.end(t, e)
	default:
		// The prompt was turned down or merged into the running turn, which goes on.
	}
}

// beginQueued begins the turn of a prompt that has waited for the one that has been answered. From version 2 on, the agent announces that.
func (d *decoder) beginQueued(answered request) {
	if answered.isPrompt() && d.version < 2 && d.threads.Open(answered.session) == nil {
		d.beginPrompted(answered.session)
	}
}

// failSetUp records that the agent cannot create a session. The verdict waits a moment, since the client may log in.
func (d *decoder) failSetUp(e *rpcError) {
	if !e.blamesRequest() && e.code != requestCancelled {
		d.threads.FailPrompt(setUpThread, d.modelError(e)).Data = &state{session: setUpThread}
	}
}

// endUnseenTurn judges a turn by its end alone. An error counts only if it is the model's, since it may answer any request.
func (d *decoder) endUnseenTurn(e *ending) {
	if e.failure != nil {
		failure := d.modelError(e.failure)
		if cause := cmp.Or(failure.FromCode, catalog.TurnAgentError); cause != catalog.TurnAgentError && e.failure.code != requestCancelled {
			d.begin(stream.OnlyThread).Fail(failure)
		}
	} else if e.stopReason != "" {
		t := d.begin(stream.OnlyThread)
		stateOf(t).needsNoReply = true
		d.end(t, e)
	}
}

// stopReasons has the causes for the schema's stop reasons that are failures.
var stopReasons = map[string]catalog.Cause{
	"max_tokens":        catalog.TurnOutputLimit,
	"max_turn_requests": catalog.TurnLimitSpent,
	"refusal":           catalog.TurnSafetyRefusal,
}

// minRepeats is how often a turn must have made its last call, for a limit on its requests to be put down to a loop.
const minRepeats = 3

func (d *decoder) end(t *stream.Turn, e *ending) {
	s := stateOf(t)
	cause, failed := stopReasons[e.stopReason]
	switch {
	case e.failure != nil:
		t.Observe(turns.LimitResets{At: e.failure.resetsAt})
		d.fail(t, d.modelError(e.failure))
	case e.stopReason == "cancelled":
		t.Cancel()
	case e.stopReason == "error", s.failed:
		d.fail(t, s.codexFailure)
	case cause == catalog.TurnLimitSpent && s.repeats >= minRepeats:
		t.Fail(turns.ModelError{FromCode: catalog.TurnLoopStopped})
	case cause == catalog.TurnOutputLimit && d.agent == geminiAgent:
		// Gemini CLI gives this reason only when the session would not fit.
		t.Fail(turns.ModelError{FromCode: catalog.TurnOverflowed})
	case failed:
		t.Fail(turns.ModelError{FromCode: cause})
	case e.stopReason == "end_turn", e.stopReason == "" && t.Replied:
		// The protocol asks for no reply, so only a model that was called and gave nothing at all has failed.
		t.Replied = t.Replied || s.needsNoReply || !e.calledModel
		t.Complete()
	default:
		t.Dismiss() // Nothing shows how it went.
	}
}

// fail ends a turn with an error. One that is not the model's may be an adapter's way of saying that its agent has died.
func (d *decoder) fail(t *stream.Turn, failure turns.ModelError) {
	if isAdapter(d.agent) && mayBeDeath(failure) {
		t.BreakOff(failure)
	} else {
		t.Fail(failure)
	}
}
