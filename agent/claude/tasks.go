package claude

import (
	"slices"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
)

// The kinds of task that are part of a turn's work. Others, such as a monitor, are not meant to end.
const (
	agentTask    = "local_agent"
	workflowTask = "local_workflow"
	commandTask  = "local_bash"
)

// applyTask follows the start and the end of a sub-agent or a background command.
func (d *decoder) applyTask(e *event) {
	t := d.threads.Open(e.task.id)
	switch {
	case e.task.id == "" || e.task.id == stream.OnlyThread || e.task.ambient:
	case e.subtype == "task_started":
		d.startTask(e)
	case e.subtype == "task_progress" && t != nil:
		t.Observe(turns.Activity{})
	case slices.Contains([]string{"completed", "failed", "stopped", "killed"}, e.task.status):
		// A task in the foreground has a call that is still running, whose result tells the model.
		d.taskEnded = d.taskEnded || e.subtype == "task_notification" && d.caller(e.call) == nil
		d.jobs = slices.DeleteFunc(d.jobs, func(id string) bool { return id == e.task.id })
		if t != nil {
			d.endSubAgent(t, e.task.status)
		}
	}
}

func (d *decoder) startTask(e *event) {
	caller := d.caller(e.call)
	if caller != nil {
		noteAnswer(caller, e.call)
	}
	switch e.task.kind {
	case commandTask:
		d.jobs = capped.Append(d.jobs, e.task.id, stream.MaxItems)
	case agentTask:
		if d.threads.Open(e.task.id) == nil {
			d.beginSubAgent(e.task.id, e.call, caller)
		}
	case workflowTask:
		// The events of a workflow's agents are not printed, so it counts as one long call.
		t := d.beginSubAgent(e.task.id, e.call, caller)
		stateOf(t).opaque = true
		t.StartTool(stream.Call{ID: e.task.id, Name: workflowTask})
	}
}

// beginSubAgent opens a sub-agent's turn. caller is the turn that made the call, or nil if that is unknown.
func (d *decoder) beginSubAgent(thread, call string, caller *stream.Turn) *stream.Turn {
	parent := stream.OnlyThread
	if caller != nil {
		parent = stateOf(caller).thread
	}
	d.threads.Delegate(thread, parent)
	t := d.threads.Begin(thread)
	t.Data = &state{thread: thread, call: call}
	return t
}

// subAgentOf returns the turn for an event that has a parent call, or nil.
func (d *decoder) subAgentOf(e *event) *stream.Turn {
	if t := d.caller(e.call); t != nil {
		return t
	}
	// A sub-agent that has been resumed keeps its task's id, and not its call.
	if t := d.threads.Open(e.task.id); t != nil {
		return t
	}
	if t := d.threads.Find(func(t *stream.Turn) bool { return stateOf(t).call == e.parentCall }); t != nil {
		return t
	}
	caller := d.caller(e.parentCall)
	switch {
	case caller == nil || e.kind == "tool_progress":
		return caller
	case e.kind == "assistant" && e.parentCall != stream.OnlyThread:
		// No task was announced for it, as for a skill that runs in a context of its own.
		return d.beginSubAgent(e.parentCall, e.parentCall, caller)
	default:
		return nil
	}
}

// endSubAgent ends a sub-agent's turn, with the status that Claude Code has for its task.
func (d *decoder) endSubAgent(t *stream.Turn, status string) {
	switch s := stateOf(t); {
	case status == "stopped", status == "killed":
		d.justStopped++
		t.Stop()
	case s.lastError.errorKind != "":
		t.Fail(s.lastError.modelError())
	case s.opaque && status == "failed":
		t.Dismiss()
	case status == "failed":
		t.Fail(turns.ModelError{})
	default:
		// The reply of a sub-agent in the foreground is printed only as its call's result.
		t.Replied = true
		t.Complete()
	}
}

// dismissSubAgents ends the turns of the sub-agents that match, with no verdict.
func (d *decoder) dismissSubAgents(match func(*state) bool) {
	matches := func(t *stream.Turn) bool { return stateOf(t).thread != stream.OnlyThread && match(stateOf(t)) }
	for t := d.threads.Find(matches); t != nil; t = d.threads.Find(matches) {
		t.Dismiss()
	}
}
