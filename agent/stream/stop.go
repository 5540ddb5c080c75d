package stream

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/stdio"
)

// MarkWork is part of [wrapper.WorkMarker]. A run that prints no events may be one turn as a whole, and then its exit code tells how that ended.
func (a *Agent) MarkWork() (wasCutShort func(ctx context.Context, exitCode int) bool) {
	a.catchUp()
	if a.Shape() != stdio.Events {
		isOneTurn := a.host.StallAfter > 0 || promised(a.options.Formats, a.Command).OneShot()
		return func(_ context.Context, exitCode int) bool { return isOneTurn && exitCode != 0 }
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	marked := a.tracker.judge.Mark()
	return func(context.Context, int) bool {
		a.catchUp()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.tracker.concludeEnded(time.Now())
		return !marked.EndedWell()
	}
}
