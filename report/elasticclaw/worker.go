package elasticclaw

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
)

const (
	// checkOften is the pause between checks while something is pending, and checkRarely
	// while nothing is. A report or a heartbeat cuts either short.
	checkOften  = time.Second
	checkRarely = 15 * time.Second
	// checkForSuccessor is the pause while a new sandbox may be on its way.
	checkForSuccessor = 3 * time.Second
	// errorPause follows a call that failed.
	errorPause = 5 * time.Second
	// bridgeGrace outlasts the longest pause of the hub's loop that restarts a bridge, 20 s.
	bridgeGrace = time.Minute
	// successorLimit outlasts the hub's checkpoint and its pause before it replaces a sandbox.
	successorLimit = 10 * time.Minute
)

// worker looks after one claw. At each check it compares how things stand with what it
// has done already, so a change that it slept through does no harm.
type worker struct {
	*Adapter
	id string
	progress
	saved progress

	// The present check.
	now  time.Time
	doc  report.Document
	claw Claw

	// began has the time since which each state that [worker.lasted] tracks has held.
	began map[string]time.Time
	last  observation
	// request is the one to repeat in the continuation. It is task content, so it is not stored.
	request string
}

// run returns when the claw needs nothing more, or ctx ends.
func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil {
		changed, pause := w.guests.Watch(cmp.Or(w.doc.ID, w.id)), checkRarely
		done, err := w.check(ctx)
		switch {
		case err != nil:
			if ctx.Err() == nil {
				w.options.Logger.Error("cannot act on a guest's status; trying again", "claw", w.id, "error", err)
			}
			changed, pause = nil, errorPause
		case done:
			return
		case w.Retired:
			pause = checkForSuccessor
		case w.doc.Status != report.StatusRunning, w.Pending.Key != "", w.Unsettled:
			pause = checkOften
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (w *worker) check(ctx context.Context) (done bool, err error) {
	if w.began == nil {
		w.progress, err = loadProgress(ctx, w.options.DB, w.id)
		if err != nil {
			return false, err
		}
		w.saved, w.began = w.progress, map[string]time.Time{}
	}
	w.claw, err = w.options.Claws.Claw(ctx, w.id)
	if err != nil {
		return false, err
	}
	// The status is read last, since the hub may have been slow.
	doc, err := w.agentStatus(ctx, w.id)
	if errors.Is(err, receiver.ErrUnknownGuest) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	w.doc, w.now = doc, time.Now()
	if doc.Incarnation != w.Incarnation {
		w.sandbox, w.began, w.last = sandbox{Incarnation: doc.Incarnation, Replacement: w.Unsettled}, map[string]time.Time{}, observation{}
		w.request = ""
	}
	done, err = w.act(ctx)
	return done, errors.Join(err, w.save(ctx))
}

func (w *worker) save(ctx context.Context) error {
	if w.progress == w.saved {
		return nil
	}
	err := w.progress.save(ctx, w.options.DB, w.id)
	if err == nil {
		w.saved = w.progress
	}
	return err
}

func (w *worker) act(ctx context.Context) (done bool, err error) {
	switch {
	case w.Retired:
		err = w.awaitSuccessor(ctx)
		return w.Successor == "", err
	case w.claw.starting():
		// Any line in the chat would keep the hub from waking the agent.
		w.Cause = publicCause(w.doc.Failure)
		return false, nil
	case w.claw.failed():
		err = w.closeRecord(ctx)
		return w.Successor == "", err
	case !w.claw.listening():
		return true, nil
	}
	w.trackPendingAnswer()
	verdict, isDeadEnd := w.deadEnd()
	if isDeadEnd && w.claw.working() {
		return false, w.stop(ctx, verdict)
	}
	// A chat that cannot be written to must not hold up the continuation.
	return false, errors.Join(w.tell(ctx), w.continueTurn(ctx), w.guide(ctx))
}

// lasted records whether a state holds now, and returns how long it has held at every check, or 0.
func (w *worker) lasted(state string, holds bool) time.Duration {
	if !holds {
		delete(w.began, state)
		return 0
	}
	if w.began[state].IsZero() {
		w.began[state] = w.now
	}
	return max(w.now.Sub(w.began[state]), time.Nanosecond)
}

// deadEnd reports whether the run cannot go on, and why.
func (w *worker) deadEnd() (verdict, bool) {
	sidecar := activeFailure(w.doc, report.SidecarStopped)
	offline := w.doc.Status == report.StatusOffline
	bridgeDead := w.lasted("bridge dead", !w.claw.Connected && sidecar != nil && !offline) >= bridgeGrace
	// The hub's reaper comes a little later, names no cause and replaces nothing.
	away := w.lasted("bridge away", !w.claw.Connected) >= w.options.OfflineGrace
	switch {
	case w.doc.Terminal && w.doc.Failure != nil:
		return verdict{failure: w.doc.Failure}, true
	case bridgeDead:
		return verdict{failure: sidecar, because: "the bridge to the hub has died and has not come back"}, true
	case away && offline:
		return verdict{failure: w.doc.Failure, lost: true, because: "nothing has been heard from the sandbox for " + catalog.Duration(w.options.OfflineGrace)}, true
	case away:
		return verdict{failure: w.doc.Failure, because: "the bridge has not been connected for " + catalog.Duration(w.options.OfflineGrace)}, true
	default:
		return w.failedContinuation()
	}
}

// stop says why before it asks, since the hub may take minutes over it.
func (w *worker) stop(ctx context.Context, v verdict) error {
	noticeErr := w.say(ctx, line{key: "stopping " + w.Incarnation, text: v.chatLine(), unsettled: true})
	endingErr := w.saveEnding(ctx, ending{By: byAdapter, Reason: v.stopReason(), failure: v.failure})
	if err := errors.Join(noticeErr, endingErr, w.save(ctx)); err != nil {
		w.options.Logger.Error("cannot say why a claw is stopped", "claw", w.id, "error", err)
	}
	w.options.Logger.Warn("stopping a claw", "claw", w.id, "reason", v.stopReason())
	if err := w.options.Claws.Stop(ctx, w.id, v.stopReason()); err != nil {
		return errors.Join(err, w.dropEnding(ctx))
	}
	w.retire()
	return nil
}

// retire ends the work on a sandbox. If the chat speaks of it, the chat is also told what follows.
func (w *worker) retire() {
	w.Retired = true
	if w.Unsettled {
		w.Successor = successorAwaited
	}
}

// awaitSuccessor tells of a new sandbox that fails before its guest has reported.
func (w *worker) awaitSuccessor(ctx context.Context) error {
	waited := w.lasted("no successor", !w.claw.starting())
	switch {
	case w.Successor == "":
	case w.claw.starting():
		w.Successor = successorStarting
	case w.claw.failed() && w.Successor == successorStarting:
		if err := w.say(ctx, line{"not replaced " + w.Incarnation, notReplacedLine("", w.claw.Diagnostic), true}); err != nil {
			return err
		}
		w.Successor = successorAwaited
	case waited >= successorLimit, !w.claw.failed() && !w.claw.listening():
		w.Successor = ""
	}
	return nil
}

// closeRecord adds the cause to a claw that the hub has failed for a reason of its own,
// and leaves its chat with a last line that is true.
func (w *worker) closeRecord(ctx context.Context) error {
	if err := w.saveEnding(ctx, ending{By: byHub, Reason: w.claw.Diagnostic, failure: w.doc.Failure}); err != nil {
		return err
	}
	cause := cmp.Or(publicCause(w.doc.Failure), w.Cause)
	if (cause != "" || w.Unsettled) && w.Said != "stopping "+w.Incarnation {
		if !strings.Contains(w.claw.Diagnostic, cause) {
			if err := w.record(ctx, strings.TrimSpace(w.claw.Diagnostic+"\n"+cause)); err != nil {
				return err
			}
		}
		last := line{"ended " + w.Incarnation, endedLine(cause), true}
		if w.Replacement {
			last = line{"not replaced " + w.Incarnation, notReplacedLine(cause, w.claw.Diagnostic), true}
		}
		if err := w.say(ctx, last); err != nil {
			return err
		}
	}
	w.retire()
	return nil
}

func (w *worker) record(ctx context.Context, diagnostic string) error {
	err := w.options.Claws.Record(ctx, w.id, diagnostic)
	if err == nil {
		w.Recorded = diagnostic
	}
	return err
}

// activeFailure returns the latest active failure of a class, or nil.
func activeFailure(doc report.Document, class report.Class) (latest *report.Failure) {
	for i, failure := range doc.Conditions {
		if failure.Class == class && (latest == nil || failure.At.After(latest.At)) {
			latest = &doc.Conditions[i]
		}
	}
	return latest
}
