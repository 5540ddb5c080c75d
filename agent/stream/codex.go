package stream

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
)

// maxPoll is how long Codex may wait in silence for a command that it has left running.
const maxPoll = 5 * time.Minute

// applyExec translates an event of `codex exec --json`, which has app-server's events under other names.
func (k *tracker) applyExec(e *event) {
	e.thread, e.method = onlyThread, strings.ReplaceAll(e.kind, ".", "/")
	switch e.kind {
	case "turn.failed":
		e.method, e.ending = "turn/completed", "failed"
	case "error":
		// An error that is no retry is repeated by turn.failed.
		notice, isRetry := strings.CutPrefix(e.text, "Reconnecting...")
		if !isRetry {
			return
		}
		_, details, _ := strings.Cut(notice, "(")
		e.willRetry, e.details = true, strings.TrimSuffix(details, ")")
	}
	k.applyAppServer(e)
}

// applyAppServer translates a notification of `codex app-server`, whose threads may run turns side by side.
func (k *tracker) applyAppServer(e *event) {
	switch e.method {
	case "thread/started":
		k.startThread(e.thread, e.nested)
		return
	case "turn/started":
		k.begin(e.thread)
		return
	}
	t := k.openTurn(e.thread)
	if t == nil {
		// An adopted agent's turn/started may be gone from the log.
		if t = k.threads[e.thread].turn; e.method != "turn/completed" || t != nil && !t.Pending() {
			return
		}
		if t == nil {
			t = k.begin(e.thread)
		}
	}
	switch {
	case e.method == "turn/completed":
		k.endCodexTurn(t, e)
	case e.method == "error" && e.willRetry:
		failure, attempt := e.modelError(), 0
		_, _ = fmt.Sscanf(e.text, "Reconnecting... %3d/", &attempt) // Some retries have no number.
		k.observe(t, turns.CallFailed{Cause: failure.FromCode, Status: failure.Status, Attempt: attempt})
	case e.method == "error":
		k.failCodexTurn(t, e)
	case e.method == "thread/tokenUsage/updated":
		k.observe(t, turns.CallSucceeded{})
		k.leaveCommandsRunning(t)
	case strings.HasSuffix(e.method, "/requestApproval"), strings.HasSuffix(e.method, "/requestUserInput"):
		t.askedAt = k.now
	case e.method == "serverRequest/resolved":
		t.askedAt = time.Time{}
		k.observe(t, turns.ApprovalAnswered{})
	case (e.method == "item/started" || e.method == "item/completed") && len(e.items) == 1:
		k.applyCodexItem(t, e.items[0], e.method == "item/completed")
	case strings.HasPrefix(e.method, "item/"):
		k.observe(t, turns.Activity{})
	}
}

// codexTools gives the name that a report has for each kind of item that is a tool call.
var codexTools = map[string]string{
	"commandExecution": "shell", "command_execution": "shell", "fileChange": "patch", "file_change": "patch",
	"mcpToolCall": "MCP", "mcp_tool_call": "MCP", "dynamicToolCall": "", "collabAgentToolCall": "", "collab_tool_call": "",
	"webSearch": "", "web_search": "", "imageGeneration": "", "sleep": "",
}

// isReply reports whether an item is all that a turn need give. Some turns are not meant to end in a message.
func isReply(it item) bool {
	switch it.kind {
	case "agentMessage", "agent_message":
		return strings.TrimSpace(it.opening) != ""
	case "plan", "contextCompaction", "exitedReviewMode", "imageGeneration":
		return true
	default:
		return it.source == "userShell"
	}
}

func (k *tracker) applyCodexItem(t *turn, it item, completed bool) {
	t.replied = t.replied || isReply(it)
	name, isTool := codexTools[it.kind]
	switch {
	case it.kind == "error":
		// This is a mere warning.
	case isTool && completed:
		k.finishCodexTool(t, it, name)
	case isTool:
		k.observe(t, turns.CallSucceeded{})
		k.startTool(t, it)
	case completed && it.kind != "userMessage":
		k.observe(t, turns.ModelOutput{}, turns.CallSucceeded{})
	default:
		k.observe(t, turns.Activity{})
	}
}

