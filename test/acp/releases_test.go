//go:build real && compat

package acp_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/acpclient"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
)

func TestScenariosOnEachAgent(t *testing.T) { playAll(t, acpclient.Targets()) }

func TestProcessesOfEachAgent(t *testing.T) { testProcesses(t, acpclient.Targets()) }

// This waits long for each stall, since an agent on a busy machine can stand still for seconds.
func TestKillStalledOnEachAgent(t *testing.T) {
	onEach(t, acpclient.Targets(), "stuck", testWhatIsStuckIsEnded)
}

func testWhatIsStuckIsEnded(t *testing.T, a *acpclient.Agent) {
	hang := acpclient.Hang
	if a.Target.Program == cli.OpenCode {
		// It does not notice that a command has died of a signal.
		hang = "trap 'exit 1' TERM; " + hang + " & wait"
	}
	a.Model.On("", model.Exec(hang), model.Silence())
	c := a.Start("--stall-after", "15s", "--kill-stalled", "1s", "--final-event")
	c.Prompt("one", "Do the task.")
	// The command is ended first, and the turn goes on. Then the model is silent, so the agent is ended.
	c.AwaitRequests(1)
	c.AwaitRequests(2)
	if ending := c.AwaitTurns(1); !strings.Contains(ending, "clawguest: ") || !strings.Contains(ending, "(turn_stalled)") {
		t.Errorf("the client was told %s", ending)
	}
	if code := c.AwaitExit(); code != "124" {
		t.Errorf("the run has exited with %s", code)
	}
	endedCommand := func(r report.Report) bool { return r.Notice != nil && r.Notice.Code == "stalled_command_ended" }
	if !slices.ContainsFunc(c.Reports(), endedCommand) {
		t.Error("the stuck command was not ended by itself")
	}
}
