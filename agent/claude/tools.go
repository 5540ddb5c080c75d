package claude

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
)

// These are the only tools that a report names.
var (
	editingTools = []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}
	otherTools   = []string{"Bash", "Read", "Glob", "Grep", "WebFetch", "WebSearch"}
)

// ChangesFiles reports whether a tool is one of those with which Claude Code edits files.
func ChangesFiles(tool string) bool { return slices.Contains(editingTools, tool) }

// denialPhrases are in what Claude Code tells the model of a denied call. Older releases have no other sign until the turn's end.
var denialPhrases = []string{"requested permissions to", "Permission to use ", "was blocked. For security", "requires approval", "require approval"}

func (d *decoder) finishTool(t *stream.Turn, result block) {
	finished := turns.ToolFinished{ID: result.id, Checksum: result.output.Checksum}
	name := t.RunningTool(result.id)
	known := ChangesFiles(name) || slices.Contains(otherTools, name)
	if known {
		finished.Name = name
	}
	_, err := fmt.Sscanf(result.output.Opening, "Exit code %d", &finished.ExitCode)
	hasExitCode := err == nil
	holds := func(phrase string) bool { return strings.Contains(result.output.Opening, phrase) }
	switch {
	case !result.isError && ChangesFiles(name):
		finished.Result = turns.ToolChangedFiles
	case !result.isError:
		finished.Result = turns.ToolSucceeded
	case hasExitCode:
		finished.Result = turns.ToolRanAndFailed
	case d.denialAnnounced, slices.ContainsFunc(denialPhrases, holds):
		finished.Result, d.denialAnnounced = turns.ToolDenied, false
	case holds("<tool_use_error>InputValidationError"), holds("<tool_use_error>Error: No such tool"):
		finished.Result = turns.ToolMalformed
	case holds("<tool_use_error>Cancelled"), holds("<tool_use_error>Sibling tool call errored"):
		// It was dropped because a call beside it failed.
	case name == "Bash", !known:
		// This may be a denial in unknown words, or merely an unwelcome answer.
		finished.Result = turns.ToolRanAndFailed
	default:
		finished.Result = turns.ToolFailed
	}
	t.FinishTool(finished)
}
