// Package watchdog samples an agent's processes while it has work, passes the samples to
// whatever judges that work, and on request ends what has stalled.
package watchdog

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	// A stall is named at most two intervals late: one to see the last movement, and one to see that its time is up.
	minInterval, maxInterval = 100 * time.Millisecond, 4 * time.Second
	// maxLateness is how late a sample may be before the sandbox is taken to have been paused.
	maxLateness = 5 * time.Second
)

// Options are what a run asks of its watchdog.
type Options struct {
	// KillAfter is how long a stall may last before something is ended, or 0 for ever.
	KillAfter time.Duration
	// Attended says that the agent's stdin is a terminal of the user's.
	Attended bool
	StateDir string
	Emit     func(report.Report)
}

// Judge is an agent whose work is being timed.
type Judge interface {
	// HasWork reports whether anything is expected to move, and how long it may stand still.
	HasWork() (limit time.Duration, has bool)
	// Programs picks the processes of the agent's own program, if that is a known one.
	Programs(activity.Tree) proc.Table
	// Sampled judges the work by a new sample, and returns the stalls that are failures.
	Sampled(waits.Scene) []waits.Stall
}

// Run watches one process of the agent until ctx ends. While there is no work it reads nothing.
func Run(ctx context.Context, options Options, supervised wrapper.Supervised, judge Judge) {
	var sampler activity.Sampler
	var lastEnded proc.ID
	for {
		limit, hasWork := judge.HasWork()
		var stalls []waits.Stall
		if hasWork {
			sample := sampler.Sample(readTree(supervised, judge), time.Now())
			if ctx.Err() != nil {
				return // The judge would report what the agent has printed since it was asked to stop.
			}
			stalls = judge.Sampled(waits.Scene{Sample: sample, Attended: options.Attended})
		}
		stall := options.overdue(stalls)
		switch {
		case stall == nil || ctx.Err() != nil:
		case stall.Command != nil && stall.Command.Processes[0] != lastEnded:
			lastEnded = stall.Command.Processes[0]
			options.endCommand(ctx, stall)
			hasWork = false // The agent gets its full time to go on.
		case stall.StopsAllWork:
			facts := stall.Facts(time.Now())
			facts.Subject = report.Agent
			supervised.EndStalled(catalog.StalledAgentEnded.Failure(facts))
		}

		interval, asleepAt := min(max(limit/4, minInterval), maxInterval), time.Now()
		if !sleep.For(ctx, interval) {
			return
		}
		if !hasWork || time.Since(asleepAt) > interval+maxLateness {
			sampler = activity.Sampler{}
		}
	}
}

func readTree(supervised wrapper.Supervised, judge Judge) activity.Tree {
	tree := activity.Tree{Machine: proc.Scan()}
	tree.Root, tree.Processes = supervised.Tree(tree.Machine)
	tree.Programs = judge.Programs(tree)
	return tree
}

// overdue returns a stall that has lasted for KillAfter, if possible one with a command to end, or nil.
func (o Options) overdue(stalls []waits.Stall) (found *waits.Stall) {
	for i, stall := range stalls {
		if o.KillAfter > 0 && time.Since(stall.Due) >= o.KillAfter && (found == nil || found.Command == nil) {
			found = &stalls[i]
		}
	}
	return found
}
