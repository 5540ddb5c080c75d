//go:build real

package hub_test

import (
	"net/http"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestPageShowsEachRunOfASandbox(t *testing.T) {
	t.Parallel()
	hub := sandbox.NewHub(t)
	hub.Flags = []string{"--offline-after", "1h"}
	hub.Start()
	token := receiver.Token(sandbox.HubSecret, "c1")
	timeout := report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: report.ModelTimeout, Message: "the second run timed out"}}
	postReports(t, hub, "c1", token, agentIs(report.ProcessRunning))
	postReports(t, hub, "c1~2", token, agentIs(report.ProcessRunning), timeout)

	b := signedIn(t, hub.URL())
	b.sees("#headline", "1 of 2 guests")
	b.click(row("c1~2") + " a")
	b.sees("#cause", "the second run timed out")
	b.click("#retry")
	awaitAnswer(t, hub, "/v1/guests/c1~2/commands", http.StatusOK, `"retry"`)
	awaitAnswer(t, hub, "/v1/guests/c1/commands", http.StatusOK, `"commands":[]`)
}
