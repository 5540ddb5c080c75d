//go:build kube

package kube_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// pod is a pod of a scenario, and its guest.
type pod struct {
	w                   *world
	t                   *testing.T
	namespace, name, id string
}

type podStatus struct {
	Phase, Reason                            string
	ContainerStatuses, InitContainerStatuses []containerStatus
}

type containerStatus struct {
	Name             string
	Ready            bool
	RestartCount     int
	State, LastState struct {
		Running    *struct{}
		Terminated *termination
	}
}

type termination struct {
	Reason, Message string
	ExitCode        int
}

// container returns the status of the container of that name, or the zero value.
func (s podStatus) container(name string) containerStatus {
	for _, c := range slices.Concat(s.ContainerStatuses, s.InitContainerStatuses) {
		if c.Name == name {
			return c
		}
	}
	return containerStatus{}
}

// start creates a manifest's object, which is deleted when the scenario ends, and returns its pod.
func (w *world) start(t *testing.T, m *manifest) *pod {
	t.Helper()
	metadata := at(m.whole, "metadata")
	metadata["name"], metadata["namespace"] = m.name, m.namespace
	at(m.template, "metadata", "labels")["scenario"] = m.name
	w.create(t, m.whole)
	t.Cleanup(func() {
		w.Kubectl(t, "", "delete", "--namespace="+m.namespace, "--wait=false", "--ignore-not-found", m.whole["kind"].(string), m.name)
	})

	p := &pod{w: w, t: t, namespace: m.namespace}
	eventually(t, func() error {
		var found struct {
			Items []struct{ Metadata struct{ Name string } }
		}
		if err := w.Get("/api/v1/namespaces/"+m.namespace+"/pods?labelSelector=scenario="+m.name, &found); err != nil || len(found.Items) == 0 {
			return errors.Join(errors.New("there is no pod yet"), err)
		}
		p.name = found.Items[0].Metadata.Name
		return nil
	})
	p.id = p.namespace + "." + p.name
	t.Cleanup(func() {
		if t.Failed() {
			p.printEverything()
		}
	})
	return p
}

func (p *pod) printEverything() {
	reports, _ := p.w.askHub("/v1/guests/" + p.id + "/reports")
	var lines []string
	for line := range strings.Lines(string(reports)) {
		lines = append(lines, line[:min(len(line)-1, 400)])
	}
	p.t.Logf("the hub's reports of %s:\n%s\nits alarms: %+v", p.id, strings.Join(lines, "\n"), p.w.alarms(p.id, ""))
	p.t.Log(p.w.try(p.t, p.namespace, "get", "pod", p.name, "--output=jsonpath={.status}"),
		p.w.try(p.t, p.namespace, "events", "--for=pod/"+p.name),
		p.w.try(p.t, p.namespace, "logs", p.name, "--tail=12", "--limit-bytes=8000"))
}

func (p *pod) kubectl(verb string, args ...string) string {
	p.t.Helper()
	return p.w.Kubectl(p.t, "", append([]string{verb, "--namespace=" + p.namespace}, args...)...)
}

// shell runs a script in the agent's container, again and again until it succeeds.
func (p *pod) shell(script string) {
	p.t.Helper()
	eventually(p.t, func() error {
		out, err := p.w.Command(p.t, "kubectl", "exec", "--namespace="+p.namespace, p.name, "--", "sh", "-ec", script).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w: %s", script, err, out)
		}
		return nil
	})
}

// spawn starts a command in the agent's container, and does not wait for it.
func (p *pod) spawn(command ...string) {
	p.t.Helper()
	exec := p.w.Command(p.t, "kubectl", append([]string{"exec", "--namespace=" + p.namespace, p.name, "--"}, command...)...)
	testenv.Must(p.t, exec.Start())
	p.t.Cleanup(func() { _, _ = exec.Process.Kill(), exec.Wait() })
}

func (p *pod) path() string { return "/api/v1/namespaces/" + p.namespace + "/pods/" + p.name }

func (p *pod) awaitStatus(want func(podStatus) bool) podStatus {
	p.t.Helper()
	var current struct{ Status podStatus }
	eventually(p.t, func() error {
		current.Status = podStatus{}
		if err := p.w.Get(p.path(), &current); err != nil || want(current.Status) {
			return err
		}
		text, _ := json.Marshal(current.Status)
		return fmt.Errorf("the pod's status is %s", text)
	})
	return current.Status
}

