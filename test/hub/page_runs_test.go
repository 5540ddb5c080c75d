//go:build real

package hub_test

import (
	"fmt"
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

	t.Log("each run leads to the others in its sandbox, and to no other guest")
	postReports(t, hub, "c10", receiver.Token(sandbox.HubSecret, "c10"), agentIs(report.ProcessRunning))
	const others = "#other-runs-in-this-sandbox"
	b.click(others + ` [data-key="c1"] a`)
	b.sees(others, "1 run", "c1~2", "the second run timed out")
	b.checkLayout("runs")
	b.open("c10")
	b.lacks(others, "")
	for i := range 20 {
		postReports(t, hub, fmt.Sprint("c1~more", i), token, agentIs(report.ProcessRunning))
	}
	b.open("c1")
	b.sees(others, "16 of 21")
}
