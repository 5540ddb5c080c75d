package elasticclaw

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
)

func TestEveryFinalFailureHasAReasonThatTheHubKnows(t *testing.T) {
	openings := map[report.Status]string{
		report.StatusStopped: "agent unresponsive: ", report.StatusWorkspaceIncomplete: "workspace incomplete: ", report.StatusBootstrapFailed: "bootstrap failed: ",
	}
	for _, class := range report.Classes() {
		opening, final := openings[class.Status]
		reason := StopReason(report.Document{Status: class.Status, Terminal: final, Failure: &report.Failure{Class: class.Class}})
		if !strings.HasPrefix(reason, opening) || final != strings.Contains(reason, class.Summary) {
			t.Errorf("%s gives %q", class.Class, reason)
		}
	}
	if reason := StopReason(report.Document{Status: report.StatusStopped, Terminal: true}); reason != "" {
		t.Errorf("a clean stop gives %q", reason)
	}
}
