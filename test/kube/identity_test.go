//go:build kube

package kube_test

import (
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// sleeper is a bare pod whose agent only waits.
func sleeper(t *testing.T) *manifest { return example(t, "job.yaml").run("sleep", "inf").bare() }

func oneNameInTwoNamespaces(t *testing.T, w *world) {
	twin := sleeper(t)
	twin.namespace = otherNamespace
	first, second := w.start(t, sleeper(t)), w.start(t, twin)
	for _, p := range []*pod{first, second} {
		if doc := p.await(sandbox.Running); doc.Labels["namespace"] != p.namespace {
			t.Errorf("%s has the labels %v", p.id, doc.Labels)
		}
	}
	second.spawn("killall", "-KILL", "sleep")
	second.expectEnding(report.Killed, "")
	first.await(sandbox.Running)
	first.kubectl("delete", "pod", first.name, "--wait=false")
	first.awaitGone()
	first.expectCleanStop()
}

func anotherPodsID(t *testing.T, w *world) {
	owner := w.start(t, sleeper(t))
	before := owner.await(sandbox.Running)

	m := sleeper(t).setenv("CLAWGUEST_ID", owner.id)
	m.name += "-claimant"
	claimant := w.start(t, m)
	claimant.awaitOutput("token", "logs", claimant.name)
	claimant.spawn("killall", "-KILL", "sleep")
	// Its death is still recorded, under the id that is its own.
	claimant.expectEnding(report.Killed, "")

	if after := owner.await(sandbox.Running); after.Incarnation != before.Incarnation {
		t.Errorf("another pod has taken the id: %s", describe(after))
	}
	owner.kubectl("delete", "pod", owner.name, "--wait=false")
	owner.expectCleanStop()
}

// The line must come while the agent runs, and not only when it exits.
func noCABundle(t *testing.T, w *world) {
	m := sleeper(t)
	remove(m.agent(), "env", "CLAWGUEST_HUB_CA")
	p := w.start(t, m)
	p.awaitOutput("/etc/ssl/certs/ca-certificates.crt", "logs", p.name)
	p.awaitStatus(func(s podStatus) bool { return s.container("agent").State.Running != nil })
}
