package stream

import (
	"context"
	"log"

	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/policy/hooks"
	"github.com/clawguest/clawguest/report"
)

// BeforeStart leaves the note for the hooks, with what ended the last process.
func (a *Agent) BeforeStart(ctx context.Context, last *report.Failure) *report.Failure {
	a.noteDeath(last)
	a.WorkspaceChanged(ctx)
	return nil
}

func (a *Agent) noteDeath(failure *report.Failure) {
	if failure != nil && failure.Subject == report.Agent && failure.Status == report.StatusStopped {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.lastDeath = failure
	}
}

// WorkspaceChanged rewrites the note, if there are hooks to read it.
func (a *Agent) WorkspaceChanged(context.Context) {
	if !a.options.Hooks {
		return
	}
	facts := policy.MeasureSandbox(a.host.Status().Capabilities)
	for _, repo := range a.host.Repositories() {
		facts.Repositories = append(facts.Repositories, policy.Repository(repo))
	}
	a.mu.Lock()
	facts.LastFailure = a.lastDeath
	a.mu.Unlock()
	if err := hooks.WriteNote(a.host.StateDir, facts.Note()); err != nil {
		log.Printf("cannot write the agent's note: %v", err)
	}
}
