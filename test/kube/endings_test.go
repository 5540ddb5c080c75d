//go:build kube

package kube_test

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The example runs with its own command and prompt.
func exampleJob(t *testing.T, w *world) {
	m := example(t, "job.yaml")
	at(m.agent(), "resources", "limits")["memory"] = "1Gi"
	p := w.start(t, m)
	if doc := p.expectCleanStop(); doc.Run.AgentName != "claude-code" {
		t.Errorf("the run is %+v, want Claude Code's", doc.Run)
	}
	p.awaitOutput("Complete", "get", "job", m.name)
	expectText(t, "the log", p.kubectl("logs", p.name), `"result":"`+model.DefaultText+`"`)
}

// The probe finds the guest, and an agent that waits for a prompt can be deleted with no alarm.
func idleDeployment(t *testing.T, w *world) {
	m := codexDeployment(t, "app-server").setenv("CLAWGUEST_DELIVER_TIMEOUT", "25s")
	m.agent()["stdin"] = true
	at(m.agent(), "readinessProbe")["periodSeconds"] = 5
	p := w.start(t, m)
	p.awaitStatus(func(s podStatus) bool { return s.container("agent").Ready })
	if doc := p.await(sandbox.Running); doc.Labels["workload"] != m.name || sandbox.Warns("oom_group_kill")(doc) {
		t.Errorf("want the Deployment's name as the workload, and no warning of the group kill, in %s", describe(doc))
	}
	p.kubectl("delete", "deployment", m.name)
	p.awaitGone()
	p.expectCleanStop()
}

func sidecarRestarts(t *testing.T, w *world) {
	p, answer := w.startTurn(t, codexJob(t), model.Text("Done."))
	// It fails with its container, so its result says nothing.
	w.try(t, p.namespace, "exec", p.name, "--container=redis", "--", "kill", "1")
	p.awaitStatus(func(s podStatus) bool { return s.container("redis").RestartCount == 1 })
	p.await(inTurn)
	answer()
	p.expectCleanStop()
}

func refusedKey(t *testing.T, w *world) {
	w.model.On(marker(t), model.BadKey())
	p := w.start(t, codexJob(t))
	if end := p.awaitEnd(); !strings.HasPrefix(end.Message, "model_auth: ") {
		t.Errorf("the container ended with %+v", end)
	}
	// The platform's word, that the container exited, must not replace the guest's cause.
	p.expectEnding(report.ModelAuth, "refused")
	p.expectEvent(report.ModelAuth)
}

func eviction(t *testing.T, w *world) {
	m := codexJob(t).mount(object{"sizeLimit": "20Mi"})
	p, answer := w.startTurn(t, m, model.Exec("dd if=/dev/zero of=/scratch/large bs=1M count=30"), model.NoHeaders())
	answer()
	p.awaitStatus(func(s podStatus) bool { return s.Reason == "Evicted" })
	p.expectEnding(report.Terminated, "evicted")
	p.expectEvent(report.Terminated)
}

func deletionInTurn(t *testing.T, w *world) {
	p, _ := w.startTurn(t, codexJob(t), model.NoHeaders())
	p.kubectl("delete", "pod", p.name, "--wait=false")
	p.awaitGone()
	p.expectEnding(report.Terminated, "deleted")
}

