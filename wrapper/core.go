package wrapper

import (
	"cmp"
	"context"
	"log"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
)

// The core is the real agent beneath a wrapper or a launcher. This file finds it, and decides
// whether its end is the agent's death.

const (
	// After a start and at each turn, the core is looked for at intervals that double from
	// firstCoreLook to lastCoreLook. Then the looking stops, unless a turn is still without one.
	firstCoreLook, lastCoreLook = 25 * time.Millisecond, 6400 * time.Millisecond
	// launcherWindow is how soon a launcher starts its program, in the kernel's ticks of 10 ms.
	launcherWindow = 1500
	// coreSettle is how long a wrapper gets to pass on the last words of its core, or to print an ending of its own.
	coreSettle     = time.Second
	coreSettlePoll = 20 * time.Millisecond
)

// findCores returns the cores among the agent and its descendants, newest last. They are the matches
// nearest to the agent, since any beneath those are tools, each followed down through its launchers.
func (s *Supervisor) findCores(agent proc.ID, tree proc.Table) proc.Table {
	isCore := func(p proc.Stat) bool {
		if p.Forked || p.Dying {
			return false
		}
		argv := s.processes.argv(p.ID)
		return len(argv) > 0 && s.Agent.IsCore(argv)
	}
	level := tree.Filter(func(p proc.Stat) bool { return p.ID == agent })
	cores := level.Filter(isCore)
	for len(cores) == 0 && len(level) > 0 {
		level = tree.Children(level...)
		cores = level.Filter(isCore)
	}
	for i := range cores {
		// An agent gives each of its tools a process group, and a launcher does not.
		launched := func(p proc.Stat) bool {
			return p.Group == cores[i].Group && p.Started-cores[i].Started < launcherWindow && isCore(p)
		}
		for next := tree.Children(cores[i]).Filter(launched); len(next) > 0; next = tree.Children(cores[i]).Filter(launched) {
			cores[i] = next[0]
		}
	}
	slices.SortStableFunc(cores, func(a, b proc.Stat) int { return cmp.Compare(a.Started, b.Started) })
	return cores
}

// lookForCore has the agent's core looked for soon.
func (s *Supervisor) lookForCore() { sleep.Nudge(s.coreLooks) }

// CorePID is the pid of the agent's latest core, or 0 if it has had none.
func (s *Supervisor) CorePID() int {
	if agent := s.agent.Load(); agent != nil {
		if core := agent.core.Load(); core != nil {
			return core.PID
		}
	}
	return 0
}

// coreFollower follows the cores of one agent process. One goroutine owns it.
type coreFollower struct {
	*Supervisor
	root *child
	// turnBegan is nil unless the agent is a [TurnSource].
	turnBegan   <-chan struct{}
	turnBeganAt time.Time
	// current is the core being followed, or nil. unfollow frees what that takes.
	current  *child
	unfollow context.CancelFunc
	// seen holds every core of the last look, which ended at lookedAt.
	seen     proc.Table
	lookedAt time.Time
}

// followCore keeps agent.core up to date until ctx ends. It returns a channel that is closed if the end of a core is the agent's death.
func (s *Supervisor) followCore(ctx context.Context, agent *child) <-chan struct{} {
	f := &coreFollower{Supervisor: s, root: agent, unfollow: func() {}}
	if source, ok := s.Agent.(TurnSource); ok {
		f.turnBegan = source.TurnBegan()
	}
	died := make(chan struct{})
	go func() {
		if f.run(ctx) {
			close(died)
		}
	}()
	return died
}

