// Package openclaw is the kind of agent that is an OpenClaw gateway.
package openclaw

import (
	"context"
	"log"
	"slices"
	"sync"

	"github.com/clawguest/clawguest/internal/agent"
	"github.com/clawguest/clawguest/internal/agent/openclaw/turnwatch"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report"
)

// Agent is a gateway under a run.
type Agent struct {
	Installation
	host   agent.Host
	policy Policy
	turns  *turnwatch.Watcher

	// mu guards the rest.
	mu sync.Mutex
	// port is where the gateway listened when it last answered, or was told to.
	port int
	// lastDeath is what ended the gateway before this one, for its note.
	lastDeath *report.Failure
}

var _ agent.Agent = (*Agent)(nil)

// New starts nothing.
func New(installation Installation, choices Choices, host agent.Host) *Agent {
	return &Agent{
		Installation: installation, host: host, policy: installation.Policy(host.StateDir, host.Environ, choices), port: installation.configuredPort(),
		turns: turnwatch.NewWatcher(turnwatch.Options{
			Endpoint: turnwatch.FromConfig(installation.getenv, installation.argv), StateDir: host.StateDir, Emit: host.Emit, OnTurn: host.ShowTurn,
			StallAfter: host.StallAfter,
		}),
	}
}

// Describe gives the kind and the release.
func (a *Agent) Describe(run *report.Run) {
	run.OpenClawVersion = catalog.Subject(a.Version)
	run.AgentKind, run.AgentName, run.AgentVersion = report.AgentKindOpenClaw, "openclaw", run.OpenClawVersion
}

// Inherit takes over the turns that are unfinished, and the cause of the last gateway's death.
func (a *Agent) Inherit(before report.Document, adopted bool) {
	for _, failure := range before.Conditions {
		if !adopted && failure.Subject == report.Agent {
			a.noteDeath(&failure)
		}
	}
	a.turns.Inherit(adopted, before.Conditions)
}

func (a *Agent) noteDeath(failure *report.Failure) {
	if failure != nil && failure.Status == report.StatusStopped {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.lastDeath = failure
	}
}

// Prepare applies the policy.
func (a *Agent) Prepare(ctx context.Context, probed map[string]report.Capability) []catalog.Finding {
	result, err := a.policy.Apply(ctx, a.policy.Choices(), a.noteFacts(a.Capabilities(probed)))
	if err != nil {
		return []catalog.Finding{ConfigFinding(err)}
	}
	a.emit(result.Reports)
	return []catalog.Finding{result.Finding}
}

func (a *Agent) emit(reports []report.Report) {
	for _, r := range reports {
		a.host.Emit(r)
	}
}

// noteFacts is all that the agent's note tells.
func (a *Agent) noteFacts(capabilities map[string]report.Capability) policy.Sandbox {
	facts := a.policy.Sandbox(capabilities)
	for _, repo := range a.host.Repositories() {
		facts.Repositories = append(facts.Repositories, policy.Repository(repo))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	facts.LastFailure = a.lastDeath
	return facts
}

// WorkspaceChanged rewrites the agent's note. The old one stays if that fails.
func (a *Agent) WorkspaceChanged(ctx context.Context) {
	if err := a.policy.WriteNote(ctx, a.noteFacts(a.host.Status().Capabilities)); err != nil {
		log.Printf("cannot rewrite the agent's note: %v", err)
	}
}

// Watch keeps the policy in force and judges turns, for one gateway process.
func (a *Agent) Watch(ctx context.Context) {
	var watchers sync.WaitGroup
	drifted := slices.ContainsFunc(a.host.Status().Conditions, func(f report.Failure) bool { return f.Class == report.PolicyDrift })
	watchers.Go(func() { a.policy.Watch(ctx, drifted, a.host.Emit) })
	watchers.Go(func() { a.turns.Run(ctx) })
	watchers.Wait()
	a.host.ShowTurn(nil)
}

// AwaitWatch waits for the verdicts on the turns that were left unfinished.
func (a *Agent) AwaitWatch(ctx context.Context) { a.turns.AwaitCatchUp(ctx) }

// AfterEnd reports the turns that were open as interrupted.
func (a *Agent) AfterEnd(death *report.Failure) { a.turns.AgentEnded(death) }

// Retry asks the session that failed last to continue.
func (a *Agent) Retry(ctx context.Context) (done bool, message string) { return a.turns.Retry(ctx) }
