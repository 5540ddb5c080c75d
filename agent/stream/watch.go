package stream

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/policy/hooks"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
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
	// hooksChecked says that the process has been checked for having run its hooks.
	hooksChecked bool
	// checkedAt is the time of the last check, and nextCheck that of the next, or zero if only output can call for one.
	checkedAt, nextCheck time.Time
}

// Watch reports verdicts as they fall due, and shows what the turn waits on, for one process. It does not wake between turns.
func (a *Agent) Watch(ctx context.Context) {
	w := watcher{Agent: a}
	defer w.clearWarnings()
	defer w.checkHooks()
	defer w.show(report.Turn{})
	for {
		w.check(time.Now())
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
		case <-timer:
			if !a.source.Backlogged() {
				a.catchUp()
			}
		}
	}
}

// check reports what is due, and sets nextCheck.
func (w *watcher) check(now time.Time) {
	w.findOwnProcess()
	awaitsDeath := w.awaitsDeath(now)
	w.mu.Lock()
	k := w.tracker
	if !w.nextCheck.IsZero() && now.Sub(w.nextCheck) > maxSleep {
		k.judge.Paused(now.Sub(w.checkedAt), now)
	}
	w.checkedAt, w.nextCheck = now, now.Add(minSleep)
	if !awaitsDeath {
		w.nextCheck = k.Advance(now, w.stallLimit())
	}
	waiting := k.Waiting()
	w.mu.Unlock()

	if latest := now.Add(maxSleep); w.nextCheck.After(latest) {
		w.nextCheck = latest
	}
	w.publish()
	w.checkHooks()
	w.show(waiting)
}

// checkHooks warns of a known program that has got a reply without running the hooks that are installed for it.
func (w *watcher) checkHooks() {
	if w.hooksChecked || !w.options.Hooks {
		return
	}
	w.mu.Lock()
	latest, startedAt := w.tracker.threads.latest, w.startedAt
	// A guest that has adopted the agent does not know when that started.
	// The hooks are not for the programs that converse, though they are for any that those start as their agent.
	w.hooksChecked = latest != nil && latest.Replied && w.invocation.Name != "" && !w.invocation.Converses && !w.adopted
	w.mu.Unlock()
	if w.hooksChecked && !hooks.RanSince(w.host.StateDir, startedAt) {
		w.host.Emit(catalog.HooksNotRun.Warn(catalog.Facts{}))
	}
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

// clearWarnings ends the warnings about what a turn waits on, which hold only while
// the process runs. It goes by the status, since the tracker's queue may hold reports that are not to be published.
func (a *Agent) clearWarnings() {
	a.publishing.Lock()
	defer a.publishing.Unlock()
	for _, warning := range a.host.Status().Warnings {
		if warning.Code == catalog.TurnCallFailed.Code || warning.Code == catalog.WaitOnTimer.Code {
			a.host.Emit(catalog.Warning{Code: warning.Code}.Clear(warning.Subject))
		}
	}
}
