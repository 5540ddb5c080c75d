//go:build real

package acp_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/acpclient"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestRealProcessesOfAnAgent(t *testing.T) { testProcesses(t, acpclient.LiveInCI()) }

func testProcesses(t *testing.T, targets []acpclient.Target) {
	onEach(t, targets, "sessions", testSessionsAreJudgedApart)
	onEach(t, targets, "inner-kill", testADeathBeneathTheCommand)
}

func onEach(t *testing.T, targets []acpclient.Target, name string, test func(*testing.T, *acpclient.Agent)) {
	for _, target := range targets {
		t.Run(target.String()+"_"+name, func(t *testing.T) {
			t.Parallel()
			test(t, acpclient.New(sandbox.New(t), target))
		})
	}
}

// disguise runs the agent from a script whose name says nothing.
func disguise(a *acpclient.Agent) {
	a.Command = []string{a.Write("worker", "#!/bin/sh\n"+strings.Join(a.Command, " ")+"\n")}
}

func testSessionsAreJudgedApart(t *testing.T, a *acpclient.Agent) {
	disguise(a)
	release := make(chan struct{})
	a.Model.On("[slow]", model.After(release, model.Text("Done.")))
	a.Model.On("[refused]", model.HTTPError(401))
	c := a.Start()
	c.Prompt("first", "[slow]")
	c.AwaitRequests(1)
	c.Prompt("second", "[refused]")
	c.Await(func(doc report.Document) bool {
		return sandbox.Has(report.ModelAuth)(doc) && doc.Turn != nil && doc.Turn.Running == 1
	})

	close(release)
	c.AwaitTurns(2)
	if doc := c.Await(func(doc report.Document) bool { return doc.Turn == nil }); !sandbox.Has(report.ModelAuth)(doc) {
		t.Error("a good turn of one session has cleared the failure of another")
	}
	a.Model.On("[again]", model.Text("Done."))
	c.Prompt("second", "[again]")
	c.AwaitTurns(3)
	c.Await(sandbox.Running)
	c.Close()
	if code := c.AwaitExit(); code != "0" {
		t.Errorf("the run has exited with %s", code)
	}
	c.ExpectRaised(report.ModelAuth)
}

func testADeathBeneathTheCommand(t *testing.T, a *acpclient.Agent) {
	disguise(a)
	a.Model.On("", model.Silence())
	c := a.Start("--final-event")
	c.Prompt("one", "Do the task.")
	c.AwaitRequests(1)
	pid := callerOfModel(c)
	c.AwaitFile(".clawguest/guest.log", fmt.Sprintf("the agent beneath the command is process %d\n", pid))
	c.Kill(pid, syscall.SIGKILL)
	c.Await(func(doc report.Document) bool {
		return slices.ContainsFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == report.TurnInterrupted })
	})
	if ending := c.AwaitTurns(1); !strings.Contains(ending, "clawguest: ") {
		t.Errorf("the client was told %s", ending)
	}
}

// callerOfModel returns the process that runs the turns: the program beneath an adapter, or else the agent beneath its launcher.
func callerOfModel(c *acpclient.Connection) int {
	mark := map[string]string{
		cli.ClaudeACP: "\x00--input-format\x00", cli.CodexACP: "/codex\x00app-server", cli.OpenCode: "opencode\x00acp", cli.Gemini: "--max-old-space-size",
	}[c.Target.Program]
	for _, pid := range testenv.Tagged(c.Dir) {
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(line), mark) {
			return pid
		}
	}
	c.T.Fatalf("no process has %q in its command line", mark)
	return 0
}
