// Package memguard keeps a greedy command from taking the agent with it when memory runs out.
//
// Where the kernel kills one process, the guard steers it toward the commands that are growing. Where that
// cannot work, it pauses them, lets them go on in short steps, and ends one only when memory is all but gone.
//
// In the comments, room is the memory left below the limit. A sample reads the total in use, and a snapshot
// measures every process. A suspect is a command that has started or grown since the last snapshot.
//
// docs/explanation/memory.md has the method.
package memguard

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Mode says what the guard may do. Any other value, such as "off", turns it off.
type Mode string

const (
	// Auto steers the kernel, and ends a command itself only where steering cannot work.
	Auto Mode = "auto"
	// On always ends the command itself.
	On Mode = "on"
)

// Processes says whose the sandbox's processes are.
type Processes struct {
	// Root is the process that the guest started, and Tree is that with all its descendants.
	Root proc.ID
	Tree proc.Table
	// Agent holds those that run the agent's own program. It is empty if that program is unknown.
	Agent    proc.Table
	Sidecars []proc.ID
}

// Supervised is what the guard needs to know of the run.
type Supervised interface {
	// Root is the process that the guest started, or the zero value while there is no agent.
	Root() proc.ID
	// Sort picks out the run's processes. It returns the zero value while there is no agent.
	Sort(proc.Table) Processes
	// RestartWouldFollow reports whether the agent would be started again if it were killed now.
	RestartWouldFollow() bool
}

// Options configure the guard. All are required.
type Options struct {
	Mode Mode
	// StateDir holds the count of kills and the list of paused processes.
	StateDir   string
	Cgroup     *cgroup.Group
	Supervised Supervised
	Emit       func(report.Report)
	// OnMemory is given each sample, and OnKill each victim just before its SIGKILL. Neither may block.
	OnMemory func(cgroup.Memory)
	OnKill   func(victim proc.ID, used int64)
}

const (
	// configureInterval is how often the limit and the group kill are read, since both can change.
	configureInterval = 5 * time.Second
	// reviewInterval is how often a process that was growing is measured again, to see whether it has stopped.
	reviewInterval = 500 * time.Millisecond
)

// guard is owned by the goroutine that calls Run.
type guard struct {
	Options
	meter        *cgroup.Meter
	configuredAt time.Time
	groupKill    bool
	// processors is how many the sandbox can keep busy, and hasSwap says that it had room in swap when that was read.
	processors int
	hasSwap    bool
	// scoreTooHigh says that the agent's own OOM score leaves little room for steering.
	scoreTooHigh bool

	trend   trend
	history history
	// growing holds the processes that the latest snapshot blames for the growth, the greediest first.
	growing  []process
	steering steering
	pauser   pauser
}

// Run guards the sandbox until ctx ends. It leaves no process paused, and no score raised.
func Run(ctx context.Context, options Options) {
	if options.Mode != Auto && options.Mode != On {
		return
	}
	g := newGuard(options)
	defer g.meter.Close()
	defer func() { g.steering.steer(g.history.latest, nil) }()
	for wait := time.Duration(0); sleep.For(ctx, wait); {
		// Reading the limits makes garbage, so it is put off for a while in a hurry.
		if age := time.Since(g.configuredAt); age >= 2*configureInterval || age >= configureInterval && !g.trend.hurried() {
			g.configure()
		}
		wait = configureInterval
		if g.trend.limit > 0 {
			wait = min(wait, g.check(ctx))
		}
	}
}

func newGuard(options Options) *guard {
	// The first reaction must not have to allocate.
	const expected = 128
	return &guard{
		Options: options, meter: options.Cgroup.Meter(),
		steering: steering{original: make(map[proc.ID]int, expected)},
		pauser:   pauser{stateDir: options.StateDir, paused: make([]proc.ID, 0, expected), asleep: make([]proc.ID, 0, expected)},
	}
}

