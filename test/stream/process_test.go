//go:build real

package stream_test

import (
	"fmt"
	"os"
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

func waitsOn(what string) sandbox.Condition {
	return func(doc report.Document) bool { return doc.Turn != nil && doc.Turn.WaitingOn == what }
}

func stopped(doc report.Document) bool { return doc.Status == report.StatusStopped }

// awaitProgram waits until the guest follows the program itself, which takes it a moment beneath a wrapper.
func awaitProgram(r rig, session *cli.Session) int {
	pid := session.PID()
	if pid != sandbox.AgentPID(r.Status()) {
		r.AwaitFile(".clawguest/guest.log", fmt.Sprint("beneath the command is process ", pid))
	}
	return pid
}

func TestProcesses(t *testing.T) { testProcesses(t, cli.Newest()) }

func testProcesses(t *testing.T, releases []cli.Release) {
	for name, test := range map[string]func(*testing.T, rig){
		"SIGTERM":  func(t *testing.T, r rig) { endInTurn(t, r, syscall.SIGTERM) },
		"SIGKILL":  func(t *testing.T, r rig) { endInTurn(t, r, syscall.SIGKILL) },
		"one-life": oneLife,
		"tool-OOM": toolOOM,
	} {
		t.Run(name, func(t *testing.T) { eachForm(t, releases, test) })
	}
	hub := sandbox.StartHub(t)
	for _, release := range releases {
		for name, test := range map[string]func(*testing.T, rig){"SIGINT": interruptOneShot, "no-second-prompt": noSecondPrompt} {
			t.Run(release.String()+"_"+name, func(t *testing.T) {
				t.Parallel()
				test(t, newRig(t, hub, release, release.Forms()[0], false))
			})
		}
	}
}

// endInTurn checks that the end of the program in a turn is a failure, with no restart, and that the reader gets EOF.
func endInTurn(t *testing.T, r rig, signal syscall.Signal) {
	r.Model.On("", model.Stall("Hel"))
	session := r.Start("Go.", "--restart", "on-failure", "--restart-delay", "0s")
	session.AwaitRequests(1)
	r.atHub(waitsOn(report.WaitingOnModel))
	r.Do("restart").Want(1, "open turn")
	r.Kill(awaitProgram(r, session), signal)
	session.Run.Wait()

	doc := r.atHub(func(doc report.Document) bool { return stopped(doc) && sandbox.Has(report.TurnInterrupted)(doc) })
	// An older kernel tells only a parent how a process ended.
	if class := doc.Failure.Class; class != report.Killed && class != report.Exited && (!r.Wrapped || class != report.Vanished) {
		t.Errorf("the failure is %+v", doc.Failure)
	}
	if restarts, requests := doc.Processes[0].Restarts, len(r.Model.Requests("")); restarts != 0 || requests != 1 {
		t.Errorf("there were %d restarts and %d requests", restarts, requests)
	}
}

func interruptOneShot(t *testing.T, r rig) {
	r.Model.On("", model.Stall("Hel"))
	session := r.Start("Go.")
	session.AwaitRequests(1)
	r.atHub(waitsOn(report.WaitingOnModel))
	session.Interrupt()
	if doc := r.atHub(stopped); !cli.Matches(doc.Failure, "exited") && !cli.Matches(doc.Failure, "killed") {
		t.Errorf("the failure is %+v", doc.Failure)
	}
}

func noSecondPrompt(t *testing.T, r rig) {
	r.Model.On("", model.OutOfCredit())
	session := r.Start("Go.", "--restart", "on-failure", "--restart-delay", "0s")
	session.Run.Wait().Want(1)
	if doc := r.atHub(stopped); doc.Processes[0].Restarts != 0 || len(r.Model.Requests("")) != 1 {
		t.Errorf("there were %d restarts and %d requests", doc.Processes[0].Restarts, len(r.Model.Requests("")))
	}
}

// oneLife takes an agent through a retry and a command, with a sidecar, and alone with
// --log. A long-lived one then fails a turn, and recovers.
func oneLife(t *testing.T, r rig) {
	answer, finish := make(chan struct{}), make(chan struct{})
	r.Model.On("[first]", model.AtFirst(1, model.HTTPError(500), model.After(answer, model.Exec("until [ -e go ]; do sleep 0.05; done"))), model.After(finish, model.Text("Done.")))
	flags := []string{"--sidecar", "noise=sh -c 'echo noise; exec sleep 1000'"}
	if !r.Wrapped {
		flags = append(flags, "--log", "log")
	}
	session := r.Start("[first]", flags...)
	doc := r.atHub(func(doc report.Document) bool {
		return doc.Turn != nil && doc.Turn.Attempt == 1 && sandbox.Warns("model_retrying")(doc)
	})
	if doc.Turn.Class != report.ModelError {
		t.Errorf("the turn is %+v", doc.Turn)
	}
	close(answer)
	r.atHub(func(doc report.Document) bool {
		return waitsOn(report.WaitingOnTool)(doc) && !sandbox.Warns("model_retrying")(doc)
	})
	r.Write("go", "")
	r.atHub(waitsOn(report.WaitingOnModel))
	close(finish)
	session.AwaitTurns(1)
	if strings.Contains(session.Output(), "noise") {
		t.Error("the sidecar's output is in the stream")
	}
	if r.Form.OneShot && !r.Wrapped {
		r.atHub(sandbox.Is(report.StatusStopped, ""))
		return
	}
	r.atHub(sandbox.Running)
	if r.Form.OneShot {
		return
	}

	r.Model.On("[second]", model.BadKey())
	session.Prompt("[second]")
	session.AwaitTurns(2)
	r.atHub(sandbox.Is(report.StatusDegraded, report.ModelAuth))
	r.Do("retry").Want(1, "send the prompt again")
	r.Model.On("[third]", model.Text("Done."))
	session.Prompt("[third]")
	session.AwaitTurns(3)
	r.atHub(sandbox.Running)
	if !r.Wrapped {
		session.Prompt("[second]")
		session.AwaitTurns(4)
		session.EndInput()
		r.atHub(sandbox.Is(report.StatusStopped, report.ModelAuth))
	}
}

const memoryLimit = 768 << 20

// hog is a command that takes memory until it is killed. In a pipeline the stream shows nothing of that.
func hog(t *testing.T, inPipeline bool) model.Reply {
	return model.Exec(sandbox.Victim(t) + " hog" + map[bool]string{true: " | cat"}[inPipeline])
}

// killer is the --memory-guard mode in which the guard kills a hog, or else the kernel does.
func killer(guard bool) string { return map[bool]string{true: "on", false: "auto"}[guard] }

func toolOOM(t *testing.T, r rig) {
	r.Limit(cgroups.Limits{Memory: memoryLimit})
	finish := make(chan struct{})
	r.Model.On("", hog(t, r.Wrapped), model.After(finish, model.Text("Done.")))
	session := r.Start("Go.", "--memory-guard", killer(r.Wrapped))
	r.atHub(sandbox.Has(report.ToolOOMKilled))
	close(finish)
	session.AwaitTurns(1)
	for _, class := range r.Raised() {
		if class != report.ToolOOMKilled && class != report.MemoryPressure {
			t.Errorf("%s was raised too", class)
		}
	}
}

func TestTheProgramIsKilledForMemoryBeneathAWrapper(t *testing.T) {
	hub := sandbox.StartHub(t)
	for _, release := range cli.Newest() {
		r := newRig(t, hub, release, release.Forms()[1], true)
		r.Limit(cgroups.Limits{Memory: memoryLimit})
		r.Model.On("", model.Stall("Hel"))
		session := r.Start("Go.", "--memory-guard", "off")
		session.AwaitRequests(1)
		// This makes the kernel pick the program first.
		testenv.Must(t, os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", awaitProgram(r, session)), []byte("1000"), 0))
		r.Shell("exec " + sandbox.Victim(t) + " hog")
		if failure := r.atHub(sandbox.Is(report.StatusDegraded, report.TurnInterrupted)).Failure; failure.Reason != string(report.OOMKilled) {
			t.Errorf("the failure is %+v", failure)
		}
		r.Do("stop").Want(0)
		r.atHub(sandbox.Is(report.StatusStopped, report.OOMKilled))
	}
}

func TestCodexExecWaitsForTheEndOfStdin(t *testing.T) {
	a := cli.New(sandbox.New(t), cli.Newest()[1], cli.CodexExec)
	a.KeepsStdinOpen = true
	session := a.Start("Go.", "--stall-after", "1s")
	a.Await(stalledOn(report.WaitingOnInput))
	session.EndInput()
	session.Run.Wait().Want(0)
	a.Expect(sandbox.Is(report.StatusStopped, ""))
}
