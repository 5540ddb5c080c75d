//go:build real && compat

package elasticclaw_test

import (
	"testing"

	"github.com/clawguest/clawguest/testenv/gateway"
)

// TestCompatRun is TestRealRun on the other releases that ElasticClaw has pinned.
func TestCompatRun(t *testing.T) {
	for _, version := range gateway.Pinned()[1:] {
		t.Run(version, func(t *testing.T) { liveALife(t, gateway.Find(t, version)) })
	}
}
