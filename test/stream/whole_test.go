//go:build real

package stream_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var turnsEach = flag.Uint64("turns", 1, "how many turns TestGeneratedTurns plays in each form, healthy and with a fault")

func TestGeneratedTurns(t *testing.T) {
	hub, seed := sandbox.StartHub(t), uint64(0)
	for _, release := range cli.Newest() {
		for _, form := range release.Forms() {
			for range *turnsEach {
				seed++
				for kind, plan := range map[string]cli.Plan{"healthy": cli.Healthy(seed), "faulty": cli.Faulty(seed, form)} {
					t.Run(fmt.Sprint(name(release, form, true), "_", kind, "_", seed), func(t *testing.T) {
						t.Parallel()
						t.Logf("%+v", plan)
						playGenerated(t, newRig(t, hub, release, form, true), plan)
					})
				}
			}
		}
	}
}

// playGenerated checks that the hub is told of the plan's fault, and of no other failure.
func playGenerated(t *testing.T, r rig, plan cli.Plan) {
	scenario := plan.Scenario(r.Form)
	if scenario.Ends(r.Release) {
		scenario.Play(r.Agent).AwaitTurns(1 + scenario.MoreEndings[r.Form])
		r.atHub(func(doc report.Document) bool { return doc.Ready() && doc.Turn == nil && doc.Run.AgentName != "" })
	} else {
		scenario.Play(r.Agent, "--stall-after", "10s").AwaitRequests(scenario.Requests)
	}
	if plan.Fault != "" {
		r.atHub(func(doc report.Document) bool { return cli.Matches(doc.LastFailure, plan.Fault) })
	}
	for _, stored := range r.hub.Reports(t, r.id) {
		if f := stored.Failure; f != nil && !cli.Describes(f, plan.Fault) {
			t.Errorf("the hub was told of %+v", f)
		}
	}
}

func TestClaudeCodeRefusesRoot(t *testing.T) {
	t.Parallel()
	for name, environment := range map[string]string{"in words": "", "in an event": "1"} {
		t.Run(name, func(t *testing.T) {
			a := cli.New(sandbox.New(t), cli.Newest()[0], cli.ClaudeOneShot)
			// The program is root only in a namespace of its own, which the gate cannot foresee.
			a.Launcher = []string{"unshare", "-Ur"}
			a.Setenv("CLAUDE_CODE_STARTUP_FAILURE_RESULTS=" + environment)
			a.Start("Go.").Run.Wait().Want(1)
			doc := a.Await(func(doc report.Document) bool { return doc.Terminal })
			if !cli.Describes(doc.Failure, "config_invalid/refused_root") {
				t.Errorf("the failure is %+v", doc.Failure)
			}
		})
	}
}

func TestAnExitCodeThatIsNoSignalKeepsTheTurnsCause(t *testing.T) {
	t.Parallel()
	a := cli.New(sandbox.New(t), cli.Newest()[1], cli.CodexExec)
	a.Wrapped, a.Wrapper = true, "%[1]s || exit 255"
	a.Model.On("", model.BadKey())
	a.Start("Go.").Run.Wait().Want(255)
	if doc := a.Await(func(doc report.Document) bool { return doc.Terminal }); !cli.Describes(doc.Failure, "model_auth/refused") {
		t.Errorf("the failure is %+v", doc.Failure)
	}
}

func TestAnExitBeforeASubAgentHasEndedLeavesTheTurnIncomplete(t *testing.T) {
	t.Parallel()
	for i, form := range []cli.Form{cli.ClaudeLongLived, cli.CodexAppServer} {
		t.Run(form.Name, func(t *testing.T) {
			a := cli.New(sandbox.New(t), cli.Newest()[i], form)
			a.Setenv("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=1000")
			a.Model.On("[go]", model.Spawn("[sub]"), model.Text("Done."))
			a.Model.On("[sub]", model.Exec("sleep 1000"))
			session := a.Start("[go]")
			session.AwaitTurns(1)
			a.Await(func(doc report.Document) bool {
				return doc.Failure == nil && doc.Turn != nil && doc.Turn.WaitingOn == report.WaitingOnTool && doc.Turn.Running == 1
			})
			session.EndInput()
			session.Run.Wait().Want(0)
			if doc := a.Await(func(doc report.Document) bool { return doc.Terminal }); !cli.Describes(doc.Failure, "turn_incomplete/sub_agent_stopped") {
				t.Errorf("the failure is %+v", doc.Failure)
			}
		})
	}
}

func TestAQuestionToTheReaderIsAFailureUntilItIsAnswered(t *testing.T) {
	t.Parallel()
	a := cli.New(sandbox.New(t), cli.Newest()[0], cli.ClaudeLongLived)
	a.Restricted, a.Flags = true, []string{"--permission-prompt-tool", "stdio"}
	a.Model.On("", model.Exec("touch new"), model.Text("Done."))
	session := a.Start("Go.", "--stall-after", "2s")
	a.Await(func(doc report.Document) bool { return cli.Matches(doc.Failure, "turn_stalled/approval") })
	_, request, _ := strings.Cut(session.Output(), `"type":"control_request","request_id":"`)
	id, _, _ := strings.Cut(request, `"`)
	session.Feed(`{"type":"control_response","response":{"subtype":"success","request_id":"` + id + `","response":{"behavior":"allow","updatedInput":{"command":"touch new"}}}}` + "\n")
	session.AwaitTurns(1)
	a.Await(func(doc report.Document) bool { return doc.Failure == nil && doc.Turn == nil })
}
