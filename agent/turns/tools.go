package turns

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// maxRunningCalls limits the running calls that one turn keeps.
const maxRunningCalls = 32

// runningCall is a tool call that has started and has no result yet.
type runningCall struct {
	ToolStarted
	since time.Time
}

// loop is a loop that a call has completed. The zero value is none.
type loop struct {
	cause catalog.Cause
	count int
	// ofPushes says that it is one of refused pushes.
	ofPushes bool
}

// toolCalls tracks the tool calls of one turn, and detects loops among them.
type toolCalls struct {
	running []runningCall
	// started counts every call.
	started int64
	// These count calls since the turn last made progress: those that asked for elevation or were
	// refused it, those that were denied, and those that the agent's own sandbox could not start.
	elevated, denied, sandboxFailed int
	// unblocked says that the last elevated call was not refused.
	unblocked bool
	repeats   repeats
	// loops are those that have been reported and not cleared, at most one of each class.
	loops []loop
}

func (j *Judge) startTool(t *Turn, call ToolStarted, now time.Time) {
	c := &t.tools
	c.started++
	c.running = capped.Append(c.running, runningCall{call, now}, maxRunningCalls)
	if call.Elevated {
		j.reportLoop(t, countUpTo(&c.elevated, loopLength, catalog.TurnElevatedLoop), "", now)
	}
}

func (j *Judge) finishTool(t *Turn, result ToolFinished, now time.Time) {
	c := &t.tools
	call := c.take(result.ID)
	t.root().work.add(call, result.Result)
	refused := result.Result == ToolElevationRefused || result.Result == ToolDenied
	if call.Elevated || refused {
		c.unblocked = !refused
	}
	if call.Elevated && (refused || result.Result == ToolFailed) {
		return // It was counted as it started.
	}
	seen := outcomeOf(call, result)
	if c.repeats.isNew(seen) {
		j.noteNewWork(t, call, result.Result)
	}
	j.reportLoop(t, c.count(seen, call.Waits, now), result.Name, now)
}

// describe replaces what is known of a running call.
func (c *toolCalls) describe(call ToolStarted) {
	if i := slices.IndexFunc(c.running, func(r runningCall) bool { return r.ID == call.ID }); i >= 0 {
		c.running[i].ToolStarted = call
	}
}

// take removes and returns a running call, or returns the zero value if its start was not seen.
func (c *toolCalls) take(id string) ToolStarted {
	i := slices.IndexFunc(c.running, func(r runningCall) bool { return r.ID == id })
	if i < 0 {
		return ToolStarted{}
	}
	call := c.running[i].ToolStarted
	c.running = slices.Delete(c.running, i, i+1)
	return call
}

// count records a call's outcome, and returns the loop that it completes.
func (c *toolCalls) count(seen outcome, waits bool, now time.Time) loop {
	switch seen.result {
	case ToolIgnored, ToolLeftRunning:
		return loop{}
	case ToolElevationRefused:
		// The agent's config can elevate a call that did not ask for it.
		return countUpTo(&c.elevated, loopLength, catalog.TurnElevatedLoop)
	case ToolSandboxFailed:
		return countUpTo(&c.sandboxFailed, loopLength, catalog.TurnSandboxFailed)
	case ToolDenied:
		// A model that is denied may spell one call in another way each time.
		return cmp.Or(c.repeats.add(seen, false, now), countUpTo(&c.denied, failingRepeats, catalog.TurnDeniedLoop))
	default:
		return c.repeats.add(seen, waits && seen.result.ran(), now)
	}
}

// countUpTo adds to a count, and returns a loop once that has reached the limit.
func countUpTo(count *int, limit int, cause catalog.Cause) loop {
	*count++
	if *count < limit {
		return loop{}
	}
	return loop{cause: cause, count: *count}
}

// noteNewWork restarts the counts after a new call. If the call succeeded, that is progress, which clears the turn's loops.
func (j *Judge) noteNewWork(t *Turn, call ToolStarted, result ToolResult) {
	c := &t.tools
	mayFixPush := result == ToolChangedFiles || result.succeeded() && call.Pushes
	c.repeats.restart(mayFixPush)
	c.denied = 0
	if !result.succeeded() || call.Elevated {
		return
	}
	c.elevated, c.sandboxFailed = 0, 0
	t.followsUp = false
	var kept []loop
	for _, l := range c.loops {
		if l.ofPushes && !mayFixPush {
			kept = append(kept, l)
		} else {
			j.conditions.clearOf(t, l.cause.Class)
		}
	}
	c.loops = kept
	if result == ToolChangedFiles {
		j.resetCompactions(t)
	}
}

func (j *Judge) reportLoop(t *Turn, found loop, tool string, now time.Time) {
	reported := slices.ContainsFunc(t.tools.loops, func(l loop) bool { return l.cause.Class == found.cause.Class })
	if found.count == 0 || reported {
		return
	}
	t.tools.loops = append(t.tools.loops, found)
	if t.good && t.work.subAgentsCutOff == 0 {
		j.conditions.clearOf(t, report.TurnIncomplete) // The loop says more.
	}
	j.raise(t, found.cause, catalog.Facts{Name: cmp.Or(tool, "tool"), Evidence: report.Evidence{Count: int64(found.count)}}, now)
}

// awaitApproval raises its failure at once, since nobody may be there to ask. An active one is not raised again.
func (j *Judge) awaitApproval(t *Turn, now time.Time) {
	t.approvalSince = cmp.Or(t.approvalSince, now)
	if c := j.conditions.find(catalog.TurnAwaitsApproval.Class, t.session.Subject); c == nil || !c.awaitsApproval() || c.turn != t {
		j.raise(t, catalog.TurnAwaitsApproval, catalog.Facts{Evidence: report.Evidence{WaitingOn: report.WaitingOnApproval}}, now)
	}
}
