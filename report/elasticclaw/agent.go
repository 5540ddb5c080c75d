package elasticclaw

import (
	"context"
	"errors"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/report/wire"
)

// A sandbox may have several runs. The first reports under the claw's id, and the others as CLAW~SUFFIX.
// Only one is the claw's agent, and whatever becomes of the others, the claw can go on.

// observe takes in a run's status, and follows its claw if the run may be the agent.
func (a *Adapter) observe(doc report.Document) {
	claw := wire.SandboxID(doc.ID)
	if !retry.IsFirstRun(doc.ID) {
		if doc.Run == nil || doc.Run.AgentKind != report.AgentKindOpenClaw {
			return
		}
		a.mu.Lock()
		if a.laterGateways[claw] == "" || doc.Ready() {
			a.laterGateways[claw] = doc.ID
		}
		a.mu.Unlock()
	}
	a.follow(claw)
}

// agentStatus returns the status of a claw's agent. That is the first run, unless the first is
// known to be something else and a later one is a gateway.
func (a *Adapter) agentStatus(ctx context.Context, claw string) (report.Document, error) {
	first, err := a.guests.Status(ctx, claw)
	a.mu.Lock()
	later := a.laterGateways[claw]
	a.mu.Unlock()
	if err != nil || later == "" || first.Run == nil || first.Run.AgentKind == "" || first.Run.AgentKind == report.AgentKindOpenClaw {
		return first, err
	}
	gateway, err := a.guests.Status(ctx, later)
	switch {
	case errors.Is(err, receiver.ErrUnknownGuest):
		return first, nil
	case err == nil && (gateway.Run == nil || gateway.Run.AgentKind != report.AgentKindOpenClaw):
		// Another run has taken that id since.
		return first, nil
	default:
		return gateway, err
	}
}