func (f *coreFollower) run(ctx context.Context) (died bool) {
	for interval := firstCoreLook; ; {
		var due <-chan time.Time
		if interval <= lastCoreLook || len(f.seen) == 0 && f.Agent.InTurn() {
			due = time.After(min(interval, lastCoreLook))
		}
		var ended <-chan struct{}
		if f.current != nil {
			ended = f.current.done
		}
		select {
		case <-ctx.Done():
			return false
		case <-ended:
		case <-due:
			interval = 2 * min(interval, lastCoreLook)
		case <-f.coreLooks:
		case <-f.turnBegan:
			// A look reads the whole process table, so turns in quick succession share one.
			if interval, f.turnBeganAt = firstCoreLook, time.Now(); f.turnBeganAt.Sub(f.lookedAt) < 8*firstCoreLook {
				continue
			}
		}
		// A core on its way out is waited for, so that no successor hides its end.
		if f.current != nil && !isHealthy(f.processes, f.current.ID) {
			if died := f.awaitEnd(ctx) && f.endIsDeath(ctx); died || ctx.Err() != nil {
				return ctx.Err() == nil
			}
			f.current, interval = nil, firstCoreLook
		}
		f.look(ctx)
	}
}

func (f *coreFollower) awaitEnd(ctx context.Context) bool {
	select {
	case <-f.current.done:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// look follows the newest core, unless that is the agent's own process.
func (f *coreFollower) look(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	if f.seen, f.lookedAt = f.findCores(f.root.ID, f.processes.tree(f.root)), time.Now(); len(f.seen) == 0 {
		return
	}
	newest := f.seen[len(f.seen)-1]
	if newest.ID == f.root.ID || f.current != nil && (newest.ID == f.current.ID || !isHealthy(f.processes, f.current.ID)) {
		return
	}
	log.Printf("the agent's core is process %d", newest.PID)
	f.unfollow()
	// It outlasts ctx, since the core's status may explain the exit of a launcher.
	following, cancel := context.WithCancel(context.Background())
	f.current, f.unfollow = f.processes.follow(following, newest), cancel
	f.root.core.Store(f.current)
}

// endIsDeath reports whether the core, which has ended, was killed for memory or has left a turn unfinished.
func (f *coreFollower) endIsDeath(ctx context.Context) bool {
	core, wasInTurn := f.current, f.Agent.InTurn()
	if f.oomKills.Explain(core.exit()).Any() {
		return true
	}
	signalled := core.hasStatus() && core.status.Signaled()
	for waited := time.Duration(0); ; waited += coreSettlePoll {
		if f.Agent.AwaitWatch(ctx); !f.Agent.InTurn() {
			source, ok := f.Agent.(TurnSource)
			return ok && (wasInTurn || signalled) && source.TurnBrokeOffAt().After(core.endedAt.Add(-coreSettle))
		}
		if waited >= coreSettle || !f.clock.sleep(ctx, coreSettlePoll) {
			return !f.hasSuccessor()
		}
	}
}

// hasSuccessor reports whether the open turn belongs to another core: one that ran beside
// the one that ended, or one that came with a new turn.
func (f *coreFollower) hasSuccessor() bool {
	select {
	case <-f.turnBegan:
		f.turnBeganAt = time.Now()
	default:
	}
	newTurn := f.turnBeganAt.After(f.current.endedAt.Add(-coreSettle))
	return slices.ContainsFunc(f.findCores(f.root.ID, f.processes.tree(f.root)), func(p proc.Stat) bool {
		return newTurn || p.Started <= f.current.Started || f.seen.Has(p.ID)
	})
}

// endedCore returns the core if its end, and not that of the agent's own process, is the one to explain.
// That is so if the wrapper lives on, or if it failed just after a signal ended the core.
func (s *Supervisor) endedCore(agent *child) *child {
	core := agent.core.Load()
	if core == nil || isHealthy(s.processes, core.ID) || !s.clock.await(core.done, coreSettle) {
		return nil
	}
	if !closed(agent.done) {
		return core
	}
	switch {
	case agent.endedAt.Sub(core.endedAt) > 2*coreSettle:
		return nil
	case s.oomKills.Explain(core.exit()).Any():
		return core
	case core.hasStatus() && core.status.Signaled() && (agent.exitCode() != 0 || s.Agent.InTurn()) && !agent.status.Signaled():
		return core
	default:
		return nil
	}
}
