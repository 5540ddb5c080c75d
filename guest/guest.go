// Package guest is `clawguest run`: gate, preparation, then supervision, with every report going to
// the journal and from there to the hub. It names no kind of agent. Every other command is in package client.
package guest

import (
	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/runs"
)

// Kind is the kind of agent that a run is for, bound to its command line.
type Kind struct {
	Command runs.Command
	// New makes the agent, given what the run lends it.
	New func(agent.Host) agent.Agent
	// Secrets lists those in the agent's own config, for post-mortems to mask.
	Secrets func() []string
}
