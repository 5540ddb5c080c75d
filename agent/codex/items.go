package codex

import (
	"strings"

	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
)

// toolNames gives the name that a report has for each kind of item that is a tool call.
// app-server writes the kinds in camel case, and exec with underscores.
var toolNames = map[string]string{
	"commandExecution": "shell", "command_execution": "shell", "fileChange": "patch", "file_change": "patch",
	"mcpToolCall": "MCP", "mcp_tool_call": "MCP", "dynamicToolCall": "", "collabAgentToolCall": "", "collab_tool_call": "",
	"webSearch": "", "web_search": "", "imageGeneration": "", "sleep": "",
}

// isReply reports whether an item is all that a turn need give. Some turns are not meant to end in a message.
func isReply(it item) bool {
	switch it.kind {
	case "agentMessage", "agent_message":
		return strings.TrimSpace(it.output.Opening) != ""
	case "plan", "contextCompaction", "exitedReviewMode", "imageGeneration":
		return true
	default:
		return it.source == "userShell"
	}
}

func applyItem(t *stream.Turn, it item, completed bool) {
	t.Replied = t.Replied || isReply(it)
	name, isTool := toolNames[it.kind]
	switch {
	case it.kind == "error":
		// An item of this kind is only a warning.
	case isTool && completed:
		finishTool(t, it, name)
	case isTool:
		t.Observe(turns.CallSucceeded{})
		t.StartTool(stream.Call{ID: it.id, Name: it.kind, Arguments: it.arguments})
	case completed && it.kind != "userMessage":
		t.Observe(turns.ModelOutput{}, turns.CallSucceeded{})
	default:
		t.Observe(turns.Activity{})
	}
}

func finishTool(t *stream.Turn, it item, name string) {
	finished := turns.ToolFinished{ID: it.id, Name: name, Checksum: it.output.Checksum, ExitCode: it.exitCode}
	failed := it.status == "failed"
	switch {
	case it.status == "declined", failed && it.kind == "command_execution" && !it.exited:
		finished.Result = countDenial(t, &denialsOf(t).inItems)
	case failed && name == "patch":
		finished.Result = turns.ToolFailed
	case failed, it.exitCode != 0:
		finished.Result = turns.ToolRanAndFailed
	case name == "patch", claude.ChangesFiles(it.name): // harness-server passes on the names of Claude Code's tools.
		finished.Result = turns.ToolChangedFiles
	case it.arguments.Checksum != 0:
		finished.Result = turns.ToolSucceeded
	}
	t.FinishTool(finished)
}

// denials counts a turn's denied calls by where they were seen. It is the turn's Data.
type denials struct{ inItems, inLog int }

func denialsOf(t *stream.Turn) *denials { return t.Data.(*denials) }

// countDenial adds to one of the counts. Some denials are seen in both places, so only the higher count is passed on.
func countDenial(t *stream.Turn, count *int) turns.ToolResult {
	*count++
	if *count > t.Denials() {
		return turns.ToolDenied
	}
	return turns.ToolIgnored
}
