//go:build real

package guest_test

import (
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The older gateway drops its turn at a SIGTERM, and the newer finishes it first.
func TestASIGTERMInAGatewaysTurn(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		s, answer := sandbox.WithOpenClaw(t, release.Lean()), make(chan struct{})
		s.Model.On("[job]", model.After(answer, model.Text("Done.")))
		run := s.RunGateway()
		s.Await(sandbox.Running)
		client := s.Home.Connect(t)
		client.Send(t, client.NewSession(t), "[job]")
		s.Await(func(doc report.Document) bool { return doc.Turn != nil && len(s.Model.Requests("[job]")) > 0 })
		run.Signal(syscall.SIGTERM)
		want := report.Terminated
		if version.Compare(release.Version, "2026.9") >= 0 {
			s.Await(sandbox.Warns("stopping"))
			close(answer)
			want = ""
		}
		run.Wait().Want(0)
		if doc := s.Expect(sandbox.Is(report.StatusStopped, want)); len(doc.Conditions) > 1 {
			t.Errorf("the failures are %+v", doc.Conditions)
		}
	})
}
