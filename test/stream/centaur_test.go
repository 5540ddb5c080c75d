//go:build real

package stream_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// harnesses gives the subcommand of harness-server for each program.
var harnesses = map[string]string{cli.Claude: "claude-code", cli.Codex: "codex"}

// hangReal gives the real program a prompt that its model never finishes, and returns its pid.
func hangReal(r rig, p *pod) int {
	r.Model.On("[hang]", model.Stall("Hel"))
	requests := len(r.Model.Requests(""))
	session := &cli.Session{Agent: r.Agent}
	p.prompt("[hang]")
	session.AwaitRequests(requests + 1)
	return p.awaitAgent(session.PID())
}

func TestRealAgentsAsCentaurRunsThem(t *testing.T) {
	hub := sandbox.StartHub(t)
	for _, release := range cli.Newest() {
		t.Run(release.String(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, hub, release, release.Forms()[1], false)
			r.Limit(cgroups.Limits{Memory: memoryLimit})
			r.Setenv("CLAWGUEST_OOM_QUIET=1s")
			p := startPod(r.Sandbox, harnesses[release.Program])
			r.atHub(isWarm)
			if _, fleet := hub.Call(t, http.MethodGet, "/v1/fleet?q="+r.id+"&limit=1", ""); !strings.Contains(fleet, `"unprompted":true`) {
				t.Errorf("the fleet view is %s", fleet)
			}

			r.Model.On("[first]", model.Text("Done."))
			p.prompt("[first]")
			p.expectEnding()
			r.atHub(hasWorked)

			agent := (&cli.Session{Agent: r.Agent}).PID()
			r.Model.On("[build]", hog(t, false), model.Text("It ran out of memory."))
			p.prompt("[build]")
			p.expectEnding()
			r.atHub(func(doc report.Document) bool {
				return hasWorked(doc) && doc.LastFailure != nil && doc.LastFailure.Class == report.ToolOOMKilled
			})
			if pid := hangReal(r, p); pid != agent {
				t.Errorf("the build cost the agent %d too, which is now %d", agent, pid)
			}

			r.Kill(agent, syscall.SIGKILL)
			p.expectEnding("exited with status signal: 9", killedWords())
			r.atHub(func(doc report.Document) bool {
				return slices.Contains([]report.Class{report.TurnInterrupted, report.Killed, report.Vanished}, doc.LastFailure.Class)
			})
			// The session may be resumed, with the prompt that hung in its history.
			r.Model.On("[hang]", model.Text("Done."))
			r.Model.On("[last]", model.Text("Done."))
			p.prompt("[last]")
			p.expectEnding()
			r.atHub(hasWorked)
			p.stdin.Close()
			p.run.Wait().Want(0)
			p.expectEnding()
		})
	}
}

func TestRealCodexThatCannotStartFailsEachPromptUntilItCan(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.StartHub(t), cli.Newest()[1], cli.CodexAppServer, false)
	config := r.Read(".codex/config.toml")
	r.Write(".codex/config.toml", strings.Replace(config, `model_provider = "scripted"`, `model_provider = "missing"`, 1))
	p := startPod(r.Sandbox, "codex")
	for range 3 {
		p.prompt("Go.")
		p.expectEnding("failed to load configuration")
	}
	if failure := r.atHub(sandbox.Is(report.StatusDegraded, report.ModelError)).Failure; failure.Reason != "not_begun" {
		t.Errorf("the failure is %+v", failure)
	}
	r.Write(".codex/config.toml", config)
	r.Model.On("", model.Text("Done."))
	p.prompt("Go.")
	p.expectEnding()
	r.atHub(hasWorked)
}

func TestRealCodexThatIsNotRestartedFailsLaterPromptsWithItsDeath(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.StartHub(t), cli.Newest()[1], cli.CodexAppServer, false)
	r.Setenv("CLAWGUEST_RESTART=never")
	p := startPod(r.Sandbox, "codex")
	r.Kill(hangReal(r, p), syscall.SIGKILL)
	p.expectEnding(killedWords())
	for range 3 {
		p.prompt("Go.")
		p.expectEnding("I/O error", killedWords())
	}
	p.stdin.Close()
	p.run.Wait().Want(0)
	p.expectEnding(killedWords())
	if raised := r.Raised(); len(raised) == 0 || strings.Contains(fmt.Sprint(raised), string(report.ModelError)) {
		t.Errorf("the failures are %v", raised)
	}
}

func TestRealAgentOfAnUnknownNameIsKilledForMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.StartHub(t), cli.Newest()[0], cli.ClaudeLongLived, false)
	r.Limit(cgroups.Limits{Memory: memoryLimit})
	r.Shell(`ln -s "$(command -v claude)" some-agent`).Wait().Want(0)
	r.Setenv("AMP_BIN="+r.Path("some-agent"), "CLAWGUEST_MEMORY_GUARD=off")
	p := startPod(r.Sandbox, "amp")
	// This makes the kernel pick the agent first.
	testenv.Must(t, os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", hangReal(r, p)), []byte("1000"), 0))
	r.Shell("exec " + sandbox.Victim(t) + " hog")
	p.expectEnding("; clawguest: agent was killed at the sandbox's 768 MiB memory limit")
	if failure := r.atHub(sandbox.Is(report.StatusDegraded, report.TurnInterrupted)).Failure; failure.Reason != string(report.OOMKilled) {
		t.Errorf("the failure is %+v", failure)
	}
}
