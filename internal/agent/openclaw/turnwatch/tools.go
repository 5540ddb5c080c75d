package turnwatch

import (
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
)

const (
	// loopLength is how many calls make a loop.
	loopLength = 3
	// Bounds on what one turn remembers.
	maxCalls   = 32
	maxStreaks = 8
)

// watchedTools are those whose repeated failure is a loop, and the only ones that a report names.
var watchedTools = []string{"read", "write", "edit", "exec"}

// call is a tool call that has started and has no result yet.
type call struct {
	id       string
	since    time.Time
	elevated bool
}

// streak counts one error of one tool.
type streak struct {
	tool     string
	checksum uint32
	exitCode int
	count    int
}

// toolLog follows the tool calls of one turn.
type toolLog struct {
	running []call
	// begun counts every call, and elevated those with the flag.
	begun, elevated int64
	// unblocked says that the last elevated call ran, as it does once the guard drops the flag.
	unblocked bool
	streaks   []streak
}

// start reports whether the call completes a loop of elevated ones.
func (l *toolLog) start(tool wsclient.Tool, now time.Time) (elevatedLoop bool) {
	l.begun++
	elevated := tool.Name == "exec" && tool.Elevated
	if l.running = append(l.running, call{tool.Call, now, elevated}); len(l.running) > maxCalls {
		l.running = slices.Delete(l.running, 0, 1)
	}
	return elevated && l.countElevated()
}

// finish reports whether the result completes a loop of either kind.
func (l *toolLog) finish(tool wsclient.Tool) (elevatedLoop, errorLoop bool) {
	counted := false
	if i := slices.IndexFunc(l.running, func(c call) bool { return c.id == tool.Call }); i >= 0 {
		counted = l.running[i].elevated
		l.running = slices.Delete(l.running, i, i+1)
	}
	if refused := refusedAsElevated(tool); counted || refused {
		l.unblocked = !refused
	}
	switch {
	case refusedAsElevated(tool):
		// The config can make a call elevated without its asking.
		return !counted && l.countElevated(), false
	case !slices.Contains(watchedTools, tool.Name):
		return false, false
	case failed(tool):
		return false, !counted && l.countError(tool)
	default:
		// A changed file can cure any error, so to try again after one is no repetition.
		changedFiles := tool.Name == "write" || tool.Name == "edit"
		l.streaks = slices.DeleteFunc(l.streaks, func(s streak) bool { return changedFiles || s.tool == tool.Name })
		return false, false
	}
}

func (l *toolLog) countElevated() bool {
	l.elevated++
	return l.elevated == loopLength
}

func (l *toolLog) countError(tool wsclient.Tool) bool {
	i := slices.IndexFunc(l.streaks, func(s streak) bool {
		return s.tool == tool.Name && s.checksum == tool.Checksum && s.exitCode == tool.ExitCode
	})
	if i < 0 {
		if len(l.streaks) == maxStreaks {
			l.streaks = slices.Delete(l.streaks, 0, 1)
		}
		i, l.streaks = len(l.streaks), append(l.streaks, streak{tool: tool.Name, checksum: tool.Checksum, exitCode: tool.ExitCode})
	}
	l.streaks[i].count++
	return l.streaks[i].count == loopLength
}

// failed goes by the status alone. A command that ran and exited with an error is
// "completed", though some releases set isError for it.
func failed(tool wsclient.Tool) bool {
	return tool.Status == "error" || tool.Status == "failed" || tool.Status == "blocked"
}

// refusedAsElevated knows OpenClaw's refusal and the guard plugin's.
func refusedAsElevated(tool wsclient.Tool) bool {
	byOpenClaw := tool.Status == "error" && strings.HasPrefix(tool.Error, "elevated is not available")
	byPlugin := tool.Status == "blocked" && tool.Denial == "plugin-before-tool-call" &&
		strings.HasPrefix(tool.DenialText, "elevated exec is unavailable")
	return tool.Name == "exec" && (byOpenClaw || byPlugin)
}
