package codex

import (
	"hash/crc32"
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

func (d *decoder) applyItem(t *stream.Turn, it item, completed bool) {
	t.Replied = t.Replied || isReply(it)
	d.noteSubAgents(t, it)
	name, isTool := toolNames[it.kind]
	switch {
	case it.kind == "error":
		// An item of this kind is only a warning.
	case isTool && completed:
		t.FinishTool(turns.ToolFinished{ID: it.id, Name: name, Result: d.resultOf(t, it, name), Checksum: checksumOf(it), ExitCode: it.exitCode})
	case isTool:
		t.Observe(turns.CallSucceeded{})
		// exec prints nothing of a sub-agent, so there a call that waits for one is a tool like any other.
		t.StartTool(stream.Call{ID: it.id, Name: it.kind, Arguments: it.arguments, Edits: name == "patch", Delegates: it.kind == "collabAgentToolCall"})
	case completed && it.kind == "contextCompaction":
		t.Observe(turns.ModelOutput{}, turns.CallSucceeded{}, turns.Compacted{})
	case completed && it.kind != "userMessage":
		t.Observe(turns.ModelOutput{}, turns.CallSucceeded{})
	default:
		t.Observe(turns.Activity{})
	}
	if d.session != nil && !d.appServer && completed {
		t.ReadLater(d.session.readCompactions)
	}
}

// noteSubAgents records the threads that an item has spawned, and the failure of one that exec shows in no other way.
func (d *decoder) noteSubAgents(t *stream.Turn, it item) {
	if it.kind == "collabAgentToolCall" && it.name == "spawnAgent" || it.kind == "subAgentActivity" && it.name == "started" {
		for _, thread := range it.subAgents {
			d.threads.Delegate(thread, stateOf(t).thread)
		}
	}
	if it.failedSubAgent != "" && it.failedSubAgent != stateOf(t).thread {
		d.threads.Delegate(it.failedSubAgent, stateOf(t).thread)
		d.begin(it.failedSubAgent).Fail((&event{message: it.subAgentError}).modelError())
	}
}

// checksumOf tells an item's result from others. exec shows only the paths of a patch, so each one that succeeds counts as new.
func checksumOf(it item) uint32 {
	if it.kind == "file_change" && it.status != "failed" {
		return crc32.ChecksumIEEE([]byte(it.id))
	}
	return it.output.Checksum
}

// resultOf classifies a tool call that has ended. name is from toolNames.
func (d *decoder) resultOf(t *stream.Turn, it item, name string) turns.ToolResult {
	failed := it.status == "failed"
	// An older exec may leave out the output of a command that fails at once.
	showsOutcome := name == "shell" && it.exited && (it.exitCode == 0 || it.output.Opening != "")
	stateOf(t).showedCommand = stateOf(t).showedCommand || showsOutcome
	switch {
	case it.status == "declined", failed && it.kind == "command_execution" && !it.exited:
		return countDenial(t, &stateOf(t).deniedInItems)
	case name == "shell" && it.exitCode != 0 && !d.sandboxWorks && !it.runsBwrap && isSandboxError(it.output.Opening):
		return turns.ToolSandboxFailed
	}
	d.sandboxWorks = d.sandboxWorks || showsOutcome
	switch {
	case failed && name == "patch":
		return turns.ToolFailed
	case failed, it.exitCode != 0:
		return turns.ToolRanAndFailed
	case name == "patch", claude.ChangesFiles(it.name): // harness-server passes on the names of Claude Code's tools.
		return turns.ToolChangedFiles
	case it.arguments.Checksum != 0:
		return turns.ToolSucceeded
	default:
		return turns.ToolIgnored
	}
}

// isSandboxError reports whether a command's output begins as the errors of Codex's sandbox do.
func isSandboxError(output string) bool {
	return strings.HasPrefix(output, "bwrap: ") || strings.HasPrefix(output, "error building bubblewrap command: ")
}

// countDenial adds to one of the turn's counts of denials. Some are seen in both places, so only the higher count is passed on.
func countDenial(t *stream.Turn, count *int) turns.ToolResult {
	*count++
	if *count > t.Denials() {
		return turns.ToolDenied
	}
	return turns.ToolIgnored
}