// kubectl drain asks for this of each pod on the node.
func drain(t *testing.T, w *world) {
	p, _ := w.startTurn(t, codexJob(t), model.NoHeaders())
	w.Kubectl(t, `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+p.name+`"}}`, "create", "--raw="+p.path()+"/eviction", "--filename=-")
	p.awaitGone()
	p.expectEnding(report.Terminated, "evicted")
}

// The deadlines are shortened once the turn has begun, since no fixed time is certain to fall in it.
const shortDeadline = `--patch={"spec": {"activeDeadlineSeconds": 1}}`

func podDeadline(t *testing.T, w *world) {
	p, _ := w.startTurn(t, codexJob(t), model.NoHeaders())
	p.kubectl("patch", "pod", p.name, shortDeadline)
	p.awaitStatus(func(s podStatus) bool { return s.Reason == "DeadlineExceeded" })
	p.expectEnding(report.Terminated, "deadline")
}

// A Job deletes its pod at its deadline, and the pod does not say why.
func jobDeadline(t *testing.T, w *world) {
	m := codexJob(t)
	p, _ := w.startTurn(t, m, model.NoHeaders())
	p.kubectl("patch", "job", m.name, shortDeadline)
	p.awaitGone()
	p.expectEnding(report.Terminated, "deadline")
}

func gracePeriodRunsOut(t *testing.T, w *world) {
	m := codexJob(t).run("sh", "-c", "trap '' TERM; echo deaf; sleep inf").bare()
	m.spec()["terminationGracePeriodSeconds"] = 3
	// The finalizer keeps the pod's last status.
	at(m.whole, "metadata")["finalizers"] = []string{"example.com/keep"}
	p := w.start(t, m)
	p.awaitOutput("deaf", "logs", p.name)
	p.await(sandbox.Running)
	p.kubectl("delete", "pod", p.name, "--wait=false")
	end := p.awaitEnd()
	failure := p.expectEnding(report.Terminated, "deleted")
	cause, _, _ := strings.Cut(end.Message, "\n")
	if end.ExitCode != 137 || strings.Contains(cause+failure.Message, "memory") {
		t.Errorf("want a SIGKILL and no word of memory; the container ended with %+v, and the hub says %q", end, failure.Message)
	}
	p.kubectl("patch", "pod", p.name, `--patch={"metadata": {"finalizers": null}}`)
}

// The guest cannot find the hub, so the hub learns of the failed gate from the termination message alone.
func guestThatNeverSpoke(t *testing.T, w *world) {
	m := codexJob(t).setenv("CLAWGUEST_FILES", "/no/such/file")
	remove(m.agent(), "env", "CLAWGUEST_HUB")
	p := w.start(t, m)
	class, _, _ := strings.Cut(p.awaitEnd().Message, ":")
	doc := p.await(func(doc report.Document) bool { return doc.Terminal && doc.Failure != nil })
	if f := doc.Failure; string(f.Class) != class || f.Source != report.SourcePlatform || doc.Labels["workload"] != m.name {
		t.Errorf("want the platform's word of %q, with the pod's labels, in %s", class, describe(doc))
	}
	p.expectAnnouncement(*doc.Failure)
}

func missingImage(t *testing.T, w *world) {
	m := codexJob(t)
	m.agent()["image"], m.agent()["imagePullPolicy"] = "registry.example.com/absent:1", "Never"
	p := w.start(t, m)
	p.await(func(doc report.Document) bool {
		return sandbox.Has(report.StartFailed)(doc) && doc.Failure.Reason == "image"
	})
}

func lostNode(t *testing.T, w *world) {
	node := w.startNode(t, "spare=true:NoSchedule")
	node.ExposeService(t, hubNamespace, hubName, w.node)
	for _, image := range []string{agentImage, sidecarImage, guestImage} {
		node.Load(t, w.archives[image])
	}
	m := codexJob(t)
	m.spec()["nodeName"] = node.Name
	// By default Kubernetes waits five minutes more before it gives the pod up.
	m.spec()["tolerations"] = []object{{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}}
	p, _ := w.startTurn(t, m, model.NoHeaders())
	node.PowerOff()
	p.expectEnding(report.Terminated, "node_lost")
}

func hubIsAwayWhilePodsDie(t *testing.T, w *world) {
	killed, answer := w.startTurn(t, codexJob(t).withoutGuard(), model.Exec(eightJobs), model.NoHeaders())
	m := codexJob(t).run("codex", "exec", "--json", "--skip-git-repo-check", "[deleted]")
	m.name += "-deleted"
	w.model.On("[deleted]", model.NoHeaders())
	deleted := w.start(t, m)
	deleted.await(inTurn)

	w.Kubectl(t, "", "scale", "--namespace="+hubNamespace, "--replicas=0", "deployment/"+hubName)
	w.Kubectl(t, "", "wait", "--namespace="+hubNamespace, "--for=delete", "--timeout=5m", "pods", "--all")
	answer()
	deleted.kubectl("delete", "pod", deleted.name, "--wait=false")
	killed.awaitEnd()
	deleted.awaitGone()
	w.Kubectl(t, "", "scale", "--namespace="+hubNamespace, "--replicas=1", "deployment/"+hubName)

	killed.expectEnding(report.OOMKilled, "")
	killed.expectEvent(report.OOMKilled)
	deleted.expectEnding(report.Terminated, "deleted")
}
