package turnwatch

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Some gateways finish their turns before they obey SIGTERM, and others do not. This file finds out which happened.

// unjudgedFor is how long after a SIGTERM the failures of turns are put down to it.
const unjudgedFor = 30 * time.Second

// MarkWork notes the turns that are under way as the gateway gets SIGTERM. The result reports,
// once the gateway has ended, whether any of them was cut short.
func (w *Watcher) MarkWork() (wasCutShort func(ctx context.Context, exitCode int) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	judge := w.tracker.judge
	// The gateway may have got the signal, and closed the connection, before the guest got it.
	lost := len(judge.Lost()) > 0
	marked := judge.Mark()
	w.marked, w.markedAt = marked, time.Now()
	return func(ctx context.Context, _ int) bool {
		w.await(ctx, func(tr *tracker) bool { return !tr.gatewayRunning || !marked.Pending() })
		w.mu.Lock()
		defer w.mu.Unlock()
		return lost || !marked.EndedWell()
	}
}

// untilMarkedEnd returns a context that ends after ctx has, once the marked turns have ended or been lost.
func (w *Watcher) untilMarkedEnd(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		defer cancel()
		w.await(longer, func(*tracker) bool { return !w.marked.Pending() })
	})
	return longer, func() {
		stop()
		cancel()
	}
}

// emit passes on a report, unless it is of a turn that fails because the gateway is stopping. The caller holds mu.
func (w *Watcher) emit(r report.Report) {
	if r.Failure == nil || len(w.marked) == 0 || time.Since(w.markedAt) > unjudgedFor {
		w.options.Emit(r)
	}
}
