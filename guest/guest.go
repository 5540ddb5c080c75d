// Package guest puts the parts in order. [Run] is `clawguest run`: gate, preparation,
// then supervision, with every report going to the journal and from there to the hub.
// [Client] is every other command, which asks the running guest where there is one.
package guest

import (
	"slices"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report"
)

// Kind is the kind of agent that a run is for, bound to its command line.
type Kind struct {
	Command runs.Command
	// New makes the agent, given what the run lends it.
	New func(agent.Host) agent.Agent
	// Secrets lists those in the agent's own config, for post-mortems to mask.
	Secrets func() []string
}

func hubTarget(s settings.Settings, id string) uplink.Target { return s.HubTarget(id) }

// findFailure returns the first active failure that matches, or nil.
func findFailure(doc report.Document, match func(report.Failure) bool) *report.Failure {
	if i := slices.IndexFunc(doc.Conditions, match); i >= 0 {
		return &doc.Conditions[i]
	}
	return nil
}

// AgentFailure returns the failure that ended the agent or keeps it from being ready, or nil.
func AgentFailure(doc report.Document) *report.Failure {
	return findFailure(doc, func(f report.Failure) bool { return f.Subject == report.Agent })
}

// Describe is a failure on one line, cause first.
func Describe(failure *report.Failure) string {
	return failure.Message + " (" + string(failure.Class) + "). " + failure.Remedy
}
