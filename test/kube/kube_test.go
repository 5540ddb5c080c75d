//go:build kube

// Package kube_test runs the chart, the images and the examples under a real kubelet, with
// the real Claude Code and Codex and a scripted model.
package kube_test

import (
	"flag"
	"slices"
	"testing"
)

var chosen = flag.String("scenarios", "all", "all, or main for those that CI runs")

type scenario struct {
	name string
	run  func(*testing.T, *world)
}

// mainScenarios have no race in them, and fit in CI's time. It runs Centaur with Codex too.
var mainScenarios = []scenario{
	{"RestartAfterGroupKill", restartAfterGroupKill},
	{"Eviction", eviction},
	{"GroupKillBesideSidecar", groupKillBesideSidecar},
	{"DeletionInTurn", deletionInTurn},
	{"BuildThatFits", buildThatFits},
	{"RefusedKey", refusedKey},
	{"IdleDeployment", idleDeployment},
	{"ExampleOOM", exampleOOM},
	{"GuestThatNeverSpoke", guestThatNeverSpoke},
}

var otherScenarios = []scenario{
	{"LostNode", lostNode},
	{"CentaurWithClaude", centaurWithClaude},
	{"ExampleJob", exampleJob},
	{"GuardAgainstEightJobs", guardAgainstEightJobs},
	{"MemoryInFiles", memoryInFiles},
	{"MemoryInExec", memoryInExec},
	{"RestartWithoutState", restartWithoutState},
	{"Drain", drain},
	{"MissingImage", missingImage},
	{"PodDeadline", podDeadline},
	{"JobDeadline", jobDeadline},
	{"GracePeriodRunsOut", gracePeriodRunsOut},
	{"SidecarRestarts", sidecarRestarts},
	{"NoCABundle", noCABundle},
	{"OneNameInTwoNamespaces", oneNameInTwoNamespaces},
	{"AnotherPodsID", anotherPodsID},
}

func TestKubernetes(t *testing.T) {
	scenarios, known := map[string][]scenario{"main": mainScenarios, "all": slices.Concat(otherScenarios, mainScenarios)}[*chosen]
	if !known {
		t.Fatalf("-scenarios takes main or all, not %q", *chosen)
	}
	w := newWorld(t)
	// The memory guard must win in this one, so no other pod may take the processor.
	t.Run("CentaurWithCodex", func(t *testing.T) { centaurWithCodex(t, w) })
	t.Run("Pods", func(t *testing.T) {
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				s.run(t, w)
			})
		}
	})
	// This one stops the hub, so it runs alone.
	if *chosen == "all" {
		t.Run("HubIsAwayWhilePodsDie", func(t *testing.T) { hubIsAwayWhilePodsDie(t, w) })
	}
	t.Run("EachEndingStandsAndWasAnnouncedOnce", func(t *testing.T) {
		for _, check := range w.lastChecks {
			check(t)
		}
	})
}
