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

var (
	delegatingTools = []string{"Agent", "Task", "Workflow"}
	// pollingTools check on work that goes on by itself, so that repeating them is healthy.
	pollingTools = []string{"TaskOutput", "BashOutput", "TaskList", "TaskGet", "ListAgents", "Monitor", "Sleep"}
	// planningTools keep notes or load other tools, which does none of the work.
	planningTools = []string{"TodoWrite", "TaskCreate", "TaskUpdate", "ToolSearch"}
	// askingTools put a question or a plan to the user. With nobody there they are denied, which stops no work.
	askingTools = []string{"AskUserQuestion", "ExitPlanMode"}
)

// ChangesFiles reports whether a tool is one of those with which Claude Code edits files.
func ChangesFiles(tool string) bool { return slices.Contains(editingTools, tool) }

// denialPhrases are in what Claude Code tells the model of a denied call. Older releases have no other sign until the turn's end.
var denialPhrases = []string{"requested permissions to", "Permission to use ", "was blocked. For security", "requires approval", "require approval"}

// IsDenial reports whether the start of a failed call's result says that Claude Code's permissions denied it.
func IsDenial(result string) bool {
	return slices.ContainsFunc(denialPhrases, func(phrase string) bool { return strings.Contains(result, phrase) })
}

func (d *decoder) startTool(t *stream.Turn, b block) {
	call := stream.Call{ID: b.id, Name: b.name, Arguments: b.arguments, Edits: ChangesFiles(b.name), Delegates: slices.Contains(delegatingTools, b.name)}
	// The output of a background command is polled by reading its file.
	call.Arguments.Waits = call.Arguments.Waits || slices.Contains(pollingTools, b.name) || b.name == "Read" && len(d.jobs) > 0
	if s := stateOf(t); slices.Contains(planningTools, b.name) {
		s.repeatsPlan, s.lastPlan = s.lastPlan == b.arguments.Checksum, b.arguments.Checksum
	}
	t.StartTool(call)
}

// finishTool records a call's result. rejected says that the event itself marks the call as denied.
func (d *decoder) finishTool(t *stream.Turn, result block, rejected bool) {
	noteAnswer(t, result.id)
	if stateOf(t).thread == stream.OnlyThread {
		d.taskEnded = false
	}
	if unannounced := d.threads.Open(result.id); unannounced != nil && unannounced != t && result.id != stream.OnlyThread {
		d.endSubAgent(unannounced, "completed")
	}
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
	case !result.isError && slices.Contains(planningTools, name) && !stateOf(t).repeatsPlan:
		// Only a repeat is passed on, since that may be a loop.
	case !result.isError && ChangesFiles(name):
		finished.Result = turns.ToolChangedFiles
	case !result.isError:
		finished.Result = turns.ToolSucceeded
	case hasExitCode:
		finished.Result = turns.ToolRanAndFailed
	case slices.Contains(askingTools, name):
		// The question stands in the turn's reply instead.
	case rejected, slices.Contains(d.denied, result.id), IsDenial(result.output.Opening):
		finished.Result = turns.ToolDenied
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
