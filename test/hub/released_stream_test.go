//go:build real

package hub_test

import (
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestReleasedHubSeesNoCleanStopAfterAFailedTurn(t *testing.T) {
	hub := releasedHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	s.Write("turn", cli.LoadRecordings(t, cli.Newest()[0], cli.ClaudeLongLived)["401"].Stdout)
	s.Do("run", "--", "cat", "turn").Want(0)
	doc := hub.Await(t, "c1", sandbox.Is(report.StatusStopped, report.Exited))
	if doc.Failure.Reason != "turn_failed" || !sandbox.Has(report.ModelAuth)(doc) {
		t.Errorf("the released hub has %+v", doc)
	}
	restartAs(hub, testenv.Binary(t, "cmd/clawguest-hub"))
	hub.Await(t, "c1", sandbox.Is(report.StatusStopped, report.ModelAuth))
}
