//go:build real && compat

package hub_test

import (
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestRealGatewayThatDiesInATurnIsOneEvent(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		hub, next := hubWithWebhook(t, "--settle-after", "1h")
		s := sandbox.WithOpenClaw(t, release.Lean())
		hub.Enrol(s.Sandbox, "grpc", "c1")
		s.RunGateway("--detach", "--restart", "on-failure", "--restart-delay", "1ms").Wait().Want(0)
		s.Model.On("[slow]", model.Silence())
		for restarts := 1; restarts <= 2; restarts++ {
			client := s.Home.Connect(t)
			client.Send(t, client.NewSession(t), "[slow]")
			s.Kill(sandbox.AgentPID(s.Await(func(doc report.Document) bool { return doc.Turn != nil })), syscall.SIGKILL)
			hub.Await(t, "c1", func(doc report.Document) bool {
				return sandbox.Runs(report.Agent, restarts)(doc) && sandbox.Has(report.TurnInterrupted)(doc)
			})
		}
		s.Do("stop").Want(0)
		expectEvent(t, next(), `"guest.failed"`, `"class":"killed"`)
		expectEvent(t, next(), `"guest.stopped"`)
	})
}