func (g *guard) configure() {
	g.trend.limit, g.groupKill, g.configuredAt = g.meter.Refresh().Limit, g.Cgroup.GroupKill(), time.Now()
	g.hasSwap, g.processors = g.Cgroup.SwapRoom() > 0, runtime.NumCPU()
	if quota := g.Cgroup.CPUs(); quota > 0 {
		g.processors = min(g.processors, int(math.Ceil(quota)))
	}
}

// mayPause reports whether the guard has to act before the kernel does. The kernel kills nothing while there is room in swap.
func (g *guard) mayPause() bool {
	return (g.Mode == On || g.groupKill || g.scoreTooHigh) && (!g.hasSwap || g.Cgroup.SwapRoom() < g.trend.pauseRoom())
}

// check samples the memory in use, acts if need be, and returns the time until the next check.
func (g *guard) check(ctx context.Context) time.Duration {
	g.trend.add(time.Now(), g.meter.Used())
	// In a hurry a snapshot could stall until it is too late, so the suspects are paused or steered before it.
	switch {
	case g.trend.runningOut() && g.mayPause():
		g.restrain(ctx)
		g.trend.resume(time.Now(), g.meter.Used())
	case !g.snapshotIsDue():
	case !g.trend.hurried():
		g.takeSnapshot()
	case !g.mayPause() && !g.groupKill:
		g.forEachSuspect(g.steering.raiseSuspect)
		g.takeSnapshot()
	}
	g.OnMemory(cgroup.Memory{Limit: g.trend.limit, Used: g.trend.used})
	wait := max(g.trend.schedule()-time.Since(g.trend.at), time.Millisecond)
	if len(g.growing) > 0 {
		wait = min(wait, reviewInterval)
	}
	return wait
}

// snapshotIsDue reports whether memory has moved by a step, or has come to rest since the last snapshot.
func (g *guard) snapshotIsDue() bool {
	last := g.history.latest
	if last == nil {
		return true
	}
	moved := max(g.trend.used-last.used, last.used-g.trend.used)
	// A whole machine's memory never rests, so small moves count only once there is little of it to spare.
	unsettled := len(g.growing) > 0 || len(g.steering.original) > 0 || moved >= noise && g.trend.short()
	// The second condition bounds the share of a processor that goes to a sandbox with thousands of processes.
	return moved >= snapshotStep(g.trend.limit, g.trend.used) || unsettled && time.Since(last.at) >= max(reviewInterval, 100*last.took)
}

// takeSnapshot measures every process, finds those that are growing, and steers the kernel toward them.
func (g *guard) takeSnapshot() *snapshot {
	s := newSnapshot(g.meter, g.Supervised, g.history.latest)
	g.history.add(s, g.trend.limit)
	growing, byOthers := g.history.growing(g.trend.limit, g.Supervised.RestartWouldFollow())
	g.growing = growing
	var toward []process
	if !g.groupKill {
		g.checkScore(s)
		if g.trend.short() && !byOthers {
			toward = slices.Concat(g.growing, g.starvedSuspects(s))
		}
	}
	g.steering.steer(s, toward)
	return s
}

// starvedSuspects returns the steered commands that may be growing unseen. Among many jobs only a few have run since the last snapshot.
func (g *guard) starvedSuspects(s *snapshot) (starved []process) {
	for id := range g.steering.original {
		if p, alive := s.find(id); alive && g.trend.hurried() && g.history.mayBeStarved(p) {
			starved = append(starved, p)
		}
	}
	return starved
}

// checkScore warns, once, if a command's score cannot be raised far above the agent's.
func (g *guard) checkScore(s *snapshot) {
	if g.scoreTooHigh || s.root.PID == 0 {
		return
	}
	if score := s.root.OOMScore(); score > highestScore/2 {
		g.scoreTooHigh = true
		g.Emit(catalog.GuardLittleRoom.Warn(catalog.Facts{Evidence: report.Evidence{Count: int64(score)}}))
	}
}
