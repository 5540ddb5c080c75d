//go:build real

package acp_test

import (
	"flag"
	"sync"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/acpclient"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var record = flag.Bool("record", false, "save the transcripts for the tests that replay them")

// names has each program's name in a status.
var names = map[string]string{cli.ClaudeACP: "claude-agent-acp", cli.CodexACP: "codex-acp", cli.OpenCode: "opencode", cli.Gemini: "gemini-cli"}

func TestRealScenariosReachTheHub(t *testing.T) { playAll(t, acpclient.LiveInCI()) }

func playAll(t *testing.T, targets []acpclient.Target) {
	hub := sandbox.StartHub(t)
	var saving sync.Mutex
	for _, target := range targets {
		for _, scenario := range acpclient.Scenarios(target) {
			t.Run(target.String()+"_"+scenario.Name, func(t *testing.T) {
				t.Parallel()
				transcript := play(t, hub, target, scenario)
				if *record && !t.Failed() {
					saving.Lock()
					defer saving.Unlock()
					acpclient.Recordings{scenario.Name: transcript}.Save(t, target)
				}
			})
		}
	}
}

// play checks what the hub makes of a scenario, and returns the transcript.
func play(t *testing.T, hub *sandbox.Hub, target acpclient.Target, scenario acpclient.Scenario) string {
	a, id := acpclient.New(sandbox.New(t), target), target.String()+"-"+scenario.Name
	hub.Enrol(a.Sandbox, "grpc", id)
	a.Model.On("", scenario.Script[0], scenario.Script[1:]...)
	if scenario.Permission != "" {
		a.Permission = scenario.Permission
	}
	var flags []string
	if scenario.WaitingOn != "" {
		flags = []string{"--stall-after", "3s"}
	}
	c := a.Start(flags...)
	c.Prompt("one", "Do the task.")
	c.AwaitRequests(1)
	switch {
	case scenario.Kills:
		c.Kill(sandbox.AgentPID(c.Status()), syscall.SIGKILL)
		hub.Await(t, id, sandbox.Has(report.TurnInterrupted))
	case scenario.Cancels:
		c.Cancel("one")
		c.AwaitTurns(1)
	case scenario.WaitingOn == "":
		c.AwaitTurns(1)
	}
	doc := hub.Await(t, id, func(doc report.Document) bool {
		return doc.Run != nil && doc.Run.AgentName != "" && cli.Matches(doc.Failure, scenario.Want) &&
			(scenario.WaitingOn == "" || doc.Failure.Evidence.WaitingOn == scenario.WaitingOn)
	})
	if run := doc.Run; run.AgentKind != report.AgentKindStream || run.AgentName != names[target.Program] || run.AgentVersion != target.Version {
		t.Errorf("the run is %+v", run)
	}
	if doc.Failure != nil {
		t.Logf("the hub has %s/%s: %s", doc.Failure.Class, doc.Failure.Reason, doc.Failure.Message)
	}
	transcript := c.Transcript()
	if scenario.WaitingOn == "" && !scenario.Kills {
		// A stop has the guest judge all that has been printed.
		c.Do("stop").Want(0)
		for _, r := range c.Reports() {
			if f := r.Failure; f != nil && !cli.Matches(f, scenario.Want) {
				t.Errorf("%+v was raised", f)
			}
		}
	}
	return transcript
}
