package elasticclaw

import (
	"context"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/retry"
)

// clawState is how the hub sees a claw whose bootstrap is over. A rule names a set of them.
type clawState uint8

const (
	clawIdle   clawState = 1 << iota // its bridge is connected, and the hub awaits no reply
	clawBusy                         // the hub awaits a reply
	bridgeDead                       // its bridge is not connected, and the guest saw it end
	bridgeAway                       // its bridge is not connected, for no known reason

	anyClaw = clawIdle | clawBusy | bridgeDead | bridgeAway
)

// guestState is how the guest sees the agent. A rule names a set of them.
type guestState uint8

const (
	guestSilent   guestState = 1 << iota
	agentEnded               // for good
	agentStarting            // or restarting
	agentFrozen              // it does not respond, so its turns cannot be seen
	agentStalled             // its turn makes no progress
	agentInTurn              // or may be about to resume one
	agentUnseen              // it is ready, and the guest cannot see its turns
	agentFree                // it is ready, and no turn runs

	agentReady = agentStalled | agentInTurn | agentUnseen | agentFree
	anyGuest   = guestSilent | agentEnded | agentStarting | agentFrozen | agentReady
)

const (
	// quiet is how long nothing must run before a prompt. A bridge reconnects to its gateway every 5 s.
	quiet = 7 * time.Second
	// longQuiet is the same where the gateway, or the hub, may yet resume the work unannounced.
	longQuiet = 30 * time.Second
	// lostLimit is how long a prompt may take to start a turn.
	lostLimit = 45 * time.Second
	// bridgeGrace outlasts the longest pause of the hub's loop that restarts a bridge, 20 s.
	bridgeGrace = time.Minute
	// stuckLimit outlasts the hub's keep-alive, which brings a dead guest back.
	stuckLimit = 6 * time.Minute
)

// rule says what to do once a claw and its guest have been in those states for that long.
type rule struct {
	name  string
	claw  clawState
	guest guestState
	// also is a further condition, and may be nil.
	also  func(*worker) bool
	after time.Duration
	do    func(*worker, context.Context) error
}

// rules is all that the adapter does to a claw, beyond telling of failures. The first rule that is due acts.
func rules(offlineGrace time.Duration) []rule {
	type w = *worker
	return []rule{
		{"agent ended", anyClaw, agentEnded, w.hasFailure, 0, w.giveUpEnded},
		// The hub's reaper comes a little later, names no cause and replaces nothing.
		{"sandbox lost", bridgeDead | bridgeAway, anyGuest, nil, offlineGrace, w.giveUpAway},
		{"bridge dead", bridgeDead, anyGuest, nil, bridgeGrace, w.reviveDeadBridge},
		{"bridge away", bridgeAway, agentReady, w.mayRestartBridge, offlineGrace / 2, w.restartBridge},
		{"agent does not return", anyClaw, agentStarting, w.owesAnswer, stuckLimit, w.giveUpRestarting},

		{promptLost, clawBusy, agentFree, nil, lostLimit, w.recoverPrompt},
		{"continuation lost", clawIdle, agentFree, w.awaitsFirstSign, lostLimit, w.recoverPrompt},
		{"resumed turn stalled", clawIdle, agentStalled, w.owesAnswer, stuckLimit, w.endStalledTurn},

		{"turn interrupted", clawIdle, agentFree | agentUnseen, w.mustContinueReported, quiet, w.continueTurn},
		{"answer missing", clawIdle, agentFree | agentUnseen, w.mustContinue, longQuiet, w.continueTurn},
		{"guest does not return", clawIdle, guestSilent, w.mustContinue, stuckLimit, w.continueTurn},
		{"continuation aborted", clawIdle, agentFree, w.continuationRan, longQuiet, w.dropPending},
		{"loop ended", clawIdle, agentFree | agentUnseen, w.mustGuide, quiet, w.guide},
	}
}

// promptLost names the rule whose wait starts again with each prompt.
const promptLost = "prompt lost"

// dueRule times every rule, and returns the first that is due, or nil.
func (w *worker) dueRule() (due *rule) {
	claw, guest := w.clawState(), w.guestState()
	for i, r := range w.rules {
		holds := r.claw&claw != 0 && r.guest&guest != 0 && (r.also == nil || r.also(w))
		if lasted := w.lasted(r.name, holds); holds && lasted >= r.after && due == nil {
			due = &w.rules[i]
		}
	}
	return due
}

// apply carries a rule out. If its states then still hold, it waits its whole time again.
func (w *worker) apply(ctx context.Context, r *rule) error {
	err := r.do(w, ctx)
	if err == nil {
		delete(w.began, r.name)
	}
	return err
}

func (w *worker) clawState() clawState {
	switch {
	case w.claw.Connected && w.claw.Busy:
		return clawBusy
	case w.claw.Connected:
		return clawIdle
	case w.doc.Status != report.StatusOffline && activeFailure(w.doc, report.SidecarStopped) != nil:
		return bridgeDead
	default:
		return bridgeAway
	}
}

func (w *worker) guestState() guestState {
	switch doc := w.doc; {
	case doc.Status == report.StatusOffline:
		return guestSilent
	case doc.Terminal:
		return agentEnded
	case !doc.Ready():
		return agentStarting
	case activeFailure(doc, report.Unresponsive) != nil:
		return agentFrozen
	case doc.Turn != nil && stalled(doc):
		return agentStalled
	case retry.PromptObstacle(doc) != "":
		return agentInTurn
	case turnsUnseen(doc):
		return agentUnseen
	default:
		return agentFree
	}
}

func turnsUnseen(doc report.Document) bool {
	return slices.ContainsFunc(doc.Warnings, func(n report.Note) bool { return n.Code == catalog.TurnsUnseen.Code })
}

func (w *worker) hasFailure() bool           { return w.doc.Failure != nil }
func (w *worker) owesAnswer() bool           { return w.Pending.Key != "" }
func (w *worker) mustContinue() bool         { return w.Pending.unasked() }
func (w *worker) mustContinueReported() bool { return w.Pending.unasked() && !w.Pending.Inferred }
func (w *worker) awaitsFirstSign() bool      { return w.Pending.Prompted && !w.Pending.Ran }
func (w *worker) continuationRan() bool      { return w.Pending.Ran }

func (w *worker) mayRestartBridge() bool {
	return w.options.Workflows != nil && !w.BridgeRestarted
}

func (w *worker) mustGuide() bool {
	_, guidance := activeLoop(w.doc)
	return guidance != "" && w.Guided == "" && !w.owesAnswer() && w.claw.working()
}