func (k *tracker) finishCodexTool(t *turn, it item, name string) {
	finished := turns.ToolFinished{ID: it.id, Name: name, Checksum: it.output, ExitCode: it.exitCode}
	t.background = slices.DeleteFunc(t.background, func(id string) bool { return id == it.id })
	changesFiles := name == "patch" || claudeTools[it.name]
	switch failed := it.status == "failed"; {
	case it.status == "declined", failed && it.kind == "command_execution" && !it.exited:
		finished.Result = t.countDenial(&t.deniedItems)
	case failed && name == "patch":
		finished.Result = turns.ToolFailed
	case failed, it.exitCode != 0:
		finished.Result = turns.ToolRanAndFailed
	case changesFiles:
		finished.Result = turns.ToolChangedFiles
	case it.arguments != 0:
		finished.Result = turns.ToolSucceeded
	}
	k.finishTool(t, finished)
}

// leaveCommandsRunning is called when the model has been given its results. A command that
// is still running, such as a server, must not hide a stall for the rest of the turn.
func (k *tracker) leaveCommandsRunning(t *turn) {
	for _, call := range slices.Clone(t.running) {
		if call.kind == "commandExecution" && len(t.background) < maxItems {
			t.background = append(t.background, call.id)
			k.finishTool(t, turns.ToolFinished{ID: call.id})
		}
	}
}

func (k *tracker) endCodexTurn(t *turn, e *event) {
	switch e.ending {
	case "interrupted":
		k.cancel(t)
	case "failed":
		k.failCodexTurn(t, e)
	default:
		t.replied = t.replied || slices.ContainsFunc(e.items, isReply)
		k.complete(t)
	}
}

func (k *tracker) failCodexTurn(t *turn, e *event) {
	failure := e.modelError()
	if failure.FromCode.Class != "" || e.errorKind != "" || k.format != formatAppServer {
		k.fail(t, failure)
		return
	}
	// A wrapper says this too when its agent has died, so the verdict waits to see whether it has.
	k.brokeOffAt = k.now
	k.end(t, failure, turns.Ended{})
}

var (
	routerTarget = []byte("codex_core::tools::router")
	routerLine   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\d{4}-\S+ +ERROR (?:\S+ )?codex_core::tools::router: error=(.*)`)
	})
	colour = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })
)

// readLog reads a line of Codex's log, which alone shows the calls that it refused to run.
func (k *tracker) readLog(l *line) {
	start := l.start[:min(len(l.start), maxText)]
	if k.format == formatClaude || !bytes.Contains(start, routerTarget) {
		return
	}
	match := routerLine().FindSubmatch(colour().ReplaceAll(start, nil))
	if match == nil {
		return
	}
	switch message := string(match[1]); {
	case strings.HasPrefix(message, "failed to parse function arguments"), strings.HasPrefix(message, "unsupported call"):
		k.refusals = append(k.refusals, turns.ToolMalformed)
	case strings.HasPrefix(message, "approval policy is"), strings.Contains(message, "Rejected("), strings.HasPrefix(message, "patch rejected"):
		k.refusals = append(k.refusals, turns.ToolDenied)
	}
	k.applyRefusals()
}

// applyRefusals gives the latest turn its refused calls. Stderr can overtake stdout, so they may have to wait for the first turn.
func (k *tracker) applyRefusals() {
	t := k.latest
	if t == nil {
		k.refusals = k.refusals[:min(len(k.refusals), maxItems)]
		return
	}
	for _, result := range k.refusals {
		if result == turns.ToolDenied {
			result = t.countDenial(&t.deniedInLog)
		}
		k.finishTool(t, turns.ToolFinished{Result: result})
	}
	k.refusals = nil
}

// countDenial adds to one source's count. Some denials are both on stdout and in the log, so only the higher count is passed on.
func (t *turn) countDenial(count *int) turns.ToolResult {
	if *count++; *count > t.denials {
		return turns.ToolDenied
	}
	return turns.ToolIgnored
}
