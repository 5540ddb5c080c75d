package acp

import (
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
)

// toolNames gives the name that a report has for the kinds of tool. A tool's own name may be anything, so it is not reported.
var toolNames = map[string]string{
	"execute": "shell", "read": "read", "search": "search", "fetch": "fetch", "edit": "edit", "delete": "delete", "move": "move",
}

// call is a tool call, as its updates have described it so far.
type call struct {
	id string
	details
	// ended says that its result has been recorded, and denied that the client has refused to allow it.
	ended, denied bool
	// shown is what the judge was last told of it.
	shown stream.Call
}

func (s *state) findCall(match func(*call) bool) *call {
	for _, c := range slices.Backward(s.calls) {
		if match(c) {
			return c
		}
	}
	return nil
}

// applyCall records an update to a call, which begins the call if that is new.
func (d *decoder) applyCall(t *stream.Turn, u *update) {
	s := stateOf(t)
	ends := u.status == "completed" || u.status == "failed" || u.status == "cancelled"
	c := s.findCall(func(c *call) bool { return c.id == u.callID })
	// An agent may use an id again.
	isNew := c == nil || c.ended && (u.kind == "tool_call" || !c.denied && (u.status == "pending" || u.status == "in_progress"))
	switch {
	case c == nil && u.kind != "tool_call" && !u.call.describesCall() && (u.status == "" || d.version < 2):
		return // It is about a call of an earlier turn, which goes on in the background.
	case isNew:
		c = &call{id: u.callID, details: u.call}
		s.calls, s.needsNoReply = capped.Append(s.calls, c, stream.MaxItems), true
		c.shown = c.describe(s)
		modelWorks(t)
		t.StartTool(c.shown)
	case c.ended:
		return
	default:
		d.changeCall(t, c, u)
	}
	if ends {
		d.endCall(t, c, d.resultOf(c, u.status))
	}
}

// changeCall adds an update to a running call. Only new output is progress, since an agent may repeat that a call is running.
func (d *decoder) changeCall(t *stream.Turn, c *call, u *update) {
	before := c.details
	if u.kind == "tool_call_content_chunk" {
		u.call.printed, u.call.content = u.call.content, 0
	}
	c.merge(u.call)
	c.show(t)
	if c.details != before {
		t.Observe(turns.ToolProgress{})
	}
}

// applyTerminal adds the output of one of the agent's terminals to the call that shows it.
func applyTerminal(t *stream.Turn, u *update) {
	c := stateOf(t).findCall(func(c *call) bool { return c.terminal != "" && c.terminal == u.call.terminal })
	if c != nil && !c.ended && (u.call.printed != 0 || u.call.exitCode != 0) {
		c.merge(u.call)
		t.Observe(turns.ToolProgress{})
	}
}

// describesCall reports whether the details say what a call is, and not only how it goes.
func (d *details) describesCall() bool {
	return d.kind != "" || d.title.Checksum != 0 || d.input.Checksum != 0
}

func (d *details) merge(newer details) {
	*d = details{
		kind: cmp.Or(newer.kind, d.kind), name: cmp.Or(newer.name, d.name),
		input: cmp.Or(newer.input, d.input), title: cmp.Or(newer.title, d.title), locations: cmp.Or(newer.locations, d.locations),
		terminal: cmp.Or(newer.terminal, d.terminal),
		content:  cmp.Or(newer.content, d.content), rawOutput: cmp.Or(newer.rawOutput, d.rawOutput), printed: d.printed + newer.printed,
		exitCode: cmp.Or(newer.exitCode, d.exitCode), readsAsDenial: newer.readsAsDenial,
	}
}

func (c *call) edits() bool { return c.kind == "edit" || c.kind == "delete" || c.kind == "move" }

func (c *call) describe(s *state) stream.Call {
	arguments := c.input
	if arguments.Checksum == 0 {
		arguments = c.title
		arguments.Checksum += c.locations
	}
	if c.edits() && c.input.Checksum == 0 && c.content == 0 {
		arguments.Checksum = 0 // Nothing tells this edit from another of the same file.
	}
	// A call of the kind "think" keeps notes, or waits for a sub-agent whose own calls are shown beside it.
	return stream.Call{ID: c.id, Name: c.kind, Arguments: arguments, Edits: c.edits(), Delegates: c.kind == "think", Elsewhere: s.terminals > 0}
}

// show tells the judge of what has changed in a running call.
func (c *call) show(t *stream.Turn) {
	if now := c.describe(stateOf(t)); now != c.shown && !c.ended {
		c.shown = now
		t.DescribeTool(now)
	}
}

func (d *decoder) resultOf(c *call, status string) turns.ToolResult {
	switch failed := status == "failed"; {
	case status == "cancelled":
		return turns.ToolIgnored
	case failed && c.exitCode == 0 && c.readsAsDenial && d.agent == claudeAgent:
		return turns.ToolDenied
	case c.exitCode != 0, failed && (c.kind == "execute" || toolNames[c.kind] == ""):
		return turns.ToolRanAndFailed
	case failed:
		return turns.ToolFailed
	case c.edits():
		return turns.ToolChangedFiles
	default:
		return turns.ToolSucceeded
	}
}

func (d *decoder) endCall(t *stream.Turn, c *call, result turns.ToolResult) {
	c.ended = true
	s := stateOf(t)
	if arguments := c.shown.Arguments.Checksum; arguments == 0 || arguments != s.lastCall {
		s.lastCall, s.repeats = arguments, 0
	}
	s.repeats++
	// The raw output comes last, since it may have a time or an id in it.
	output := cmp.Or(c.printed+c.content, c.rawOutput)
	t.FinishTool(turns.ToolFinished{ID: c.id, Result: result, Name: toolNames[c.kind], Checksum: output, ExitCode: c.exitCode})
	// The judge takes any result for the answer to a question.
	if d.isAsking(t) {
		t.ApprovalRequested()
	}
}
