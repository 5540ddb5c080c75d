// Package command is the kind of agent that nothing is known of: any command. It is
// ready once started, and has no turns. Another kind may embed it for its defaults.
package command

import (
	"context"
	"maps"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// Agent is any command.
type Agent struct {
	Command []string
	// DefaultWorkspace is where it works unless the settings name another folder.
	DefaultWorkspace string
	// Findings are its lines of the checklist.
	Findings []catalog.Finding
}

var _ agent.Agent = Agent{}

// Workspace is DefaultWorkspace.
func (a Agent) Workspace() string { return a.DefaultWorkspace }

// Describe gives the kind.
func (Agent) Describe(run *report.Run) { run.AgentKind = report.AgentKindCommand }

// Inherit has nothing to take over.
func (Agent) Inherit(report.Document, bool) {}

// Needs adds nothing to the gate.
func (Agent) Needs() probes.Needs { return probes.Needs{} }

// Prepare has nothing to prepare.
func (a Agent) Prepare(context.Context, map[string]report.Capability) []catalog.Finding {
	return a.Findings
}

// Capabilities are those of the sandbox, which has no elevated mode.
func (Agent) Capabilities(probed map[string]report.Capability) map[string]report.Capability {
	all := map[string]report.Capability{
		report.CapabilityElevated: {State: report.Unavailable, Reason: string(catalog.CapabilityElevatedNotOpenClaw)},
	}
	maps.Copy(all, probed)
	return all
}

// Argv is Command.
func (a Agent) Argv() []string { return a.Command }

// IsProgram is false, since the command itself is the agent.
func (Agent) IsProgram([]string) bool { return false }

// InTurn is false.
func (Agent) InTurn() bool { return false }

// MayRestart is true.
func (Agent) MayRestart() bool { return true }

// IsServer is false, so exit code 0 is a good end.
func (Agent) IsServer() bool { return false }

// Probe always succeeds.
func (Agent) Probe(context.Context) error { return nil }

// BeforeStart allows every start.
func (Agent) BeforeStart(context.Context, *report.Failure) *report.Failure { return nil }

// Watch has no turns to follow.
func (Agent) Watch(context.Context) {}

// AwaitWatch returns at once.
func (Agent) AwaitWatch(context.Context) {}

// ExplainExit knows Node's heap message, since many commands run on Node.
func (Agent) ExplainExit(exit wrapper.Exit) *report.Failure { return agent.ExplainNodeExit(exit) }

// RetryStart has nothing to change.
func (Agent) RetryStart(context.Context, *report.Failure) bool { return false }

// AfterEnd has nothing to note.
func (Agent) AfterEnd(*report.Failure) {}

// WorkspaceChanged has nobody to tell.
func (Agent) WorkspaceChanged(context.Context) {}

// Retry refuses.
func (Agent) Retry(context.Context) (done bool, message string) {
	return false, string(catalog.GuestNoTurns)
}
