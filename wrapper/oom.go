package wrapper

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/report"
)

const (
	// oomHold is how long a kill waits for the agent's exit to claim it. The counter
	// does not name the victim, so only nearness in time links the two.
	oomHold = 400 * time.Millisecond
	// oomHoldLimit extends that while a victim is still freeing its memory.
	oomHoldLimit = 10 * time.Second
)

// oomCounter attributes each of the cgroup's OOM kills once: to the agent, or to a tool.
type oomCounter struct {
	group *cgroup.Group
	// toolKilled is signalled after each tool_oom_killed.
	toolKilled chan struct{}

	mu        sync.Mutex
	explained int64
}

func newOOMCounter(group *cgroup.Group) *oomCounter {
	c := &oomCounter{group: group, toolKilled: make(chan struct{}, 1)}
	c.claim() // kills from before this run
	return c
}

// unexplained is the number of kills that nothing has claimed.
func (c *oomCounter) unexplained() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	total, _ := c.group.OOMKills()
	return max(0, total-c.explained)
}

// claim takes the unexplained kills. It reads the counter itself, because the
// watch may fire after the victim has been reaped.
func (c *oomCounter) claim() (kills int64, counted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total, counted := c.group.OOMKills()
	if !counted {
		return 0, false
	}
	kills, c.explained = total-c.explained, total
	return kills, true
}

// claimUpTo takes kills up to an earlier reading, leaving newer ones their own hold.
func (c *oomCounter) claimUpTo(total int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	kills := max(0, total-c.explained)
	c.explained += kills
	return kills
}

// reportToolKills raises tool_oom_killed.
func (c *oomCounter) reportToolKills(kills int64, emit func(report.Report)) {
	memory, _ := c.group.Memory()
	cause := catalog.HealthToolOOM
	if memory.Limit == 0 {
		cause = catalog.HealthToolOOMByHost
	}
	emit(cause.Raise(catalog.Facts{Evidence: report.Evidence{OOMKills: &kills, LimitBytes: memory.Limit, PeakBytes: memory.Peak}}))
	nudge(c.toolKilled)
}

// watchOOMKills reports the kills that the agent survives.
func (s *Supervisor) watchOOMKills(ctx context.Context) {
	var quiet sync.WaitGroup
	defer quiet.Wait()
	quiet.Go(func() { s.clearToolOOMWhenQuiet(ctx) })
	s.Cgroup.WatchOOM(ctx, func() {
		for s.oomKills.unexplained() > 0 {
			total, _ := s.Cgroup.OOMKills()
			if !s.awaitAttribution(ctx) {
				return
			}
			if kills := s.oomKills.claimUpTo(total); kills > 0 {
				s.oomKills.reportToolKills(kills, s.Emit)
			}
		}
	})
}

// awaitAttribution waits until the agent's exit has claimed a kill, or the agent has
// survived it. It reports whether ctx lasted.
func (s *Supervisor) awaitAttribution(ctx context.Context) bool {
	wasDying := false
	for held := oomHold; s.clock.sleepActive(ctx, oomHold); held += oomHold {
		agent := s.agent.Load()
		dying := agent != nil && (!isHealthy(s.processes, agent.ID) || slices.ContainsFunc(s.processes.tree(agent), func(p proc.Stat) bool { return p.Dying }))
		// One more hold after a death lets a shell pass it on as exit 137.
		if !dying && !wasDying || held > oomHoldLimit {
			return true
		}
		wasDying = dying
	}
	return false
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
