package wrapper

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

const (
	// oomHold is how long a kill waits for the agent's exit to claim it. The counter
	// does not name the victim, so only nearness in time links the two.
	oomHold = 400 * time.Millisecond
	// oomHoldLimit extends that while a victim is still giving back its memory.
	oomHoldLimit = 10 * time.Second
)

// oomLedger lets each OOM kill explain one thing: the agent's death, or a tool's.
type oomLedger struct {
	group *cgroup.Group
	// blamed is signalled after each tool_oom_killed.
	blamed chan struct{}

	mu        sync.Mutex
	explained int64
}

func newOOMLedger(group *cgroup.Group) *oomLedger {
	l := &oomLedger{group: group, blamed: make(chan struct{}, 1)}
	l.claim() // kills from before this run
	return l
}

// unexplained is the number of kills that nothing has claimed.
func (l *oomLedger) unexplained() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	total, _ := l.group.OOMKills()
	return max(0, total-l.explained)
}

// claim takes the unexplained kills. It reads the counter itself, because the
// watch may fire after the victim has been reaped.
func (l *oomLedger) claim() (kills int64, counted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	total, counted := l.group.OOMKills()
	if !counted {
		return 0, false
	}
	kills, l.explained = total-l.explained, total
	return kills, true
}

// claimUpTo takes kills up to an earlier reading, leaving newer ones their own hold.
func (l *oomLedger) claimUpTo(total int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	kills := max(0, total-l.explained)
	l.explained += kills
	return kills
}

func (l *oomLedger) blameTool(kills int64, emit func(report.Report)) {
	memory, _ := l.group.Memory()
	cause := catalog.HealthToolOOM
	if memory.Limit == 0 {
		cause = catalog.HealthToolOOMByHost
	}
	emit(cause.Raise(catalog.Facts{Evidence: report.Evidence{OOMKills: &kills, LimitBytes: memory.Limit, PeakBytes: memory.Peak}}))
	select {
	case l.blamed <- struct{}{}:
	default:
	}
}

// watchOOMKills reports the kills that the agent survives.
func (s *Supervisor) watchOOMKills(ctx context.Context) {
	var quiet sync.WaitGroup
	defer quiet.Wait()
	quiet.Go(func() { s.clearToolOOMWhenQuiet(ctx) })
	s.Cgroup.WatchOOM(ctx, func() {
		for s.kills.unexplained() > 0 {
			total, _ := s.Cgroup.OOMKills()
			if !s.holdForAgent(ctx) {
				return
			}
			if kills := s.kills.claimUpTo(total); kills > 0 {
				s.kills.blameTool(kills, s.Emit)
			}
		}
	})
}

// holdForAgent waits until the agent has either claimed a kill or plainly survived
// it. It reports whether ctx lasted.
func (s *Supervisor) holdForAgent(ctx context.Context) bool {
	began, wasDying := time.Now(), false
	for sleep.For(ctx, oomHold) {
		agent := s.agent.Load()
		dying := agent != nil && (!agent.Alive() || slices.ContainsFunc(s.family(agent), func(p proc.Stat) bool { return p.Dying }))
		// One more hold after a death lets a shell pass it on as exit 137.
		if !dying && !wasDying || time.Since(began) > oomHoldLimit {
			return true
		}
		wasDying = dying
	}
	return false
}

func (s *Supervisor) clearToolOOMWhenQuiet(ctx context.Context) {
	var quiet <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.kills.blamed:
			quiet = time.After(s.OOMQuiet)
		case <-quiet:
			s.Emit(catalog.Recovered(report.ToolOOMKilled, ""))
		}
	}
}
