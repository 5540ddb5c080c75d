//go:build real && compat

package stream_test

import (
	"net/http"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAGoodTurnClearsAFloodOfFailedSessions(t *testing.T) {
	a := cli.New(sandbox.New(t), cli.Newest()[1], cli.CodexAppServer)
	session, turns := a.Start("Go."), 1
	session.AwaitTurns(turns)
	for _, sessions := range []int{20, 400} {
		// Codex drops requests that come in a burst, so the turns begin one by one, and the model fails them together.
		together := make(chan struct{})
		a.Model.On("[bad]", model.After(together, model.Refusal(http.StatusBadRequest, "bad_request", "bad request")))
		for range sessions {
			session.NewThread()
			session.Prompt("[bad]")
		}
		turns += sessions
		session.AwaitRequests(turns)
		close(together)
		session.AwaitTurns(turns)
		a.Await(sandbox.Has(report.ModelError))
	}
	session.NewThread()
	session.Prompt("Go.")
	session.AwaitTurns(turns + 1)
	a.Await(func(doc report.Document) bool { return doc.Status == report.StatusRunning && len(doc.Conditions) == 0 })
}
