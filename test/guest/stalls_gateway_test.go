//go:build real

package guest_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAGatewayIsEndedOnlyWhenNoCommandIsStuck(t *testing.T) {
	t.Parallel()
	s := sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]).Lean())
	s.DropRoot()
	s.RunGateway("--detach", "--stall-after", "8s", "--kill-stalled", "1s").Wait().Want(0)
	// Without the longer wait, OpenClaw hands a command back unfinished after 10 s.
	exec := func(command string) model.Reply {
		return model.Call("exec", map[string]any{"command": command, "yieldMs": 100_000})
	}
	s.Model.On("[quiet]", exec("for i in $(seq 60); do sleep 0.2; done"), model.Text("Built."))
	s.Model.On("[stuck]", exec(stuckOnALock), model.Text("It hung."))
	client := s.Home.Connect(t)
	client.Turn(t, client.NewSession(t), "[quiet]")
	client.Turn(t, client.NewSession(t), "[stuck]")

	doc := s.Await(func(doc report.Document) bool { return sandbox.Running(doc) && doc.Turn == nil })
	ended := slices.DeleteFunc(s.Reports(), func(r report.Report) bool { return r.Notice == nil || r.Notice.Code != "stalled_command_ended" })
	if last := doc.LastFailure; last == nil || last.Evidence.WaitingOn != report.WaitingOnLock || len(ended) != 1 || doc.Processes[0].Restarts != 0 {
		t.Errorf("%d commands were ended, and the last failure is %+v", len(ended), last)
	}
	for marker, want := range map[string]int{"[quiet]": 0, "[stuck]": 1} {
		requests := s.Model.Requests(marker)
		if got := bytes.Count(requests[len(requests)-1].Body, []byte("was ended because it had stalled")); got != want {
			t.Errorf("in %s the model was told of a stall %d times", marker, got)
		}
	}

	s.Model.On("[silent]", model.Silence())
	client.Send(t, client.NewSession(t), "[silent]")
	doc = s.Await(func(doc report.Document) bool { return doc.Run.ExitCode != nil })
	if *doc.Run.ExitCode != 124 || !sandbox.Is(report.StatusStopped, report.TurnStalled)(doc) || doc.Failure.Evidence.WaitingOn != report.WaitingOnModel {
		t.Errorf("the exit code is %d, and the failure %+v", *doc.Run.ExitCode, doc.Failure)
	}
}
