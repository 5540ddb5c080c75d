package elasticclaw

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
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
	// readAll says that no report has come since they were last read.
	readAll bool
	// lastPrompt is the claw's at the last check.
	lastPrompt string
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
			changed, pause, w.readAll = nil, errorPause, false
		case done:
			return
		case w.Retired:
			pause = checkForSuccessor
		case w.doc.Status != report.StatusRunning, w.Pending.Key != "", w.Unsettled, w.claw.Busy && w.doc.Turn == nil:
			pause = checkOften
		}
		select {
		case <-changed:
			w.readAll = false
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
	switch {
	case errors.Is(err, receiver.ErrUnknownGuest) && (w.claw.starting() || w.claw.failed()):
		// A bootstrap can fail before any guest has reported.
		doc = report.Document{Incarnation: w.Incarnation}
	case errors.Is(err, receiver.ErrUnknownGuest):
		return true, nil
	case err != nil:
		return false, err
	}
	w.doc, w.now = withoutTermination(doc), time.Now()
	w.noteTurnEnd(w.id, doc)
	if doc.Incarnation != w.Incarnation {
		w.beginSandbox()
	}
	done, err = w.act(ctx)
	return done, errors.Join(err, w.save(ctx))
}

// withoutTermination makes a clean stop of a SIGTERM in a turn. That is how ElasticClaw itself stops a sandbox, and it may start one again.
func withoutTermination(doc report.Document) report.Document {
	if isHubsOwnStop(doc.Failure) {
		doc.Failure, doc.Conditions = nil, nil
	}
	return doc
}

func isHubsOwnStop(f *report.Failure) bool {
	return f != nil && f.Class == report.Terminated && f.Source == ""
}

// beginSandbox starts afresh with a sandbox. If it replaces one whose task was unfinished, an answer is pending.
func (w *worker) beginSandbox() {
	replaces := w.Retired || w.claw.starting()
	w.sandbox = sandbox{Incarnation: w.doc.Incarnation, Replacement: w.Unsettled, Read: 1}
	w.began, w.last, w.request = map[string]time.Time{}, observation{}, ""
	if replaces && w.Working {
		w.Pending = pendingAnswer{Key: w.Incarnation + " replacement", Inferred: true, Replaced: true, LastPrompt: digest(w.claw.LastPrompt)}
	}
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
		w.Cause = ""
		if preventsStart(w.doc.Failure) {
			w.Cause = publicCause(w.doc.Failure)
		}
		return false, nil
	case w.claw.failed():
		err = w.closeRecord(ctx)
		return w.Successor == "", err
	case !w.claw.listening():
		w.Working = false
		return true, nil
	}
	w.trackProgress()
	w.trackPendingAnswer()
	if due := w.dueRule(); due != nil {
		err = w.apply(ctx, due)
	}
	if w.Retired {
		return false, err
	}
	return false, errors.Join(err, w.markFallback(ctx), w.tell(ctx))
}

