package turnwatch

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
)

// basicTools are the only tools that a report names.
var basicTools = []string{"read", "write", "edit", "exec"}

// pollingTools check on a job that runs by itself, so that repeating them is healthy.
var pollingTools = []string{"process", "wait", "subagents", "sessions_history", "sessions_list", "session_status"}

// toolFacts translates one phase of a tool call.
func toolFacts(phase string, tool wsclient.Tool) []turns.Fact {
	switch phase {
	case "start":
		waits := slices.Contains(pollingTools, tool.Name) || turns.Waits(tool.Command)
		return []turns.Fact{turns.ToolStarted{
			ID: tool.Call, Elevated: tool.Name == "exec" && tool.Elevated, Checksum: tool.Arguments, Waits: waits, Pushes: turns.Pushes(tool.Command),
		}}
	case "result":
		finished := turns.ToolFinished{ID: tool.Call, Result: toolResult(tool), Checksum: tool.Content, ExitCode: tool.ExitCode}
		if slices.Contains(basicTools, tool.Name) {
			finished.Name = tool.Name
		}
		if finished.Result == turns.ToolFailed {
			finished.Checksum = tool.Checksum
		}
		if tool.Name == "sessions_yield" && tool.Status == "yielded" {
			// OpenClaw aborts the run, and begins another when the sub-agents have answered. Their turns are judged meanwhile.
			return []turns.Fact{finished, turns.Dismissed{}}
		}
		if lacksApproval(tool) {
			finished.Result = turns.ToolIgnored
			return []turns.Fact{turns.ApprovalRequested{}, finished}
		}
		return append(noLongerWaiting(tool), finished)
	default:
		return append(noLongerWaiting(tool), turns.ToolProgress{})
	}
}

// noLongerWaiting returns what a command's output or result shows: any request for approval has had its answer.
func noLongerWaiting(tool wsclient.Tool) []turns.Fact {
	if tool.Name != "exec" {
		return nil
	}
	return []turns.Fact{turns.ApprovalAnswered{}}
}

// toolResult classifies a result. A command that ran and exited with an error has the
// status "completed", and only some releases set isError for it.
func toolResult(tool wsclient.Tool) turns.ToolResult {
	basic, broke := slices.Contains(basicTools, tool.Name), tool.Status == "error" || tool.Status == "failed" || tool.Status == "blocked"
	switch {
	case elevationRefused(tool):
		return turns.ToolElevationRefused
	case malformed(tool):
		return turns.ToolMalformed
	case basic && (broke || tool.IsError && tool.Status == ""):
		return turns.ToolFailed
	case broke, tool.IsError, tool.ExitCode != 0:
		// Another tool's error, such as a page that is not found, may well be the answer.
		return turns.ToolRanAndFailed
	case tool.Name == "write", tool.Name == "edit", tool.Name == "apply_patch":
		return turns.ToolChangedFiles
	default:
		return turns.ToolSucceeded
	}
}

// malformed reports whether OpenClaw turned a call down before any tool saw it.
func malformed(tool wsclient.Tool) bool {
	return tool.IsError && (strings.HasPrefix(tool.Opening, "Validation failed for tool") || strings.HasPrefix(tool.Opening, "Tool "+tool.Name+" not found"))
}

// lacksApproval reports whether a command did not run because nobody answered the request for it.
func lacksApproval(tool wsclient.Tool) bool {
	if tool.Status == "approval-pending" || tool.Status == "approval-unavailable" {
		return true
	}
	if tool.Status == "error" && strings.HasPrefix(tool.Error, "exec denied: Headless runs cannot wait") {
		return true
	}
	denial, _, _ := strings.Cut(tool.Opening, ")")
	return tool.Status != "completed" && strings.HasPrefix(denial, "Exec denied (") && (strings.Contains(denial, "timeout") || strings.Contains(denial, "no-approval-route"))
}

// elevationRefused reports whether OpenClaw or the guard plugin refused an elevated command.
func elevationRefused(tool wsclient.Tool) bool {
	byOpenClaw := tool.Status == "error" && strings.HasPrefix(tool.Error, "elevated is not available")
	byPlugin := tool.Status == "blocked" && tool.Denial == "plugin-before-tool-call" &&
		strings.HasPrefix(tool.DenialText, "elevated exec is unavailable")
	return tool.Name == "exec" && (byOpenClaw || byPlugin)
}
