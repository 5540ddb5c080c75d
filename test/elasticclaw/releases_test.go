//go:build real && compat

package elasticclaw_test

import (
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
)

// TestRunOnLaterReleases is TestRun on the other releases that ElasticClaw has pinned.
func TestRunOnLaterReleases(t *testing.T) {
	for _, version := range gateway.Pinned()[1:] {
		t.Run(version, func(t *testing.T) { liveALife(t, gateway.Find(t, version)) })
	}
}

// TestWorkflowOnLaterReleases is TestWorkflow on the other releases that ElasticClaw has pinned.
func TestWorkflowOnLaterReleases(t *testing.T) {
	for _, version := range gateway.Pinned()[1:] {
		t.Run(version, func(t *testing.T) { runAWorkflow(t, gateway.Find(t, version)) })
	}
}

// TestAFrozenBridgeIsReplaced waits out the adapter's limits, which takes a minute and a half.
func TestAFrozenBridgeIsReplaced(t *testing.T) {
	r := newRig(t, gateway.Find(t, gateway.Pinned()[0]).Lean())
	r.startWorkflow()
	r.claw.Sandbox.StartBridge = func() { r.launchBridge() }
	r.startBridge().Signal(syscall.SIGSTOP)
	r.Model.On("[task]", model.Text("Here is my plan."))
	r.claw.BeginStage("[task] Fix the widget.")
	r.awaitChat(clawhub.Notice, "did not reach the agent")
	r.awaitChat(clawhub.Agent, "Here is my plan.")
}
