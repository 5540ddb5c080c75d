package receiver

import (
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

var statusSummaries = map[report.Status]string{
	report.StatusOffline:             "the guest has gone silent",
	report.StatusStopped:             "the agent has ended, with no failure",
	report.StatusWorkspaceIncomplete: "the workspace is incomplete",
	report.StatusBootstrapFailed:     "the agent could not be brought up",
	report.StatusStarting:            "the agent is not ready yet",
	report.StatusModelTimeout:        "the model timed out",
	report.StatusDegraded:            "the agent lives, and something is wrong",
	report.StatusRunning:             "the agent is alive and ready",
	report.StatusIdle:                "no run has started",
}

// Summary is one line about a guest's status that is safe in a public comment.
// Every word of it is this release's own: doc only chooses among fixed sentences
// and gives their numbers, so not even the guest's id or an unknown class's name gets in.
func Summary(doc report.Document) string {
	plain, known := statusSummaries[doc.Status]
	if !known {
		return "unknown: the status is not one that this hub knows."
	}
	status := string(doc.Status)
	if doc.Failure == nil {
		return status + ": " + plain + "."
	}
	cause, known := catalog.Public(*doc.Failure)
	if !known {
		return status + ": the guest reported a failure of a class that this hub does not know."
	}
	if doc.Status == report.StatusOffline && cause.Class != report.GuestLost {
		cause.Sentence = plain + "; before that, " + cause.Sentence
	}
	if pressure := record.MemoryPressure(doc); pressure != nil && doc.Failure.Source == report.SourcePlatform && cause.Class == report.OOMKilled {
		before, _ := catalog.Public(*pressure)
		cause.Sentence += "; before that, " + before.Sentence
		if before.Reason != "" {
			cause.Remedy = before.Remedy
		}
	}
	return status + " (" + string(cause.Class) + "): " + cause.Sentence + ". " + cause.Remedy
}
