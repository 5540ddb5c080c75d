package elasticclaw

import (
	"context"
	"fmt"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

// maxRepairs is how many restarts in a row may fail to make the agent take a prompt.
const maxRepairs = 2

// recoverPrompt frees a hub whose prompt started no turn, and has that prompt sent again.
// It restarts the bridge first, which costs the agent nothing. Either restart ends the bridge's wait.
func (w *worker) recoverPrompt(ctx context.Context) error {
	if w.Repairs >= maxRepairs {
		return w.giveUp(ctx, verdict{failure: retry.FailedTurn(w.doc), because: "the agent did not take up the request, even after a restart"})
	}
	if w.Pending.Key == "" {
		w.Pending = pendingAnswer{Key: fmt.Sprint(w.Incarnation, " lost ", w.now.UnixNano()), Inferred: true}
	}
	w.Pending.Lost, w.Pending.Prompted, w.Pending.Ran, w.Pending.LastPrompt = true, false, false, digest(w.claw.LastPrompt)
	w.Pending.Repeats++
	w.request = joinRequests(w.request, lastRequest(w.claw))
	w.Repairs++
	// The pending answer is on disk before the restart, which makes the hub forget the turn.
	if err := w.save(ctx); err != nil {
		return err
	}
	if w.Repairs == 1 && w.mayRestartBridge() && w.tryBridgeRestart(ctx) {
		return nil
	}
	return w.restartAgent(ctx)
}

// endStalledTurn restarts a gateway that is stuck in a turn which it resumed by itself.
func (w *worker) endStalledTurn(ctx context.Context) error {
	if w.Repairs >= maxRepairs {
		return w.giveUp(ctx, verdict{failure: retry.FailedTurn(w.doc), because: "the interrupted turn stalls each time that the agent resumes it"})
	}
	w.Repairs++
	return w.restartAgent(ctx)
}

func (w *worker) restartAgent(ctx context.Context) error {
	w.options.Logger.Warn("restarting a claw's agent", "claw", w.id)
	_, err := w.guests.Ask(ctx, w.doc.ID, receiver.Request{Action: report.ActionRestart, Incarnation: w.Incarnation})
	return err
}

// restartBridge is tried once for each absence of the bridge. Other rules act if it does not help.
func (w *worker) restartBridge(ctx context.Context) error {
	w.tryBridgeRestart(ctx)
	return nil
}

func (w *worker) tryBridgeRestart(ctx context.Context) bool {
	w.BridgeRestarted = true
	w.options.Logger.Warn("restarting a claw's bridge", "claw", w.id)
	ctx, cancel := context.WithTimeout(ctx, longQuiet)
	defer cancel()
	_, _, err := w.options.Workflows.Exec(ctx, w.id, endBridge, longQuiet)
	if err == nil {
		err = w.options.Workflows.StartBridge(ctx, w.id)
	}
	if err != nil {
		w.options.Logger.Error("cannot restart a claw's bridge", "claw", w.id, "error", err)
	}
	return err == nil
}

func (w *worker) reviveDeadBridge(ctx context.Context) error {
	if w.mayRestartBridge() {
		return w.restartBridge(ctx)
	}
	return w.giveUp(ctx, verdict{failure: activeFailure(w.doc, report.SidecarStopped), because: "the bridge to the hub has died and has not come back"})
}

func (w *worker) giveUpEnded(ctx context.Context) error {
	return w.giveUp(ctx, verdict{failure: w.doc.Failure})
}

func (w *worker) giveUpRestarting(ctx context.Context) error {
	return w.giveUp(ctx, verdict{failure: w.doc.Failure, because: "the agent has not been ready for " + catalog.Duration(stuckLimit)})
}

func (w *worker) giveUpAway(ctx context.Context) error {
	grace := catalog.Duration(w.options.OfflineGrace)
	if w.doc.Status == report.StatusOffline {
		return w.giveUp(ctx, verdict{failure: w.doc.Failure, lost: true, because: "nothing has been heard from the sandbox for " + grace})
	}
	return w.giveUp(ctx, verdict{failure: w.doc.Failure, because: "the bridge has not been connected for " + grace})
}
