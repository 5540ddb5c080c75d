package guest

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/clawguest/clawguest/internal/openclaw"
	"github.com/clawguest/clawguest/internal/turns"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/proc"
)

// openClawAgent is what a run adds when its agent is an OpenClaw gateway.
type openClawAgent struct {
	installation
	run    *run
	policy *policy.Policy
	turns  *turns.Watcher

	// mu guards the rest.
	mu sync.Mutex
	// port is where the gateway listened when it last answered, or was told to.
	port int
	// lastFailure is what ended the gateway before this one, for its note.
	lastFailure *report.Failure
}

// newOpenClawAgent takes the status that the last guest left as before.
func newOpenClawAgent(r *run, claw installation, before report.Document) *openClawAgent {
	a := &openClawAgent{installation: claw, run: r, policy: r.policyFor(claw), port: claw.configuredPort()}
	a.turns = turns.NewWatcher(turns.Options{
		Endpoint: turns.FromConfig(claw.getenv, claw.argv), StateDir: r.settings.StateDir, Emit: r.report, OnTurn: r.showTurn,
	})
	if failure := AgentFailure(before); !r.records.AgentLives() && failure != nil && failure.Status == report.StatusStopped {
		a.lastFailure = failure
	}
	return a
}

// applyPolicy adds the config's check to a gate that has passed.
func (a *openClawAgent) applyPolicy(ctx context.Context, gate probes.Result) probes.Result {
	r := a.run
	result, err := a.policy.Apply(r.choices(a.policy), a.sandbox(gate.Capabilities))
	if err != nil {
		gate.Findings = append(gate.Findings, configFinding(err))
		return gate
	}
	r.emit(result.Reports...)
	gate.Findings = append(gate.Findings, result.Finding)
	gate.Capabilities = capabilitiesAfter(ctx, result, r.gate, gate.Capabilities)
	return gate
}

// configFinding is the failed check for an error of the policy.
func configFinding(err error) catalog.Finding {
	if refusal, ok := errors.AsType[*policy.Error](err); ok {
		return refusal.Finding
	}
	return catalog.PolicyUnwritable.Finding(catalog.Facts{Subject: policy.CheckName, Name: "the state folder"})
}

func (a *openClawAgent) sandbox(capabilities map[string]report.Capability) policy.Sandbox {
	sandbox := a.measureSandbox(capabilities)
	repositories := a.run.repositories()
	for _, workspace := range slices.Sorted(maps.Keys(repositories)) {
		for _, repo := range repositories[workspace] {
			sandbox.Repositories = append(sandbox.Repositories, policy.Repository{Name: repo.Name(), Dir: repo.Dir(workspace)})
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	sandbox.LastFailure = a.lastFailure
	return sandbox
}

// rewriteNote tells the agent of what a later gate found.
func (a *openClawAgent) rewriteNote() {
	// The old note stays if this fails, and a full disk has a report of its own.
	_ = a.policy.WriteNote(a.sandbox(a.run.Journal.Document().Capabilities))
}

func (a *openClawAgent) agent() wrapper.Agent {
	return wrapper.Agent{
		Argv: a.argv, Probe: a.probe, BeforeStart: a.beforeStart, ExplainStart: a.explainStart, RetryStart: a.retryStart,
		WhileReady: a.watch, AwaitWatch: a.turns.AwaitCatchUp, AfterEnd: a.turns.AgentEnded,
	}
}

// retryStart takes our own choices out of the config of a gateway that gave up by itself.
func (a *openClawAgent) retryStart(failure *report.Failure) bool {
	if failure.Evidence.ExitCode == nil || failure.Class != report.StartFailed && failure.Class != report.ConfigInvalid {
		return false
	}
	// If the state cannot be saved, the failure stands as it is.
	withholding, _ := a.policy.WithholdMore()
	return withholding
}

// probe falls back on the config, since a gateway moves to a new port without ending.
func (a *openClawAgent) probe(ctx context.Context) error {
	a.mu.Lock()
	port := a.port
	a.mu.Unlock()
	err := openclaw.Ready(ctx, port)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if moved := a.configuredPort(); moved != port && openclaw.Ready(ctx, moved) == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.port = moved
		return nil
	}
	return err
}

func (a *openClawAgent) beforeStart(last *report.Failure) *report.Failure {
	port := a.configuredPort()
	a.mu.Lock()
	a.port = port
	if last != nil && last.Status == report.StatusStopped {
		a.lastFailure = last
	}
	a.mu.Unlock()

	if failure := portFailure(port); failure != nil {
		return failure
	}
	result, err := a.policy.BeforeStart(a.sandbox(a.run.Journal.Document().Capabilities))
	if err != nil {
		failure := configFinding(err).Failure
		failure.Subject = report.Agent
		return failure
	}
	a.run.emit(result.Reports...)
	return nil
}

// portFailure matters before a start, when a stranger's answer would pass for readiness.
func portFailure(port int) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{Port: port}}
	var taken bool
	switch facts.PID, taken = proc.PortOwner(facts.Port); {
	case !taken:
		return nil
	case facts.PID == 0:
		return new(catalog.StartPortTaken.Failure(facts))
	default:
		return new(catalog.StartPortOwned.Failure(facts))
	}
}

// exitBadConfig is EX_CONFIG, which OpenClaw also gives for a taken port.
const exitBadConfig = 78

// explainStart may trust the output: a gateway that was never ready has run no turn.
func (a *openClawAgent) explainStart(evidence report.Evidence, tail []byte) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: evidence}
	port := a.configuredPort()
	if failure := portFailure(port); failure != nil {
		return failure
	}
	switch {
	case bytes.Contains(tail, []byte("another gateway instance is already listening")):
		facts.Port = port
		return new(catalog.StartPortTaken.Failure(facts))
	case bytes.Contains(tail, []byte("Invalid config at ")), evidence.ExitCode != nil && *evidence.ExitCode == exitBadConfig:
		return new(catalog.StartConfigRefused.Failure(facts))
	default:
		return nil
	}
}

// watch keeps the policy in force and judges turns, for one life of the gateway.
func (a *openClawAgent) watch(ctx context.Context) {
	var watchers sync.WaitGroup
	drifted := inForce(a.run.Journal.Document(), report.PolicyDrift) != nil
	watchers.Go(func() { a.policy.Watch(ctx, drifted, a.run.report) })
	watchers.Go(func() { a.turns.Run(ctx) })
	watchers.Wait()
	a.run.showTurn(nil)
}

// showTurn puts what a turn waits on in the status, here and at the hub.
func (r *run) showTurn(turn *report.Turn) {
	r.turn.Store(turn)
	// Memory is left out, since it would be stale until the next turn.
	r.Journal.SetHeartbeat(report.Heartbeat{Turn: turn})
	if link := r.uplink.Load(); link != nil {
		link.Beat()
	}
}