// trackProgress notes the signs that the claw works, each of which lets a rule act afresh.
func (w *worker) trackProgress() {
	w.Working = w.claw.working() && (w.Working || w.claw.Busy || w.claw.LastPrompt != "" || w.claw.Task != "")
	w.BridgeRestarted = w.BridgeRestarted && !w.claw.Connected
	if w.claw.Busy && w.doc.Turn != nil {
		w.Repairs = 0
	}
	if loop, _ := activeLoop(w.doc); loop == nil {
		w.Guided = ""
	}
	if w.claw.LastPrompt != w.lastPrompt {
		w.lastPrompt = w.claw.LastPrompt
		delete(w.began, promptLost)
	}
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

// giveUp has the hub stop the claw. It says why first, since the hub may take minutes over it.
func (w *worker) giveUp(ctx context.Context, v verdict) error {
	if !w.claw.working() {
		return nil
	}
	v.failure = lasting(v.failure)
	noticeErr := w.say(ctx, line{key: "stopping " + w.Incarnation, text: v.chatLine(), unsettled: true})
	endingErr := w.saveEnding(ctx, w.id, w.Incarnation, ending{By: byAdapter, Reason: v.stopReason(), failure: v.failure})
	if err := errors.Join(noticeErr, endingErr, w.save(ctx)); err != nil {
		w.options.Logger.Error("cannot say why a claw is stopped", "claw", w.id, "error", err)
	}
	w.options.Logger.Warn("stopping a claw", "claw", w.id, "reason", v.stopReason())
	if err := w.options.Claws.Stop(ctx, w.id, v.stopReason()); err != nil {
		return errors.Join(err, w.dropEnding(ctx, w.id, w.Incarnation))
	}
	w.retire(v.cause())
	return nil
}

// retire ends the work on a sandbox. If the chat speaks of it, the chat is also told what follows.
func (w *worker) retire(cause string) {
	w.Retired = true
	if w.FirstCause == "" {
		w.FirstCause, w.FirstSandbox = cause, w.Incarnation
	}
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
		last := line{"not replaced " + w.now.Format(time.RFC3339), notReplacedLine(bootstrapFailure(w.claw), w.FirstCause), true}
		if err := errors.Join(w.addToRecord(ctx, ""), w.say(ctx, last)); err != nil {
			return err
		}
		w.Successor = successorAwaited
	case waited >= successorLimit, !w.claw.failed() && !w.claw.listening():
		w.Successor = ""
	}
	return nil
}

// closeRecord adds the cause to a claw that the hub has failed, and leaves its chat with a last line that is true.
func (w *worker) closeRecord(ctx context.Context) error {
	setup, err := loadEnding(ctx, w.options.DB, w.id, setupEnding)
	if err != nil {
		return err
	}
	if setup != nil {
		// The chat has the cause already, and no new sandbox follows.
		w.Retired = true
		return errors.Join(w.saveEnding(ctx, w.id, w.Incarnation, *setup), w.addToRecord(ctx, ""))
	}
	failure, step := lasting(w.doc.Failure), bootstrapFailure(w.claw)
	if step != "" && !preventsStart(failure) {
		failure = nil
	}
	if err := w.saveEnding(ctx, w.id, w.Incarnation, ending{By: byHub, Reason: w.claw.Diagnostic, failure: failure}); err != nil {
		return err
	}
	cause := publicCause(failure)
	if cause == "" && w.Cause != publicCause(w.doc.Failure) {
		// The guest's clean stop has cleared the failure that was active.
		cause = w.Cause
	}
	last := line{"ended " + w.Incarnation, endedLine(cause), true}
	switch {
	case w.Replacement:
		last = line{"not replaced " + w.Incarnation, notReplacedLine(cmp.Or(cause, step), w.FirstCause), true}
	case step != "":
		last.text = notStartedLine(cmp.Or(cause, step), cmp.Or(adviceOn(failure), checkHubLog))
	}
	if w.Said != "stopping "+w.Incarnation {
		if err := errors.Join(w.addToRecord(ctx, cause), w.say(ctx, last)); err != nil {
			return err
		}
	}
	w.retire(cmp.Or(cause, step, "the hub stopped it, and its guest had reported no failure"))
	return nil
}

// addToRecord puts a cause, and that of the first sandbox, after the hub's own diagnostic.
func (w *worker) addToRecord(ctx context.Context, cause string) error {
	diagnostic := w.claw.Diagnostic
	if !strings.Contains(diagnostic, cause) {
		diagnostic += "\n" + cause
	}
	if !strings.Contains(diagnostic, w.FirstCause) {
		diagnostic += "\n" + earlierLoss(w.FirstCause)
	}
	if diagnostic == w.claw.Diagnostic {
		return nil
	}
	return w.record(ctx, strings.TrimSpace(diagnostic))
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
