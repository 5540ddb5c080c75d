//go:build kube

package kube_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

const eightJobs = "victim jobs=8,hog exit=0"

// startTurn starts a pod, and returns once the hub knows that its agent waits for the model. The
// returned function lets the model answer, with the replies. The last of them should not end the turn.
func (w *world) startTurn(t *testing.T, m *manifest, first model.Reply, rest ...model.Reply) (p *pod, answer func()) {
	t.Helper()
	release := make(chan struct{})
	w.model.On(marker(t), model.After(release, first), rest...)
	p = w.start(t, m)
	w.awaitRequests(t, marker(t), 1)
	p.await(inTurn)
	return p, func() { close(release) }
}

// An ordinary container beside the agent's keeps the pod Running.
func groupKillBesideSidecar(t *testing.T, w *world) {
	m := codexJob(t).withoutGuard()
	sidecar := remove(m.spec(), "initContainers", "redis")
	delete(sidecar, "restartPolicy")
	add(m.spec(), "containers", sidecar)
	p, answer := w.startTurn(t, m, model.Exec(eightJobs), model.NoHeaders())
	answer()

	failure := p.expectEnding(report.OOMKilled, "")
	if failure.Evidence.LimitBytes != memoryLimit {
		t.Errorf("the evidence is %+v, want the limit %d", failure.Evidence, memoryLimit)
	}
	p.awaitStatus(func(s podStatus) bool { return s.Phase == "Running" && s.container("agent").State.Terminated != nil })
	p.expectEvent(report.OOMKilled)
	alarm := w.alarms(p.id, report.OOMKilled)[0]
	if !strings.HasPrefix(alarm.Data.URL, "https://hub.example.com/") || alarm.Data.Labels["workload"] != m.name {
		t.Errorf("the webhook has %+v, want a link and the labels", alarm)
	}
}

// The manual has an operator apply this pod, to see an OOM kill named.
func exampleOOM(t *testing.T, w *world) {
	m := readExample(t, "oom.yaml")
	m.agent()["image"] = agentImage
	p := w.start(t, m)
	p.expectEnding(report.OOMKilled, "")
	p.expectEvent(report.OOMKilled)
}

func guardAgainstEightJobs(t *testing.T, w *world) {
	p, answer := w.startTurn(t, codexJob(t), model.Exec(eightJobs), model.NoHeaders())
	answer()
	// The guard can lose this race, which the benchmarks count. The hub must have the truth either way.
	eventually(t, func() error {
		if len(w.alarms(p.id, report.ToolOOMKilled))+len(w.alarms(p.id, report.OOMKilled)) == 0 {
			return fmt.Errorf("the webhook has announced %+v", w.alarms(p.id, ""))
		}
		return nil
	})
	var died bool
	eventually(t, func() error {
		died = len(w.alarms(p.id, report.OOMKilled)) > 0
		if out := w.try(t, p.namespace, "exec", p.name, "--", "sh", "-c", "pidof victim || echo $((6*7)) none"); !died && !strings.Contains(out, "42 none") {
			return fmt.Errorf("the jobs have not ended:%s", out)
		}
		return nil
	})
	t.Logf("the agent survived: %t", !died)
	if died {
		p.expectEnding(report.OOMKilled, "")
	} else {
		p.await(func(doc report.Document) bool { return doc.Ready() && doc.LastFailure != nil })
	}
}

func buildThatFits(t *testing.T, w *world) {
	m := codexJob(t).setenv("CLAWGUEST_LABELS", "team=api,namespace=forged").setenv("CLAWGUEST_DELIVER_TIMEOUT", "25s")
	w.model.On(marker(t), model.Exec("victim jobs=8,hold=16,sleep=500,exit=0 exit=0 && echo $((6*7)) built"), untilToolSays("42 built"))
	p := w.start(t, m)
	doc := p.expectCleanStop()
	if got, want := fmt.Sprint(doc.Labels), "map[namespace:agents node:node-1 team:api workload:"+m.name+"]"; got != want {
		t.Errorf("the labels are %s, want %s", got, want)
	}
	// The native sidecar does not keep the Job from completing.
	p.awaitOutput("Complete", "get", "job", m.name)
}

