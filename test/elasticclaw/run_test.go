//go:build real

package elasticclaw_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// continuing is in the hub's continuation, and resuming in the gateway's own.
const continuing, resuming = "cut short by a failure", "interrupted by a gateway restart"

func TestRun(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) { liveALife(t, release.Lean()) })
}

// liveALife takes one claw through its life. Each step starts from a healthy claw.
func liveALife(t *testing.T, release gateway.Release) {
	r := newRig(t, release)
	r.bootstrapTwice()
	bridge := r.startBridge()
	r.oomKillInAToolCall()
	r.killWhileWaitingOnTheModel(release.Version != "2026.5.20")
	r.turnFailsWhileTheGuestIsDead()
	r.guestAndGatewayDie()
	r.secretChanges()
	r.bridgeDiesInATurn(bridge)
	if reason := r.claw.StopReason(); reason != "" {
		t.Fatalf("the claw was stopped: %s", reason)
	}
	r.continuationFails()

	r.mustExec(elasticclaw.Stop())
	r.awaitHub(func(doc report.Document) bool { return doc.Terminal })
	if _, body := r.call(http.MethodGet, "/incarnations"); !strings.Contains(body, `"first_cause":{"class":"oom_killed"`) {
		t.Errorf("the sandbox's first cause is not the OOM kill: %s", body)
	}
}

func (r *rig) bootstrapTwice() {
	r.Checkout("acme/api")
	if diagnostic, ok := r.bootstrap("acme/api", "acme/web"); ok || !strings.HasPrefix(diagnostic, "workspace incomplete: repository acme/web is missing") {
		r.t.Fatalf("the first attempt ends with %q", diagnostic)
	}
	r.awaitHub(sandbox.Has(report.WorkspaceIncomplete))
	r.Checkout("acme/web")
	if diagnostic, ok := r.bootstrap("acme/api", "acme/web"); !ok {
		r.t.Fatal(diagnostic)
	}
	r.awaitHub(sandbox.Running)
	if starts := slices.DeleteFunc(r.Reports(), func(r report.Report) bool { return r.Kind != report.KindRunStarted }); len(starts) != 1 {
		r.t.Errorf("two attempts made %d runs", len(starts))
	}
	if lines := r.claw.Chat(clawhub.Notice); len(lines) > 0 {
		r.t.Errorf("a line during the bootstrap keeps the hub from waking the agent: %q", lines)
	}
}

// prompt lets the last turn wind up first. 2026.5.20 would queue the prompt behind it, and run it twice if it failed.
func (r *rig) prompt(text string) {
	time.Sleep(3 * time.Second)
	r.claw.Post(clawhub.User, text)
}

// startTool posts a prompt, and returns once its command is running.
func (r *rig) startTool(name string) {
	r.t.Helper()
	r.Model.On("["+name+"]", longCommand(name), model.Text("Finished "+name))
	r.prompt("[" + name + "] Build it.")
	r.AwaitFile(name, "")
	r.awaitHub(func(doc report.Document) bool { return doc.Turn != nil && doc.Turn.WaitingOn == report.WaitingOnTool })
}

// longCommand makes the file name, and runs until name.done appears. It gives up the high
// OOM score that OpenClaw gives a command, so that the kernel picks the gateway.
func longCommand(name string) model.Reply {
	command := fmt.Sprintf("echo 0 >/proc/$$/oom_score_adj; touch ~/%[1]s; until [ -e ~/%[1]s.done ]; do sleep 0.2; done", name)
	return model.Call("exec", map[string]any{"command": command, "yieldMs": 120000})
}

// expectAnswer waits for the answer to the hub's continuation, which must be the only one since the last.
func (r *rig) expectAnswer(answer string, continuations int) {
	r.t.Helper()
	r.awaitChat(clawhub.Agent, answer)
	doc := r.awaitHub(sandbox.Running)
	if prompts := r.claw.Chat(clawhub.Prompt); len(prompts) != continuations {
		r.t.Fatalf("the hub has sent %d continuations, want %d: %q", len(prompts), continuations, prompts)
	}
	if sandbox.Warns("turn_resumed")(doc) {
		r.awaitHub(func(doc report.Document) bool { return !sandbox.Warns("turn_resumed")(doc) })
	}
	r.until("the record to be cleared", func() bool { return r.claw.State().Diagnostic == "" })
}

func (r *rig) oomKillInAToolCall() {
	r.Model.On(continuing, model.Text("The answer is 42."))
	r.Model.On(resuming, model.Text("Nobody hears this."))
	r.startTool("first")
	if system := r.Model.Requests("[first]")[0].System(); !strings.Contains(system, "Repository acme/web is at") {
		r.t.Error("the agent's note lacks the gate's repositories")
	}
	r.Leak(sandbox.AgentPID(r.Status()))
	r.awaitChat(clawhub.Notice, "killed at the sandbox's 2 GiB memory limit (oom_killed)")
	doc := r.awaitHub(sandbox.Is(report.StatusDegraded, report.TurnInterrupted))
	if doc.Failure.Reason != "oom_killed" || !doc.Failure.Retryable {
		r.t.Errorf("the interruption is %+v", doc.Failure)
	}
	r.expectAnswer("The answer is 42.", 1)
	if lines := r.claw.Chat(clawhub.Notice); len(lines) != 2 || !strings.Contains(lines[1], "running again") {
		r.t.Errorf("the chat's lines are %q", lines)
	}
	if requests := r.Model.Requests(continuing); len(requests) != 1 || !strings.Contains(string(requests[0].Body), "[first] Build it.") {
		r.t.Errorf("the model got the continuation %d times, or without the task", len(requests))
	}
}

