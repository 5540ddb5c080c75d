package wrapper

import (
	"context"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// oomHold is how long a kill waits for the agent's exit to claim it. The counter
	// does not name the victim, so only nearness in time links the two.
	oomHold = 400 * time.Millisecond
	// oomHoldLimit extends that while a victim is still freeing its memory.
	oomHoldLimit = 10 * time.Second
	// oomPoll is the polling interval where no watch is allowed, as for an ordinary user on cgroup v1.
	oomPoll = 500 * time.Millisecond
)

// killCount counts kills for lack of memory, by who made them.
type killCount struct{ kernel, guard int64 }

func (k killCount) total() int64 { return k.kernel + k.guard }

// since returns the kills that came after an earlier count.
func (k killCount) since(earlier killCount) killCount {
	return killCount{max(0, k.kernel-earlier.kernel), max(0, k.guard-earlier.guard)}
}

// oomCounter attributes each kill for lack of memory once: to the agent, or to a tool.
type oomCounter struct {
	group *cgroup.Group
	// risen is signalled when there may be a new kill, and toolKilled after each tool_oom_killed.
	risen, toolKilled chan struct{}
	// guarded says that the memory guard signals risen whenever the use of memory changes.
	guarded atomic.Bool

	mu        sync.Mutex
	explained killCount
	// byGuard counts the memory guard's kills, and guardUsed is the use of memory that led to the last.
	byGuard, guardUsed int64
}

func newOOMCounter(group *cgroup.Group) *oomCounter {
	c := &oomCounter{group: group, risen: make(chan struct{}, 1), toolKilled: make(chan struct{}, 1)}
	c.claim(c.count()) // kills from before this run
	return c
}

// watch signals risen whenever the kernel's counter may have, until ctx ends.
func (c *oomCounter) watch(ctx context.Context) {
	err := c.group.WatchOOM(ctx, func() { sleep.Nudge(c.risen) })
	if err == nil || ctx.Err() != nil {
		return
	}
	log.Printf("cannot get OOM events, so the counter is polled: %v", err)
	ctx, closePacer := context.WithCancel(ctx)
	defer closePacer()
	for pacer := sleep.NewPacer(ctx); pacer.For(ctx, oomPoll) && !c.guarded.Load(); {
		sleep.Nudge(c.risen)
	}
}

// guardKill runs kill and counts it in one step, so that no reader sees the count rise while the victim still looks well.
func (c *oomCounter) guardKill(used int64, kill func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kill()
	c.byGuard, c.guardUsed = c.byGuard+1, used
	sleep.Nudge(c.risen)
}

// count reads the kernel's counter afresh, because the watch may fire after the victim has been reaped.
func (c *oomCounter) count() killCount {
	kernel, _ := c.group.OOMKills()
	c.mu.Lock()
	defer c.mu.Unlock()
	return killCount{kernel, c.byGuard}
}

// unexplained returns the kills that nothing has claimed.
func (c *oomCounter) unexplained() killCount {
	count := c.count()
	c.mu.Lock()
	defer c.mu.Unlock()
	return count.since(c.explained)
}

// claim takes the unexplained kills up to a count, leaving newer ones their own hold.
func (c *oomCounter) claim(upTo killCount) killCount {
	c.mu.Lock()
	defer c.mu.Unlock()
	kills := upTo.since(c.explained)
	c.explained = killCount{c.explained.kernel + kills.kernel, c.explained.guard + kills.guard}
	return kills
}

// explains reports whether a kill that nothing has claimed fits the end of that process.
func (c *oomCounter) explains(ended *child) bool {
	mayBeAKill := !ended.hasStatus() || ended.endedBy(syscall.SIGKILL)
	return mayBeAKill && c.unexplained().total() > 0 && c.count().total() > ended.outlived.Load()
}

// addEvidence adds the state of memory, and those kills, to a failure's evidence.
func (c *oomCounter) addEvidence(evidence *report.Evidence, kills killCount) {
	memory, _ := c.group.Memory()
	evidence.LimitBytes, evidence.PeakBytes = memory.Limit, memory.Peak
	if _, counted := c.group.OOMKills(); counted {
		evidence.OOMKills = &kills.kernel
	}
	if kills.guard > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		evidence.UsedBytes = c.guardUsed
	}
}

// reportToolKills raises tool_oom_killed, if there were any kills.
func (c *oomCounter) reportToolKills(kills killCount, emit func(report.Report)) {
	if kills.total() == 0 {
		return
	}
	var facts catalog.Facts
	c.addEvidence(&facts.Evidence, kills)
	switch {
	case kills.guard > 0:
		emit(catalog.HealthToolEndedByGuard.Raise(facts))
	case facts.LimitBytes == 0:
		emit(catalog.HealthToolOOMByHost.Raise(facts))
	default:
		emit(catalog.HealthToolOOM.Raise(facts))
	}
	sleep.Nudge(c.toolKilled)
}

// watchOOMKills reports the kills that the agent survives.
func (s *Supervisor) watchOOMKills(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { s.clearToolOOMWhenQuiet(ctx) })
	helpers.Go(func() { s.oomKills.watch(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.oomKills.risen:
		}
		for s.oomKills.unexplained().total() > 0 {
			count := s.oomKills.count()
			if !s.awaitAttribution(ctx, count) {
				return
			}
			s.oomKills.reportToolKills(s.oomKills.claim(count), s.Emit)
		}
	}
}

// awaitAttribution waits until the agent's exit has claimed the kills up to that count, or the
// agent has survived them. It reports whether ctx lasted.
func (s *Supervisor) awaitAttribution(ctx context.Context, count killCount) bool {
	// Only a process that is dying now can be the victim. Others end all the time in a busy build.
	var victims proc.Table
	if agent := s.agent.Load(); agent != nil {
		victims = s.processes.tree(agent).Filter(func(p proc.Stat) bool { return p.Dying })
		if core := agent.core.Load(); core != nil {
			s.noteSurvival(core, count)
		}
	}
	wasDying := false
	for held := oomHold; s.clock.sleepActive(ctx, oomHold); held += oomHold {
		agent := s.agent.Load()
		dying := agent != nil && (!isHealthy(s.processes, agent.ID) || s.coreWasKilled(agent) || slices.ContainsFunc(victims, func(p proc.Stat) bool {
			_, alive := s.processes.stat(p.ID)
			return alive
		}))
		// One more hold after a death lets a shell pass it on as exit 137.
		if !dying && !wasDying || held > oomHoldLimit {
			return true
		}
		wasDying = dying
	}
	return false
}

// noteSurvival records that a core has outlived the kills up to that count, unless it is dying of one.
func (s *Supervisor) noteSurvival(core *child, count killCount) {
	if isHealthy(s.processes, core.ID) {
		core.outlived.Store(count.total())
	}
}

// coreWasKilled reports whether the core is going or gone, in a way that an unclaimed kill may explain.
func (s *Supervisor) coreWasKilled(agent *child) bool {
	core := agent.core.Load()
	return core != nil && !isHealthy(s.processes, core.ID) && s.oomKills.explains(core)
}

// clearToolOOMWhenQuiet clears tool_oom_killed after OOMQuiet without another kill.
func (s *Supervisor) clearToolOOMWhenQuiet(ctx context.Context) {
	var quiet <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.oomKills.toolKilled:
			quiet = time.After(s.OOMQuiet)
		case <-quiet:
			s.Emit(catalog.Recovered(report.ToolOOMKilled, ""))
		}
	}
}
