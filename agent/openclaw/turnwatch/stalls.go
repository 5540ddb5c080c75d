package turnwatch

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/agent/watchdog"
	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// WatchStalls times the turns by samples of the gateway's processes, until ctx ends. isGateway is given a command line.
func (w *Watcher) WatchStalls(ctx context.Context, options watchdog.Options, supervised wrapper.Supervised, isGateway func(argv []string) bool) {
	w.update(func(tr *tracker, _ time.Time) { tr.judge.StartSampling() })
	defer w.update(func(tr *tracker, _ time.Time) { tr.judge.StopSampling() })
	watchdog.Run(ctx, options, supervised, stallJudge{w, isGateway})
}

// stallJudge implements [watchdog.Judge].
type stallJudge struct {
	*Watcher
	isGateway func(argv []string) bool
}

func (s stallJudge) HasWork() (limit time.Duration, has bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tracker.timeouts().Stall, s.tracker.judge.HasWork()
}

func (s stallJudge) Programs(tree activity.Tree) proc.Table {
	return finder.Find(tree.Root, tree.Processes, s.isGateway, nil)
}

func (s stallJudge) Sampled(scene waits.Scene) (stalls []waits.Stall) {
	scene.Gateway = true
	s.update(func(tr *tracker, _ time.Time) { stalls = tr.judge.Sampled(scene, nil, tr.timeouts().Stall) })
	return stalls
}