// fillTo90Percent returns the mebibytes that bring the guest's memory to nine tenths of its limit.
func (p *pod) fillTo90Percent() int64 {
	// A later heartbeat has what the agent took as it started.
	since := p.await(inTurn).LastSeen
	doc := p.await(func(doc report.Document) bool { return doc.Memory != nil && doc.LastSeen.After(since) })
	return (memoryLimit*9/10 - doc.Memory.UsedBytes) >> 20
}

func pressureOf(reason string) sandbox.Condition {
	return func(doc report.Document) bool {
		return sandbox.Has(report.MemoryPressure)(doc) && doc.Failure.Reason == reason
	}
}

func memoryInFiles(t *testing.T, w *world) {
	var mebibytes atomic.Int64
	fill := func(r *model.Response) {
		model.Exec(fmt.Sprintf("dd if=/dev/zero of=/scratch/a bs=1M count=%d; until [ -e /tmp/go-on ]; do sleep 1; done; cat /dev/zero >/scratch/b", mebibytes.Load()))(r)
	}
	p, answer := w.startTurn(t, codexJob(t).mount(object{"medium": "Memory"}), fill, model.NoHeaders())
	mebibytes.Store(p.fillTo90Percent())
	answer()
	p.await(pressureOf("files"))
	p.spawn("touch", "/tmp/go-on")
	p.expectMemoryWentTo("files that are kept in memory")
}

func memoryInExec(t *testing.T, w *world) {
	p, _ := w.startTurn(t, codexJob(t), model.NoHeaders())
	p.spawn("victim", fmt.Sprint("hold=", p.fillTo90Percent()), "await=/tmp/go-on", "hog")
	p.await(pressureOf("other_process"))
	p.spawn("touch", "/tmp/go-on")
	p.expectMemoryWentTo("not the agent's")
}

func (p *pod) expectMemoryWentTo(words string) {
	p.t.Helper()
	failure := p.expectEnding(report.OOMKilled, "")
	expectText(p.t, "the cause", failure.Message, words)
	if strings.Contains(failure.Remedy, "fewer jobs") {
		p.t.Errorf("the remedy blames the agent's jobs: %s", failure.Remedy)
	}
}

func restartAfterGroupKill(t *testing.T, w *world) { expectDeathIsAnnounced(t, w, func(*manifest) {}) }

func restartWithoutState(t *testing.T, w *world) {
	expectDeathIsAnnounced(t, w, func(m *manifest) { remove(m.agent(), "env", "CLAWGUEST_STATE_DIR") })
}

// expectDeathIsAnnounced has the kernel kill a Deployment's container once, which Kubernetes then starts again.
func expectDeathIsAnnounced(t *testing.T, w *world, change func(*manifest)) {
	m := codexDeployment(t, "exec", "--json", "--skip-git-repo-check", marker(t)).withoutGuard().mount(object{})
	change(m)
	p, answer := w.startTurn(t, m, model.Exec("mkdir /scratch/once && "+eightJobs), model.NoHeaders())
	answer()
	p.awaitStatus(func(s podStatus) bool { return s.container("agent").RestartCount == 1 })
	p.await(func(doc report.Document) bool { return sandbox.Running(doc) && doc.LastFailure != nil })
	p.expectAnnouncement(report.Failure{Class: report.OOMKilled, Reason: "sandbox"})
	p.expectEvent(report.OOMKilled)
}

// untilToolSays waits for the agent's command, and ends the turn once its output has that text.
// Codex hands back a command that is slow, and the model then has to ask for the rest.
func untilToolSays(text string) model.Reply {
	return func(r *model.Response) {
		last := r.Request.ToolResults[len(r.Request.ToolResults)-1]
		session := runningSession.FindStringSubmatch(last)
		switch {
		case strings.Contains(last, text):
			model.Text("Done.")(r)
		case session != nil:
			id, _ := strconv.Atoi(session[1])
			model.Call("write_stdin", object{"session_id": id, "chars": "", "yield_time_ms": 300_000})(r)
		default:
			model.Refusal(http.StatusBadRequest, "unexpected_output", "The command printed: "+last)(r)
		}
	}
}

var runningSession = regexp.MustCompile(`running with session ID (\d+)`)
