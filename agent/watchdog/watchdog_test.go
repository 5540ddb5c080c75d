package watchdog

import (
	"context"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

// stoppedRun is a run with work, which is asked to stop while its second sample is being taken.
type stoppedRun struct {
	stop          context.CancelFunc
	taken, judged int
}

func (r *stoppedRun) Tree(proc.Table) (proc.ID, proc.Table) {
	r.taken++
	if r.taken == 2 {
		r.stop()
	}
	return proc.ID{}, nil
}

func (*stoppedRun) EndStalled(report.Failure)         {}
func (*stoppedRun) HasWork() (time.Duration, bool)    { return time.Millisecond, true }
func (*stoppedRun) Programs(activity.Tree) proc.Table { return nil }

func (r *stoppedRun) Sampled(waits.Scene) []waits.Stall {
	r.judged++
	return nil
}

func TestASampleThatOutlastsTheWatchIsNotJudged(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	run := &stoppedRun{stop: stop}
	Run(ctx, Options{}, run, run)
	if run.judged != 1 {
		t.Errorf("%d of %d samples were judged, want only the first", run.judged, run.taken)
	}
}
