package wrapper

// This file connects the gauges, the memory guard and the OOM ledger to the supervisor.
// Each gets a view of the agent's processes, and none can reach the supervisor's state.

import (
	"context"
	"os"
	"slices"
	"sync"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/gauges"
	"github.com/clawguest/clawguest/wrapper/memguard"
	"github.com/clawguest/clawguest/wrapper/oom"
)

// watchResources runs all three until ctx ends.
func (s *Supervisor) watchResources(ctx context.Context) {
	onMemory := s.OnMemory
	if onMemory == nil {
		onMemory = func(cgroup.Memory) {}
	}
	needs := gauges.New(gauges.Options{
		Cgroup: s.Cgroup, Agent: s.gaugedAgent, Outsiders: processView{s}.outsiders,
		MeasureDisk: s.MeasureDisk, OnMemory: onMemory, Sleep: s.clock.sleepActive,
	})
	guard := memguard.Options{
		Mode: s.MemoryGuard, StateDir: s.StateDir, Cgroup: s.Cgroup, Supervised: processView{s}, Emit: s.Emit, OnKill: s.oomKills.RecordGuardKill,
		OnMemory: func(memory cgroup.Memory) {
			onMemory(memory)
			needs.Observe(memory)
			s.oomKills.Observe(memory)
		},
	}
	var watchers sync.WaitGroup
	watchers.Go(func() { needs.Watch(ctx) })
	watchers.Go(func() { memguard.Run(ctx, guard) })
	watchers.Go(func() { s.oomKills.Watch(ctx, processView{s}, s.OOMQuiet) })
	watchers.Wait()
}

// exit describes the end of a process to the OOM ledger.
func (c *child) exit() oom.Exit {
	if !c.hasStatus() {
		return oom.Exit{ID: c.ID}
	}
	return oom.Exit{ID: c.ID, Status: c.status, StatusKnown: true}
}

// processView implements [oom.Supervised] and [memguard.Supervised].
type processView struct{ s *Supervisor }

func (v processView) Awaited() []proc.ID {
	agent := v.s.agent.Load()
	if agent == nil {
		return nil
	}
	if inner := agent.follower.Latest(); inner != nil {
		return []proc.ID{inner.ID, agent.ID}
	}
	return []proc.ID{agent.ID}
}

func (v processView) Tree() (all, own proc.Table) {
	agent := v.s.agent.Load()
	if agent == nil {
		return nil, nil
	}
	all = v.s.processes.tree(agent)
	return all, v.s.findAgent(agent.ID, all)
}

func (v processView) Root() proc.ID {
	if agent := v.s.agent.Load(); agent != nil {
		return agent.ID
	}
	return proc.ID{}
}

func (v processView) Sort(table proc.Table) memguard.Processes {
	agent := v.s.agent.Load()
	if agent == nil {
		return memguard.Processes{}
	}
	sorted := memguard.Processes{Root: agent.ID, Tree: v.s.processes.treeIn(table, agent)}
	sorted.Agent = v.s.findAgent(agent.ID, sorted.Tree)
	if len(sorted.Agent) > 0 && !sorted.Agent.Has(agent.withInner()[0]) {
		agent.follower.Search() // It must be followed before a kill can be put down to it.
	}
	for _, r := range v.s.Records.all() {
		if r.Name != report.Agent {
			sorted.Sidecars = append(sorted.Sidecars, r.ID)
		}
	}
	return sorted
}

// outsiders returns the processes that are not the guest, the agent, a sidecar, or a descendant of the last two.
func (v processView) outsiders(table proc.Table) proc.Table {
	sorted := v.Sort(table)
	own := map[int]bool{os.Getpid(): true}
	for _, p := range slices.Concat(sorted.Tree, table.Trees(func(p proc.Stat) bool { return slices.Contains(sorted.Sidecars, p.ID) })) {
		own[p.PID] = true
	}
	return table.Filter(func(p proc.Stat) bool { return !own[p.PID] })
}

func (v processView) RestartWouldFollow() bool {
	return v.s.restartsLeft.Load() && v.s.Agent.MayRestart()
}

// gaugedAgent implements [gauges.Agent].
type gaugedAgent struct {
	s     *Supervisor
	child *child
}

func (s *Supervisor) gaugedAgent() gauges.Agent {
	if agent := s.agent.Load(); agent != nil {
		return gaugedAgent{s, agent}
	}
	return nil
}

func (a gaugedAgent) Processes() []proc.ID { return a.child.withInner() }
func (a gaugedAgent) Tree() proc.Table     { return a.s.processes.tree(a.child) }
func (a gaugedAgent) Ready() bool          { return a.child.ready.Load() }

func (a gaugedAgent) Report(r report.Report) bool {
	a.s.reporting.Lock()
	defer a.s.reporting.Unlock()
	if !isHealthy(a.s.processes, a.child.ID) {
		return false
	}
	a.s.Emit(r)
	return true
}
