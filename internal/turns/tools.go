package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

const (
	// loopLength is how many repeated calls make a loop.
	loopLength = 3
	// maxRunningCalls and maxErrorCounts limit what one turn keeps.
	maxRunningCalls = 32
	maxErrorCounts  = 8
)

// runningCall is a tool call that has started and has no result yet.
type runningCall struct {
	id       string
	since    time.Time
	elevated bool
}

// errorCount counts the repeats of one error of one tool.
type errorCount struct {
	tool     string
	checksum uint32
	exitCode int
	count    int
}

// toolCalls tracks the tool calls of one turn, and detects loops among them.
type toolCalls struct {
	running []runningCall
	// started counts every call, and elevated those that asked for elevation or were refused it.
	started, elevated int64
	// unblocked says that the last elevated call was not refused.
	unblocked bool
	errors    []errorCount
}

func (j *Judge) startTool(t *Turn, call ToolStarted, now time.Time) {
	if t.tools.start(call, now) {
		j.reportLoop(t, catalog.TurnElevatedLoop, "", now)
	}
}

func (j *Judge) finishTool(t *Turn, call ToolFinished, now time.Time) {
	elevatedLoop, errorLoop := t.tools.finish(call)
	if elevatedLoop {
		j.reportLoop(t, catalog.TurnElevatedLoop, "", now)
	}
	if errorLoop && !t.errorLoop {
		t.errorLoop = true
		j.reportLoop(t, catalog.TurnErrorLoop, call.Name, now)
	}
}

func (j *Judge) reportLoop(t *Turn, cause catalog.Cause, tool string, now time.Time) {
	j.conditions.raise(t, cause, catalog.Facts{Name: tool, Evidence: report.Evidence{Count: loopLength}}, now)
}

// start records a call, and reports whether it completes a loop of elevated calls.
func (c *toolCalls) start(call ToolStarted, now time.Time) (elevatedLoop bool) {
	c.started++
	if c.running = append(c.running, runningCall{call.ID, now, call.Elevated}); len(c.running) > maxRunningCalls {
		c.running = slices.Delete(c.running, 0, 1)
	}
	return call.Elevated && c.countElevated()
}

// finish records a result, and reports whether it completes a loop of either kind.
func (c *toolCalls) finish(call ToolFinished) (elevatedLoop, errorLoop bool) {
	counted := false
	if i := slices.IndexFunc(c.running, func(r runningCall) bool { return r.id == call.ID }); i >= 0 {
		counted = c.running[i].elevated
		c.running = slices.Delete(c.running, i, i+1)
	}
	if refused := call.Result == ToolElevationRefused; counted || refused {
		c.unblocked = !refused
	}
	switch call.Result {
	case ToolElevationRefused:
		// The agent's config can elevate a call that did not ask for it.
		elevatedLoop = !counted && c.countElevated()
	case ToolFailed:
		errorLoop = !counted && c.countError(call)
	case ToolSucceeded:
		c.errors = slices.DeleteFunc(c.errors, func(e errorCount) bool { return e.tool == call.Name })
	case ToolChangedFiles:
		c.errors = nil
	}
	return elevatedLoop, errorLoop
}

func (c *toolCalls) countElevated() (loop bool) {
	c.elevated++
	return c.elevated == loopLength
}

func (c *toolCalls) countError(call ToolFinished) (loop bool) {
	i := slices.IndexFunc(c.errors, func(e errorCount) bool {
		return e.tool == call.Name && e.checksum == call.Checksum && e.exitCode == call.ExitCode
	})
	if i < 0 {
		if len(c.errors) == maxErrorCounts {
			c.errors = slices.Delete(c.errors, 0, 1)
		}
		i, c.errors = len(c.errors), append(c.errors, errorCount{tool: call.Name, checksum: call.Checksum, exitCode: call.ExitCode})
	}
	c.errors[i].count++
	return c.errors[i].count == loopLength
}
