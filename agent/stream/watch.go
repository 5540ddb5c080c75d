package stream

import (
	"cmp"
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/internal/warnings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// The defaults of --stall-after. The second is for an agent that prints nothing while its model writes or thinks.
	streamedStall   = 5 * time.Minute
	unstreamedStall = 10 * time.Minute
	// inputTimeout is how long a one-shot agent may take to begin its turn before its stdin is suspected.
	inputTimeout = 20 * time.Second
	// maxSleep is the longest time between two checks while a deadline is pending. A check that comes
	// this much later than it should shows that the sandbox was paused.
	maxSleep = 5 * time.Second
	// minSleep is the shortest time between two checks, so that a busy stream does not cost one for each line.
	minSleep = 20 * time.Millisecond
)

// watcher is the state of one call of Watch.
type watcher struct {
	*Agent
	// shown is what the host was last told that the turn waits on.
	shown report.Turn
	// inputWarning holds the warning about stdin. It is changed under the agent's mu.
	inputWarning *warnings.Set
	// checkedAt is the time of the last check, and nextCheck that of the next, or zero if only output can call for one.
	checkedAt, nextCheck time.Time
}

// Watch reports stalls as they fall due, and shows what the turn waits on, for one process. It does not wake between turns.
func (a *Agent) Watch(ctx context.Context) {
	w := watcher{Agent: a, inputWarning: warnings.NewSet(a.tracker.emit)}
	defer w.clearWarnings()
	defer w.show(report.Turn{})
	backlogged := false
	for {
		w.check(time.Now(), backlogged)
		if !sleep.For(ctx, minSleep) {
			return
		}
		var timer <-chan time.Time
		if !w.nextCheck.IsZero() {
			timer = time.After(time.Until(w.nextCheck))
		}
		select {
		case <-ctx.Done():
			return
		case <-a.changed:
			backlogged = false
		case <-timer:
			backlogged = a.source.Backlogged()
			if !backlogged {
				a.catchUp()
			}
		}
	}
}

// check reports what is due, and sets nextCheck. backlogged says that the guest's reader is holding the output up.
func (w *watcher) check(now time.Time, backlogged bool) {
	w.mu.Lock()
	k := w.tracker
	// Neither a slow reader nor a paused sandbox is the model's silence.
	paused := !w.nextCheck.IsZero() && now.Sub(w.nextCheck) > maxSleep
	if backlogged || paused {
		k.judge.Paused(now.Sub(w.checkedAt), now)
	}
	stall := streamedStall
	if k.judge.UnstreamedReplies {
		stall = unstreamedStall
	}
	stall = cmp.Or(w.host.StallAfter, stall)
	turnDue := k.Advance(now, stall)
	inputDue := w.checkInput(now, min(stall, inputTimeout))
	waiting := k.Waiting()
	w.mu.Unlock()

	w.checkedAt, w.nextCheck = now, cmp.Or(inputDue, turnDue)
	if latest := now.Add(maxSleep); w.nextCheck.After(latest) {
		w.nextCheck = latest
	}
	w.publish()
	w.show(waiting)
}

// checkInput warns of a one-shot agent that has not begun its turn, and returns when that will be due. The caller holds mu.
func (w *watcher) checkInput(now time.Time, timeout time.Duration) time.Time {
	waits := w.options.Stdin && w.invocation.Events && !w.invocation.LongLived && w.tracker.threads.latest == nil
	due := w.startedAt.Add(timeout)
	switch {
	case !waits:
		w.inputWarning.ClearAll()
	case now.Before(due):
		return due
	default:
		w.inputWarning.Raise(catalog.StreamAwaitsInput.Note(catalog.Facts{}))
	}
	return time.Time{}
}

func (w *watcher) show(waiting report.Turn) {
	if waiting == w.shown {
		return
	}
	w.shown = waiting
	if waiting.Running == 0 {
		w.host.ShowTurn(nil)
	} else {
		w.host.ShowTurn(&waiting)
	}
}

// clearWarnings ends the warnings about a turn that is yet to begin or to end, which hold only while
// the process runs. It goes by the status, since the tracker's queue may hold reports that are not to be published.
func (a *Agent) clearWarnings() {
	if a.Shape() != stdio.Events {
		return
	}
	a.publishing.Lock()
	defer a.publishing.Unlock()
	for _, warning := range a.host.Status().Warnings {
		if warning.Code == catalog.TurnCallFailed.Code || warning.Code == catalog.StreamAwaitsInput.Code {
			a.host.Emit(catalog.Warning{Code: warning.Code}.Clear(warning.Subject))
		}
	}
}
