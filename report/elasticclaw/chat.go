package elasticclaw

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/retry"
)

// passing is how long a trouble that often ends by itself must last to be worth a line.
const passing = time.Minute

// line is something to say in the chat.
type line struct {
	// key tells a new line from one that has been said.
	key, text string
	// unsettled says that the line will stop being true, and then needs another after it.
	unsettled bool
}

func (w *worker) say(ctx context.Context, l line) error {
	if l.key == w.Said {
		return nil
	}
	err := w.options.Claws.Notify(ctx, w.id, l.text)
	if err == nil {
		w.Said, w.Unsettled, w.Replacement = l.key, l.unsettled, false
	}
	return err
}

// tell brings the claw's record and its chat in line with the status.
func (w *worker) tell(ctx context.Context) error {
	failure := w.noteworthy()
	offline := w.doc.Status == report.StatusOffline
	if cause := publicCause(failure); cause != "" || !offline {
		w.Cause = cause
	}
	var recordErr error
	// A diagnostic that the hub wrote itself is not ours to erase.
	diagnostic := cmp.Or(w.Cause, earlierLoss(w.FirstCause))
	if diagnostic != w.Recorded && (w.Cause != "" || w.claw.Diagnostic == w.Recorded || w.claw.Diagnostic == "") {
		recordErr = w.record(ctx, diagnostic)
	}
	if l := w.currentLine(failure); l.key != "" {
		return errors.Join(recordErr, w.say(ctx, l))
	}
	return recordErr
}

// markFallback says when a fallback model has answered. The guest reports that as a notice, which no status shows.
func (w *worker) markFallback(ctx context.Context) error {
	if w.readAll {
		return nil
	}
	for fromEarlierRelease := w.Read == 0; ; {
		reports, err := w.guests.Reports(ctx, w.doc.ID, w.Incarnation, w.Read, 0)
		if err != nil {
			return err
		}
		if len(reports) == 0 {
			w.readAll = true
			return nil
		}
		for _, r := range reports {
			fellBack := r.Notice != nil && r.Notice.Code == catalog.TurnFellBack.Code && !strings.HasPrefix(r.Notice.Subject, report.SubAgentPrefix)
			if fellBack && !fromEarlierRelease {
				if err := w.options.Claws.Notify(ctx, w.id, fallbackLine); err != nil {
					return err
				}
				w.FellBackAt = w.now
			}
			w.Read = r.Seq
		}
	}
}

// noteworthy returns the highest failure that the operator should hear of by now, or nil.
func (w *worker) noteworthy() (highest *report.Failure) {
	for _, info := range report.Classes() {
		failure := activeFailure(w.doc, info.Class)
		lasted := w.lasted(string(info.Class), failure != nil)
		if highest == nil && lasted > w.delayFor(failure) {
			highest = failure
		}
	}
	if highest == nil && w.doc.Failure != nil {
		if _, known := w.doc.Failure.Class.Info(); !known {
			return w.doc.Failure
		}
	}
	return highest
}

// delayFor is how long a failure must last before it is told of.
func (w *worker) delayFor(failure *report.Failure) time.Duration {
	if failure == nil {
		return 0
	}
	switch info, _ := failure.Class.Info(); {
	case failure.Class == report.ToolPolicyLoop && w.doc.Turn != nil:
		return math.MaxInt64 // the guard has most likely ended it, which shows when the turn ends
	case catalog.IsLoop(failure.Class) && (w.Guided == "" || w.Guided == retry.Key(w.doc, failure)):
		if w.doc.Turn == nil && w.Guided == "" && w.claw.working() {
			return math.MaxInt64 // its guidance is about to be sent
		}
		return 5 * passing
	case failure.Class == report.DiskFull, failure.Class == report.PidsExhausted:
		return passing / 6
	case info.ClearedBy == report.ByRecovery, info.ClearedBy == report.ByCheck, failure.Class == report.GuestLost:
		return passing
	default:
		return 0
	}
}

// currentLine is what the chat should end with. It has no key if whatever is there will do.
func (w *worker) currentLine(failure *report.Failure) line {
	offline := w.doc.Status == report.StatusOffline
	silent := w.lasted("silent", offline) > passing
	stopped := w.lasted("stopped", w.doc.Terminal) > passing/6
	handled := failure == nil || catalog.IsFailedTurn(failure.Class) && w.Pending.Prompted
	switch {
	case silent && w.claw.Connected:
		return line{"unwatched", unwatchedLine, true}
	case silent:
		return line{"lost", lostLine(failure), true}
	case offline:
		return line{}
	case w.doc.Terminal && (failure != nil || stopped):
		return line{"stopped", stoppedLine(failure), true}
	case restarting(w.doc) && failure != nil && failure.Subject == report.Agent:
		// One line covers a whole streak of failed starts.
		return line{"restarting", restartingLine(*failure), true}
	case !w.doc.Ready():
		return line{}
	case w.Pending.unasked() && w.Pending.Lost:
		return line{fmt.Sprint("lost ", w.Pending.Key, w.Pending.Repeats, " after ", retry.Key(w.doc, failure)), lostPromptLine, failure != nil}
	case w.Pending.unasked() && w.Pending.Replaced:
		return line{"replaced " + w.Incarnation, resumingLine, false}
	case w.Pending.unasked() && w.Pending.Bridge && w.claw.Connected:
		return line{"continuing " + w.Pending.Key, bridgeLine, false}
	case w.Pending.unasked() && !w.Pending.Bridge:
		return line{"continuing " + w.Pending.Key, continuingLine(activeFailure(w.doc, report.TurnInterrupted), w.Said == "restarting"), false}
	case handled && w.Replacement:
		return line{"replaced " + w.Incarnation, replacedLine, false}
	case failure == nil && w.Unsettled:
		return line{"well", wellLine, false}
	case handled, strings.HasSuffix(w.Said, " after "+retry.Key(w.doc, failure)):
		return line{}
	case failure.Class == report.ToolOOMKilled:
		// It tells of a moment, so it stays true.
		return line{string(failure.Class), troubleLine(*failure), false}
	case catalog.IsFailedTurn(failure.Class):
		return line{retry.Key(w.doc, failure), troubleLine(*failure), true}
	default:
		return line{string(failure.Class), troubleLine(*failure), true}
	}
}
