package stream

import (
	"cmp"
	"context"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// The defaults of --stall-after. The second is for an agent that prints nothing while its model writes or thinks.
	streamedStall   = 5 * time.Minute
	unstreamedStall = 10 * time.Minute
	// verdictDelay is how long a wrapper's unknown error waits for the news that its agent has died.
	verdictDelay = 800 * time.Millisecond
	// inputPatience is how long a one-shot agent may take to begin its turn before its stdin is suspected.
	inputPatience = 20 * time.Second
	// While a clock runs it is looked at every clockTick. A look that comes a whole tick late shows that the sandbox was paused.
	clockTick = 5 * time.Second
	// restBetweenLooks keeps a busy stream from costing a heartbeat for each line.
	restBetweenLooks = 20 * time.Millisecond
)

// watcher is the state of one call of Watch.
type watcher struct {
	*Agent
	shown report.Turn
	// warnedOfInput says that the warning about stdin is in force.
	warnedOfInput bool
}

// Watch keeps the clock, and shows what the turn waits on, for one process. It does not wake between turns.
func (a *Agent) Watch(ctx context.Context) {
	w := watcher{Agent: a}
	defer w.clearUp()
	for due := w.look(0); ; {
		var timer <-chan time.Time
		began, wait := time.Now(), min(time.Until(due), clockTick)
		if !due.IsZero() {
			timer = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return
		case <-a.changed:
		case <-timer:
			// Neither a slow reader nor a pause is the model's silence.
			if waited := time.Since(began); a.source.Backlogged() || waited > max(wait, 0)+clockTick {
				due = w.look(waited + restBetweenLooks)
				continue
			}
			a.catchUp()
		}
		if due = w.look(0); !sleep.For(ctx, restBetweenLooks) {
			return
		}
	}
}

// look reports what is due, leaving excused out of every silence. It returns when to look next, or zero.
func (w *watcher) look(excused time.Duration) (due time.Time) {
	w.mu.Lock()
	now, k := time.Now(), w.tracker
	stall := streamedStall
	if k.judge.UnstreamedReplies {
		stall = unstreamedStall
	}
	stall = cmp.Or(w.host.StallAfter, stall)
	k.judge.Paused(excused, now)
	due = k.advance(now, turns.Timeouts{Stall: stall, Verdict: verdictDelay})
	if at := w.checkInput(now, min(stall, inputPatience)); !at.IsZero() {
		due = at
	}
	waiting := k.judge.Waiting()
	w.mu.Unlock()

	w.publish()
	w.show(waiting)
	return due
}

// checkInput warns of a one-shot agent that has not begun its turn, and returns when that will be due. The caller holds mu.
func (w *watcher) checkInput(now time.Time, patience time.Duration) (due time.Time) {
	waits := w.options.Stdin && w.core.events && !w.core.longLived && w.tracker.latest == nil
	switch due = w.startedAt.Add(patience); {
	case waits && now.Before(due):
		return due
	case waits && !w.warnedOfInput:
		w.tracker.emit(catalog.StreamAwaitsInput.Warn(catalog.Facts{}))
	case !waits && w.warnedOfInput:
		w.tracker.emit(catalog.StreamAwaitsInput.Clear(""))
	}
	w.warnedOfInput = waits
	return time.Time{}
}

func (w *watcher) show(waiting report.Turn) {
	if waiting == w.shown {
		return
	}
	if w.shown = waiting; waiting.Running == 0 {
		w.host.ShowTurn(nil)
	} else {
		w.host.ShowTurn(&waiting)
	}
}

// clearUp withdraws what held only while the process ran.
func (w *watcher) clearUp() {
	w.show(report.Turn{})
	w.clearWarnings()
}

// clearWarnings withdraws the warnings about a turn that is yet to begin or to end.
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
