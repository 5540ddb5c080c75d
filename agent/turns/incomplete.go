package turns

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// work sums up what came of the tool calls of a turn and of its sub-agents.
type work struct {
	// ran counts the calls that a tool carried out, and failed those of them that gave an unwelcome answer.
	ran, failed int
	denied      int
	// changedFiles says that an edit succeeded, and editDenied that one was denied and no call has succeeded since.
	changedFiles, editDenied bool
	// subAgentsCutOff counts the sub-agents that the agent stopped because it would wait no longer.
	subAgentsCutOff int
}

func (w *work) add(call ToolStarted, result ToolResult) {
	switch {
	case result == ToolDenied, result == ToolElevationRefused:
		w.denied++
		w.editDenied = w.editDenied || call.Edits
	case call.Delegates:
		// The sub-agent's own calls show what came of it.
	case result.succeeded(), result == ToolLeftRunning:
		w.ran++
		w.changedFiles, w.editDenied = w.changedFiles || result == ToolChangedFiles, false
	case result == ToolRanAndFailed, result == ToolFailed:
		w.ran++
		w.failed++
	}
}

// correctDenials counts as denied the calls that were taken for failures, up to the agent's own total.
func (w *work) correctDenials(total int) {
	missed := min(max(total-w.denied, 0), w.failed)
	w.ran, w.failed, w.denied = w.ran-missed, w.failed-missed, w.denied+missed
}

// incomplete returns what shows that a turn with a good ending could not do its work, or the zero value.
func (j *Judge) incomplete(t *Turn) (cause catalog.Cause, count int) {
	switch w := t.work; {
	case t.session.Background:
	case w.subAgentsCutOff > 0:
		return catalog.TurnSubAgentsCutOff, w.subAgentsCutOff
	case len(t.tools.loops) > 0:
		// The loop is active, and says why.
	case t.origin == FromAgent, j.awaitsSubAgent(t):
		// The turn is only a part of the work.
	case t.tools.sandboxFailed > 0:
		return catalog.TurnSandboxFailed, t.tools.sandboxFailed
	case w.denied > 0 && w.ran == 0:
		return catalog.TurnAllDenied, w.denied
	case w.editDenied && !w.changedFiles:
		return catalog.TurnEditsDenied, w.denied
	}
	return catalog.Cause{}, 0
}

// reportIncomplete raises a failure if a turn with a good ending could not do its work.
func (j *Judge) reportIncomplete(t *Turn, at time.Time) {
	if cause, count := j.incomplete(t); count > 0 {
		j.raise(t, cause, catalog.Facts{Evidence: report.Evidence{Count: int64(count)}}, at)
	}
}

// maxCompactions is how often a turn may compact its context with no file changed, before that is a warning.
const maxCompactions = 5

// compacted warns of a turn that keeps filling its context. A long piece of research does that too, so it is no failure.
func (j *Judge) compacted(t *Turn) {
	t.compactions++
	if t.compactions%maxCompactions == 0 {
		j.compacting = t
		j.warnings.Raise(catalog.TurnKeepsCompacting.Note(catalog.Facts{Evidence: report.Evidence{Count: int64(t.compactions)}}))
	}
}

// resetCompactions starts a turn's count again, and clears its warning.
func (j *Judge) resetCompactions(t *Turn) {
	t.compactions = 0
	if j.compacting == t {
		j.compacting = nil
		j.warnings.Clear(catalog.TurnKeepsCompacting.Code, "")
	}
}