// awaitEnd waits until the agent's container has ended, and returns how.
func (p *pod) awaitEnd() termination {
	p.t.Helper()
	status := p.awaitStatus(func(s podStatus) bool { return s.container("agent").State.Terminated != nil })
	return *status.container("agent").State.Terminated
}

func (p *pod) awaitGone() {
	p.t.Helper()
	eventually(p.t, func() error {
		if err := p.w.Get(p.path(), nil); err == nil || !strings.Contains(err.Error(), "404") {
			return errors.Join(errors.New("the pod is still there"), err)
		}
		return nil
	})
}

// await waits for the hub's status of the guest to meet a condition.
func (p *pod) await(want sandbox.Condition) (doc report.Document) {
	p.t.Helper()
	eventually(p.t, func() (err error) {
		doc, err = p.w.guest(p.id)
		if err != nil || want(doc) {
			return err
		}
		return errors.New("the hub says " + describe(doc))
	})
	return doc
}

func describe(doc report.Document) string {
	doc.Capabilities, doc.Checks = nil, nil
	text, _ := json.Marshal(doc)
	return string(text)
}

func inTurn(doc report.Document) bool { return doc.Ready() && doc.Turn != nil }

// endedWith wants a run that has ended with that cause. An empty reason stands for any.
func endedWith(class report.Class, reason string) sandbox.Condition {
	return func(doc report.Document) bool {
		return doc.Terminal && sandbox.Is(report.StatusStopped, class)(doc) && (reason == "" || doc.Failure.Reason == reason)
	}
}

// expectEnding waits for a run to end with that cause, and for the webhook. The cause must still be there at the end of the tests.
func (p *pod) expectEnding(class report.Class, reason string) report.Failure {
	p.t.Helper()
	doc := p.await(endedWith(class, reason))
	p.expectAnnouncement(*doc.Failure)
	p.w.checkLast(func(t *testing.T) {
		if doc, err := p.w.guest(p.id); err != nil || !endedWith(class, reason)(doc) {
			t.Errorf("%s ended with %s %s, and now the hub says %s (%v)", p.id, class, reason, describe(doc), err)
		}
	})
	return *doc.Failure
}

// expectAnnouncement waits for the webhook to announce that ending, which it must do only once.
// It may first have had the guest's own, vaguer account.
func (p *pod) expectAnnouncement(failure report.Failure) {
	p.t.Helper()
	announcements := func() []webhookEvent {
		return slices.DeleteFunc(p.w.alarms(p.id, failure.Class), func(e webhookEvent) bool {
			return e.Data.Reason != failure.Reason || !e.Data.Terminal && !e.Data.Past
		})
	}
	eventually(p.t, func() error {
		if len(announcements()) == 0 {
			return fmt.Errorf("the webhook has not announced %s %s", failure.Class, failure.Reason)
		}
		return nil
	})
	p.w.checkLast(func(t *testing.T) {
		if all := announcements(); len(all) != 1 {
			t.Errorf("the webhook announced the ending of %s %d times: %+v", p.id, len(all), all)
		}
	})
}

// expectCleanStop waits for a run to end with no failure. None may be raised or announced by the end of the tests.
func (p *pod) expectCleanStop() report.Document {
	p.t.Helper()
	doc := p.await(endedWith("", ""))
	p.w.checkLast(func(t *testing.T) {
		doc, err := p.w.guest(p.id)
		if alarms := p.w.alarms(p.id, ""); err != nil || !endedWith("", "")(doc) || doc.LastFailure != nil || len(alarms) > 0 {
			t.Errorf("%s was healthy, but the hub says %s (%v), and announced %+v", p.id, describe(doc), err, alarms)
		}
	})
	return doc
}

// awaitOutput runs kubectl until it prints that text.
func (p *pod) awaitOutput(text, verb string, args ...string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if out := p.w.try(p.t, p.namespace, append([]string{verb}, args...)...); !strings.Contains(out, text) {
			return fmt.Errorf("there is no %q in:%s", text, out)
		}
		return nil
	})
}

// expectEvent waits for kubectl describe to show one of the hub's Events, whose message starts with that class.
func (p *pod) expectEvent(class report.Class) {
	p.t.Helper()
	p.awaitOutput(string(class), "get", "events", "--field-selector=source=clawguest,involvedObject.name="+p.name)
	_, events, _ := strings.Cut(p.kubectl("describe", "pod", p.name), "\nEvents:")
	expectText(p.t, "the Events in kubectl describe", events, string(class))
}

func expectText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("there is no %q in %s: %s", part, what, text)
		}
	}
}
