package acp

// This file has the agent's requests to the client.

import (
	"slices"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
)

// question is a request of the agent's that has no answer yet.
type question struct {
	id, method string
	turn       *stream.Turn
	// call is the id of the tool call that needs a permission, and rejections are the answers that deny it.
	call       string
	rejections []string
}

// waitForExit is the one request that a client rightly takes long over: it runs a command for the agent.
const waitForExit = "terminal/wait_for_exit"

func (d *decoder) addQuestion(m *message) {
	t := d.turnOf(m.session)
	// Without the client's messages, no answer would be seen.
	if t == nil || !d.seesInput {
		return
	}
	if m.update.callID != "" {
		// The request may be the first to give the call's arguments, or to name the call at all.
		m.update.kind, m.update.status = "tool_call", ""
		d.applyCall(t, &m.update)
	}
	d.questions = capped.Append(d.questions, question{m.id, m.method, t, m.update.callID, m.rejections}, maxRequests)
	if m.method == waitForExit {
		countTerminal(t, 1)
	} else {
		t.ApprovalRequested()
	}
}

func (d *decoder) answerQuestion(answer *message) {
	i := slices.IndexFunc(d.questions, func(q question) bool { return q.id == answer.id })
	if i < 0 {
		return
	}
	q := d.questions[i]
	d.questions = slices.Delete(d.questions, i, i+1)
	t, s := q.turn, stateOf(q.turn)
	if d.threads.Open(s.session) != t {
		return
	}
	if q.method == waitForExit {
		countTerminal(t, -1)
	}
	d.showQuestions(t)
	c := s.findCall(func(c *call) bool { return c.id == q.call })
	if c != nil && !c.ended && slices.Contains(q.rejections, answer.option) {
		c.denied = true
		d.endCall(t, c, turns.ToolDenied)
	}
}

// isAsking reports whether a turn waits for an answer from the client.
func (d *decoder) isAsking(t *stream.Turn) bool {
	return stateOf(t).awaitsUser || slices.ContainsFunc(d.questions, func(q question) bool { return q.turn == t && q.method != waitForExit })
}

// showQuestions tells the judge whether a turn waits for the client, after a change in that.
func (d *decoder) showQuestions(t *stream.Turn) {
	t.ApprovalAnswered()
	if d.isAsking(t) {
		t.ApprovalRequested()
	}
}

// terminalCall is the id of a call that stands for the client's commands, in case the agent shows no call for them.
const terminalCall = "\x00terminal"

// countTerminal counts the commands that the client runs for a turn. The guest cannot see whether those work.
func countTerminal(t *stream.Turn, change int) {
	s := stateOf(t)
	s.terminals += change
	for _, c := range s.calls {
		c.show(t)
	}
	switch {
	case s.terminals == 0:
		t.FinishTool(turns.ToolFinished{ID: terminalCall})
	case s.terminals == 1 && change > 0:
		t.StartTool(stream.Call{ID: terminalCall, Elsewhere: true})
	}
}
