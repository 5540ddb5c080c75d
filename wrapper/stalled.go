package wrapper

// This file has what the supervisor offers to whoever watches the agent for stalls.

import (
	"context"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

// StallWatcher is an [Agent] that times its work by what its processes do.
type StallWatcher interface {
	// WatchStalls runs beside [Agent.Watch], until ctx ends.
	WatchStalls(ctx context.Context, supervised Supervised)
}

// Supervised is the part of a [Supervisor] that a [StallWatcher] may use.
type Supervised interface {
	Tree(proc.Table) (root proc.ID, tree proc.Table)
	EndStalled(report.Failure)
}

// watch runs the agent's watchers until ctx ends.
func (s *Supervisor) watch(ctx context.Context) {
	var stalls sync.WaitGroup
	defer stalls.Wait()
	if watcher, ok := s.Agent.(StallWatcher); ok {
		stalls.Go(func() { watcher.WatchStalls(ctx, s) })
	}
	s.Agent.Watch(ctx)
}

// Tree returns the command's process, and those processes of a table that are its descendants or orphans. It returns no processes while there is no command.
func (s *Supervisor) Tree(table proc.Table) (root proc.ID, tree proc.Table) {
	agent := s.agent.Load()
	if agent == nil {
		return proc.ID{}, nil
	}
	return agent.ID, s.processes.treeIn(table, agent)
}

// EndStalled asks the supervisor to end the command with that failure and [ExitStalled], unless it is already ending.
// It never blocks.
func (s *Supervisor) EndStalled(failure report.Failure) {
	select {
	case s.stalls <- event{kind: eventStalled, failure: &failure, child: s.agent.Load()}:
	default:
	}
}

// terminateForStall ends the agent as a stop would, unless the stall was an earlier process's or this one has just ended by itself.
func (m *machine) terminateForStall(e event) {
	if a := m.current; e.child == a.child && isHealthy(m.processes, a.child.ID) {
		a.stall = e.failure
		a.stall.Evidence.ExitCode, a.stall.Evidence.UptimeMS = new(ExitStalled), time.Since(a.child.Since).Milliseconds()
		m.terminate()
	}
}
