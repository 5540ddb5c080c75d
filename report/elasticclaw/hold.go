package elasticclaw

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

// windUp is how long a gateway is given to finish with a turn after the bridge has ended it.
const windUp = 5 * time.Second

// turnEnd is what the adapter has seen of the end of a claw's last turn.
type turnEnd struct {
	// failure is the key of the latest failed turn, and failedAt is when the adapter first saw it.
	failure  string
	failedAt time.Time
	// heldSince is when a prompt was first held for a turn that seems to be going well.
	heldSince time.Time
}

// Holds reports whether the hub should keep a claw's prompts queued for now. The bridge
// loses one that comes while the gateway restarts. It also ends a turn at the first error, when the
// gateway still counts that turn as running. The gateway adds the next prompt to the dying turn and starts
// no other, so the bridge waits for half an hour.
// A hold ends if the guest goes silent or the turn stalls. A nil Adapter holds nothing.
func (a *Adapter) Holds(id string) bool {
	if a == nil {
		return false
	}
	doc, err := a.agentStatus(context.Background(), id)
	if err != nil {
		if !errors.Is(err, receiver.ErrUnknownGuest) {
			a.options.Logger.Error("cannot read a guest's status, so its prompts are not held", "claw", id, "error", err)
		}
		return false
	}
	switch {
	case doc.Status == report.StatusOffline, doc.Terminal:
		return false
	case restarting(doc):
		return true
	case stalled(doc) && (doc.Turn != nil || retry.Resuming(doc)):
		return false
	case retry.Resuming(doc), doc.Turn != nil && doc.Turn.Attempt > 0:
		return true
	default:
		return a.windingUp(id, doc)
	}
}

// windingUp reports whether a turn has just failed, or the guest has yet to say how one ended.
// The second wait is bounded, since the turn that the guest sees may be a sub-agent's.
func (a *Adapter) windingUp(id string, doc report.Document) bool {
	a.noteTurnEnd(id, doc)
	a.mu.Lock()
	defer a.mu.Unlock()
	end := a.turnEnds[id]
	if end == nil {
		return false
	}
	switch {
	case doc.Turn == nil:
	case end.heldSince.IsZero():
		end.heldSince = time.Now()
	case time.Since(end.heldSince) >= windUp:
		end.heldSince = time.Time{}
	}
	return !end.heldSince.IsZero() || time.Since(end.failedAt) < windUp
}

// noteTurnEnd times a failed turn on the hub's clock. An interruption leaves nothing to wind up.
func (a *Adapter) noteTurnEnd(id string, doc report.Document) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, followed := a.followed[id]; !followed {
		return
	}
	end := a.turnEnds[id]
	if end == nil {
		end = &turnEnd{}
		a.turnEnds[id] = end
	}
	if doc.Turn == nil {
		end.heldSince = time.Time{}
	}
	failure := retry.FailedTurn(doc)
	if key := retry.Key(doc, failure); failure != nil && failure.Class != report.TurnInterrupted && key != end.failure {
		end.failure, end.failedAt = key, time.Now()
	}
}

// stalled reports whether a turn has stalled, leaving out one that was interrupted afterwards.
func stalled(doc report.Document) bool {
	stall, interruption := activeFailure(doc, report.TurnStalled), activeFailure(doc, report.TurnInterrupted)
	return stall != nil && (interruption == nil || !stall.At.Before(interruption.At))
}

// restarting reports whether an agent has been started in this run, and is not ready now.
func restarting(doc report.Document) bool {
	return !doc.Terminal && !doc.Ready() && agentOf(doc).State != ""
}

func agentOf(doc report.Document) report.Process {
	if len(doc.Processes) == 0 || doc.Processes[0].Name != report.Agent {
		return report.Process{}
	}
	return doc.Processes[0]
}
