// Package openclaw is the kind of agent that is an OpenClaw gateway.
package openclaw

import (
	"context"
	"log"
	"sync"
	"sync/atomic"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/openclaw/turnwatch"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/warnings"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// Agent is a gateway under a run.
type Agent struct {
	Installation
	host   agent.Host
	policy Policy
	turns  *turnwatch.Watcher

	// unapplied is set while the gateway has to do without the policy, and says why.
	unapplied atomic.Pointer[catalog.Warning]
	// policyWarning holds the warning that reports that, and healthWarnings those about the gateway's parts.
	policyWarning, healthWarnings *warnings.Set

	// mu guards the rest.
	mu sync.Mutex
	// endpoint is where the gateway listened when it last answered, or was told to. started says that it has answered.
	endpoint openclawconfig.Endpoint
	started  bool
	// added holds the variables that the gateway gets beyond the guest's own.
	added map[string]string
	// lastDeath is what ended the gateway before this one, for its note.
	lastDeath *report.Failure
}

var (
	_ agent.Agent           = (*Agent)(nil)
	_ wrapper.EnvironSource = (*Agent)(nil)
	_ wrapper.StallWatcher  = (*Agent)(nil)
)

// New starts nothing.
func New(installation Installation, choices Choices, host agent.Host) *Agent {
	a := &Agent{
		Installation: installation, host: host, endpoint: installation.configuredEndpoint(),
		policy:        installation.Policy(host.StateDir, host.Environ, choices),
		policyWarning: warnings.NewSet(host.Emit), healthWarnings: warnings.NewSet(host.Emit),
	}
	a.turns = turnwatch.NewWatcher(turnwatch.Options{
		Endpoint: a.withLastAddress(turnwatch.FromConfig(a.gatewayGetenv, installation.words)), StateDir: host.StateDir, Emit: host.Emit, OnTurn: host.ShowTurn,
		StallAfter: host.StallAfter,
	})
	return a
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
	if adopted {
		a.chooseEnviron(true)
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

// Watch keeps the policy applied and judges turns, for one gateway process.
func (a *Agent) Watch(ctx context.Context) {
	var watchers sync.WaitGroup
	watchers.Go(func() { a.keepPolicy(ctx) })
	watchers.Go(func() { a.turns.Run(ctx) })
	watchers.Wait()
	a.host.ShowTurn(nil)
	a.healthWarnings.ClearAll()
}

// MarkWork is part of [wrapper.WorkMarker].
func (a *Agent) MarkWork() func(context.Context, int) bool { return a.turns.MarkWork() }

// WatchStalls is part of [wrapper.StallWatcher].
func (a *Agent) WatchStalls(ctx context.Context, supervised wrapper.Supervised) {
	a.turns.WatchStalls(ctx, a.host.Watchdog, supervised, a.IsProgram)
}

// AwaitWatch waits for the verdicts on the turns that were left unfinished.
func (a *Agent) AwaitWatch(ctx context.Context) { a.turns.AwaitCatchUp(ctx) }

// AfterEnd reports the turns that were open as interrupted.
func (a *Agent) AfterEnd(death *report.Failure) { a.turns.AgentEnded(death) }

// Retry asks the session that failed last to continue.
func (a *Agent) Retry(ctx context.Context) (done bool, message string) { return a.turns.Retry(ctx) }