func (r *rig) killWhileWaitingOnTheModel(resumes bool) {
	resumed := make(chan struct{})
	r.Model.On(continuing, model.Text("The second answer."))
	r.Model.On(resuming, model.After(resumed, model.Text("Nobody hears this.")))
	r.Model.On("[second]", model.Exec("true"), model.Silence())
	r.prompt("[second] Think.")
	r.until("the second model call", func() bool { return len(r.Model.Requests("[second]")) == 2 })
	r.Kill(sandbox.AgentPID(r.Status()), syscall.SIGKILL)
	if resumes {
		r.awaitHub(func(doc report.Document) bool {
			return doc.Turn != nil && sandbox.Has(report.TurnInterrupted)(doc) && strings.Contains(fmt.Sprint(doc.Warnings), "has resumed")
		})
		r.Do("retry").Want(1, "a turn is running")
		if status, body := r.call(http.MethodPost, "/retry"); status != http.StatusConflict || !r.adapter.Load().Holds(clawID) {
			r.t.Errorf("a prompt could go on top of the resumed turn: %d %s", status, body)
		}
		close(resumed)
		if doc := r.awaitHub(sandbox.Warns("turn_resumed")); !sandbox.Has(report.TurnInterrupted)(doc) {
			r.t.Error("a turn that nobody asked for cleared the interruption")
		}
	}
	r.expectAnswer("The second answer.", 2)
}

func (r *rig) killGuest() {
	r.t.Helper()
	for _, pid := range testenv.Tagged(r.Dir) {
		if argv, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); strings.HasPrefix(string(argv), "clawguest\x00run\x00") {
			r.Kill(pid, syscall.SIGKILL)
		}
	}
	r.Await(func(doc report.Document) bool { return doc.Status == report.StatusOffline })
}

func (r *rig) turnFailsWhileTheGuestIsDead() {
	r.startTool("third")
	agent := sandbox.AgentPID(r.Status())
	r.killGuest()
	r.Model.On("[third]", model.HTTPError(http.StatusBadRequest))
	r.Write("third.done", "")
	r.until("the turn's end", func() bool { return !r.claw.State().Busy })
	time.Sleep(3 * time.Second) // for the gateway to wind it up
	r.mustExec(r.commands().KeepAlive())
	if doc := r.awaitHub(sandbox.Is(report.StatusDegraded, report.ModelError)); sandbox.AgentPID(doc) != agent {
		r.t.Errorf("the gateway %d was not adopted: %+v", agent, doc.Processes)
	}
	r.awaitChat(clawhub.Notice, "(model_error). Send a message to try again.")

	// The retry repeats the request, and with it the marker.
	r.Model.On("[third]", model.Text("The third answer."))
	r.retry()
	r.expectAnswer("The third answer.", 3)
}

func (r *rig) guestAndGatewayDie() {
	r.Model.On(continuing, model.Text("The fourth answer."))
	r.startTool("fourth")
	agent := sandbox.AgentPID(r.Status())
	r.killGuest()
	r.Kill(agent, syscall.SIGKILL)
	r.mustExec(r.commands().KeepAlive())
	r.awaitHub(func(doc report.Document) bool { return doc.Ready() && sandbox.Has(report.TurnInterrupted)(doc) })
	// The interruption outlives the guest that raised it.
	r.killGuest()
	r.mustExec(r.commands().KeepAlive())
	r.expectAnswer("The fourth answer.", 4)
}

func (r *rig) secretChanges() {
	agent := sandbox.AgentPID(r.Status())
	r.mount("second secret")
	r.Await(sandbox.Warns("hub_token_refused"))
	r.mustExec(r.commands().KeepAlive())
	if doc := r.Await(func(doc report.Document) bool { return !sandbox.Warns("hub_token_refused")(doc) }); sandbox.AgentPID(doc) != agent {
		r.t.Error("the new token cost the gateway its life")
	}
}

func (r *rig) bridgeDiesInATurn(bridge *sandbox.Process) {
	r.Model.On(continuing, model.Text("The fifth answer."))
	r.startTool("fifth")
	bridge.Signal(syscall.SIGKILL).Wait()
	r.awaitHub(sandbox.Has(report.SidecarStopped))
	r.startBridge()
	r.Write("fifth.done", "")
	r.expectAnswer("The fifth answer.", 5)
}

func (r *rig) continuationFails() {
	r.Model.On(continuing, model.HTTPError(http.StatusUnauthorized))
	r.startTool("sixth")
	// A gateway that is told to stop winds its turns up, which must not pass for an operator's abort.
	r.Do("restart").Want(0)
	r.Expect(sandbox.Has(report.TurnInterrupted))
	r.awaitChat(clawhub.Notice, "(model_auth)")
	r.Model.On(continuing, model.Text("The sixth answer."))
	r.retry()
	r.expectAnswer("The sixth answer.", 7)
	if reason := r.claw.StopReason(); reason != "" {
		r.t.Errorf("a sandbox that works was given up: %s", reason)
	}
}

func (r *rig) retry() {
	r.t.Helper()
	r.until("a retry to be taken", func() bool {
		status, _ := r.call(http.MethodPost, "/retry")
		return status == http.StatusAccepted
	})
}
