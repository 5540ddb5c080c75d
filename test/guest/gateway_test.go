//go:build real

package guest_test

import (
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestMainJob(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		hub, s := sandbox.StartHub(t), sandbox.WithOpenClaw(t, release)
		hub.Enrol(s.Sandbox, "grpc", "c1")
		s.DropRoot()

		s.RunGateway("--repo", "acme/api", "--tool", "git").Wait().Want(125, "workspace incomplete: ")
		doc := hub.Guest(t, "c1")
		if doc.Status != report.StatusWorkspaceIncomplete || !doc.Terminal || !strings.Contains(doc.Failure.Message, "acme/api") || len(doc.Processes) > 0 {
			t.Fatalf("without the repository the hub holds %+v", doc)
		}
		s.Checkout("acme/api")
		s.RunGateway("--repo", "acme/api", "--tool", "no-such-tool").Wait().Want(125, "no-such-tool")
		equal(t, "the status without a tool", hub.Guest(t, "c1").Status, report.StatusBootstrapFailed)

		run := s.RunGateway("--repo", "acme/api", "--tool", "git")
		hub.Await(t, "c1", sandbox.Is(report.StatusStarting, ""))
		doc = hub.Await(t, "c1", sandbox.Running)
		equal(t, "the release", doc.Run.OpenClawVersion, release.Version)
		equal(t, "elevated", doc.Capabilities["elevated"].State, report.Unavailable)
		equal(t, "tools.elevated.enabled", s.Home.Config(t)["tools"].(map[string]any)["elevated"].(map[string]any)["enabled"], any(false))

		client := s.Home.Connect(t)
		equal(t, "the reply", client.Turn(t, client.NewSession(t), "Say hello."), model.DefaultText)
		for _, text := range []string{"elevated exec is unavailable", "Repository acme/api is at"} {
			if !strings.Contains(s.Model.Requests("")[0].System(), text) {
				t.Errorf("the system prompt lacks %q", text)
			}
		}

		s.Kill(sandbox.AgentPID(doc), syscall.SIGKILL)
		run.Wait().Want(137)
		local, remote := s.Expect(sandbox.Is(report.StatusStopped, report.Killed)), hub.Guest(t, "c1")
		if remote.Status != local.Status || !remote.Terminal || !reflect.DeepEqual(remote.Failure, local.Failure) {
			t.Errorf("the hub says %s %+v, and the guest %s %+v", remote.Status, remote.Failure, local.Status, local.Failure)
		}
		s.ExpectRaised(report.WorkspaceIncomplete, report.ToolMissing, report.Killed)
		if !reflect.DeepEqual(hub.Reports(t, "c1"), s.Reports()) {
			t.Error("the hub's reports differ from the journal's")
		}
	})
}

// ElasticClaw restores checkpoints over openclaw.json, and sandboxes lose their gateways.
func TestRecovery(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		s := sandbox.WithOpenClaw(t, release.Lean())
		s.DropRoot()
		s.Do("policy", "apply", "--model-timeout", "3s").Want(0, "policy applied")
		s.RunGateway("--detach", "--restart", "on-failure").Wait().Want(0)
		doc := s.Expect(sandbox.Running)

		s.Model.On("[slow]", model.Silence())
		client := s.Home.Connect(t)
		session := client.NewSession(t)
		client.Send(t, session, "[slow]")
		s.Await(func(doc report.Document) bool { return doc.Turn != nil && doc.Turn.WaitingOn == report.WaitingOnModel })
		failure := s.Await(sandbox.Is(report.StatusModelTimeout, report.ModelTimeout)).Failure
		equal(t, "the message", failure.Message, "model timeout: no fallback configured")

		client.Wait(t, session)
		s.Model.On("[slow]", model.Text("Back."))
		s.Do("retry").Want(0)
		s.Await(sandbox.Running)
		s.Do("retry").Want(1)

		s.Kill(sandbox.AgentPID(doc), syscall.SIGKILL)
		s.Await(sandbox.Is(report.StatusStarting, report.Killed))
		s.Await(sandbox.Runs(report.Agent, 1))
		client = s.Home.Connect(t)
		client.Turn(t, client.NewSession(t), "[after]")
		if !slices.ContainsFunc(s.Model.Requests(""), func(r model.Request) bool {
			return strings.Contains(r.System(), "The last run ended because: agent was killed by SIGKILL")
		}) {
			t.Error("the restarted agent was not told why the last one died")
		}

		s.Do("stop").Want(0)
		s.Expect(sandbox.Is(report.StatusStopped, ""))
		s.Do("policy", "remove").Want(0, "policy removed")
		s.Home.Start(t)
	})
}
