package turns

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// loopLength is how many refused or failed calls make a loop.
	loopLength = 3
	// maxRunningCalls and maxErrorCounts limit what one turn keeps.
	maxRunningCalls = 32
	maxErrorCounts  = 8
)

// runningCall is a tool call that has started and has no result yet.
type runningCall struct {
	ToolStarted
	since time.Time
}

// errorCount counts the repeats of one error of one tool.
type errorCount struct {
	tool     string
	checksum uint32
	exitCode int
	count    int
}

// loop is a loop that a call has completed. The zero value is none.
type loop struct {
	cause catalog.Cause
	count int
}

// toolCalls tracks the tool calls of one turn, and detects loops among them.
type toolCalls struct {
	running []runningCall
	// started counts every call, elevated those that asked for elevation or were refused it,
	// and denied those that the agent's permissions refused.
	started, elevated, denied int64
	// unblocked says that the last elevated call was not refused.
	unblocked bool
	errors    []errorCount
	repeats   repeats
	// looped says that a loop of the class tool_error_loop has been reported.
	looped bool
}

func (j *Judge) startTool(t *Turn, call ToolStarted, now time.Time) {
	j.reportLoop(t, t.tools.start(call, now), "", now)
}

func (j *Judge) finishTool(t *Turn, call ToolFinished, now time.Time) {
	j.reportLoop(t, t.tools.finish(call, now), call.Name, now)
}

// awaitApproval raises its failure at once, since nobody may be there to ask. An active one is not raised again.
func (j *Judge) awaitApproval(t *Turn, now time.Time) {
	t.approvalSince = cmp.Or(t.approvalSince, now)
	if c := j.conditions.find(catalog.TurnAwaitsApproval.Class, t.session.Subject); c == nil || !c.awaitsApproval() || c.turnID != t.ID {
		j.raise(t, catalog.TurnAwaitsApproval, catalog.Facts{}, now)
	}
}

func (j *Judge) reportLoop(t *Turn, found loop, tool string, now time.Time) {
	errorLoop := found.cause.Class == report.ToolErrorLoop
	if found.count == 0 || errorLoop && t.tools.looped {
		return
	}
	t.tools.looped = t.tools.looped || errorLoop
	j.raise(t, found.cause, catalog.Facts{Name: cmp.Or(tool, "tool"), Evidence: report.Evidence{Count: int64(found.count)}}, now)
}

// start records a call, and returns the loop that it completes.
func (c *toolCalls) start(call ToolStarted, now time.Time) loop {
	c.started++
	c.running = capped.Append(c.running, runningCall{call, now}, maxRunningCalls)
	if !call.Elevated {
		return loop{}
	}
	return countRefusal(&c.elevated, catalog.TurnElevatedLoop)
}

// finish records a result, and returns the loop that it completes.
func (c *toolCalls) finish(result ToolFinished, now time.Time) loop {
	var call ToolStarted
	if i := slices.IndexFunc(c.running, func(r runningCall) bool { return r.ID == result.ID }); i >= 0 {
		call = c.running[i].ToolStarted
		c.running = slices.Delete(c.running, i, i+1)
	}
	refused := result.Result == ToolElevationRefused || result.Result == ToolDenied
	if call.Elevated || refused {
		c.unblocked = !refused
	}
	if call.Elevated && (refused || result.Result == ToolFailed) {
		return loop{} // It was counted as it started.
	}
	switch result.Result {
	case ToolElevationRefused:
		// The agent's config can elevate a call that did not ask for it.
		return countRefusal(&c.elevated, catalog.TurnElevatedLoop)
	case ToolDenied:
		return countRefusal(&c.denied, catalog.TurnDeniedLoop)
	case ToolMalformed:
		return c.countError(errorCount{tool: result.Name, exitCode: -1}, catalog.TurnMalformedLoop)
	case ToolFailed:
		return c.countError(errorCount{tool: result.Name, checksum: result.Checksum, exitCode: result.ExitCode}, catalog.TurnErrorLoop)
	case ToolSucceeded, ToolRanAndFailed:
		c.errors = slices.DeleteFunc(c.errors, func(e errorCount) bool { return e.tool == result.Name })
	case ToolChangedFiles:
		c.errors = nil
	case ToolIgnored:
		return loop{}
	}
	return c.repeats.add(call, result, now)
}

// countRefusal adds to a count, and returns the loop if this call completes it.
func countRefusal(count *int64, cause catalog.Cause) loop {
	*count++
	if *count != loopLength {
		return loop{}
	}
	return loop{cause, loopLength}
}

// countError counts one more of the same error, and returns the loop if this call completes it.
func (c *toolCalls) countError(failure errorCount, cause catalog.Cause) loop {
	i := slices.IndexFunc(c.errors, func(e errorCount) bool {
		e.count = 0
		return e == failure
	})
	if i < 0 {
		c.errors = capped.Append(c.errors, failure, maxErrorCounts)
		i = len(c.errors) - 1
	}
	c.errors[i].count++
	if c.errors[i].count != loopLength {
		return loop{}
	}
	return loop{cause, loopLength}
}
