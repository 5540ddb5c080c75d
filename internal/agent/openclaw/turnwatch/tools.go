package turnwatch

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/turns"
)

// watchedTools are checked for loops, and are the only tools that a report names.
var watchedTools = []string{"read", "write", "edit", "exec"}

// toolFact translates one phase of a tool call.
func toolFact(phase string, tool wsclient.Tool) turns.Fact {
	switch phase {
	case "start":
		return turns.ToolStarted{ID: tool.Call, Elevated: tool.Name == "exec" && tool.Elevated}
	case "result":
		return turns.ToolFinished{ID: tool.Call, Result: toolResult(tool), Name: tool.Name, Checksum: tool.Checksum, ExitCode: tool.ExitCode}
	default:
		return turns.ToolProgress{}
	}
}

// toolResult classifies a result by its status alone. A command that ran and exited with
// an error is "completed", though some releases set isError for it.
func toolResult(tool wsclient.Tool) turns.ToolResult {
	switch {
	case elevationRefused(tool):
		return turns.ToolElevationRefused
	case !slices.Contains(watchedTools, tool.Name):
		return turns.ToolIgnored
	case tool.Status == "error", tool.Status == "failed", tool.Status == "blocked":
		return turns.ToolFailed
	case tool.Name == "write", tool.Name == "edit":
		return turns.ToolChangedFiles
	default:
		return turns.ToolSucceeded
	}
}

// elevationRefused reports whether OpenClaw or the guard plugin refused an elevated command.
func elevationRefused(tool wsclient.Tool) bool {
	byOpenClaw := tool.Status == "error" && strings.HasPrefix(tool.Error, "elevated is not available")
	byPlugin := tool.Status == "blocked" && tool.Denial == "plugin-before-tool-call" &&
		strings.HasPrefix(tool.DenialText, "elevated exec is unavailable")
	return tool.Name == "exec" && (byOpenClaw || byPlugin)
}
