package wrapper

// The command may be only a wrapper or a launcher. This file has what the supervisor does about the agent's own process beneath it.

import (
	"context"
	"log"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// launcherExit is how long to wait for the command to exit after its agent has died. A launcher exits at once.
const launcherExit = 300 * time.Millisecond

func (s *Supervisor) newFollower(c *child) *finder.Follower {
	options := finder.Options{
		Root: c.ID, Stdout: c.stdout, Matches: s.Agent.IsProgram, Sleep: s.clock.sleepActive,
		Tree:            func() proc.Table { return s.processes.tree(c) },
		KilledForMemory: func(p *finder.Process) bool { return s.oomKills.Explain(endedChild(p).exit()).Any() },
		Unexplained:     func() { s.Emit(catalog.ProcessEndUnexplained.Notice(catalog.Facts{Subject: report.Agent})) },
		Silent: func(ctx context.Context) bool {
			ctx, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			return s.Agent.IsServer() && c.ready.Load() && s.Agent.Probe(ctx) != nil
		},
	}
	if source, ok := s.Agent.(TurnSource); ok {
		options.Turns = source
	}
	options.Wrappers, _ = s.Agent.(finder.Wrappers)
	return finder.NewFollower(options)
}

// findAgent returns the agent's own processes in the tree of the command root.
func (s *Supervisor) findAgent(root proc.ID, tree proc.Table) proc.Table {
	wrappers, _ := s.Agent.(finder.Wrappers)
	return finder.Find(root, tree, s.Agent.IsProgram, wrappers)
}

// EndedAgent returns the agent's process beneath the command while its end waits to be judged, and otherwise nil.
func (s *Supervisor) EndedAgent() *finder.Process {
	if agent := s.agent.Load(); agent != nil {
		if inner := agent.follower.Latest(); inner != nil && !inner.Judged.Load() && !inner.Healthy() {
			return inner
		}
	}
	return nil
}

// endedChild converts an agent's process that has ended to a child, so that its exit can be explained like any other.
func endedChild(p *finder.Process) *child {
	return &child{
		record: record{Name: report.Agent, ID: p.ID, Since: p.Since},
		done:   p.Done, status: p.Status, statusLost: !p.StatusKnown, endedAt: p.EndedAt,
	}
}

// AgentPID is the pid of the latest agent's process beneath the command, or 0 if there has been none.
func (s *Supervisor) AgentPID() int {
	if agent := s.agent.Load(); agent != nil {
		if inner := agent.follower.Latest(); inner != nil {
			return inner.PID
		}
	}
	return 0
}

// followInner turns what the follower finds into events, until stopMonitoring.
func (m *machine) followInner() {
	ctx, cancel := context.WithCancel(m.ctx)
	events, c := make(chan event), m.current.child
	m.inner, m.current.stopFollowing = events, cancel
	go c.follower.Run(ctx, func(found finder.Event) {
		e := event{kind: eventReplaced}
		if found.Died != nil {
			m.clock.await(c.done, launcherExit)
			e = event{kind: eventDeath, died: endedChild(found.Died), turnsBefore: found.TurnsBefore}
		}
		select {
		case events <- e:
		case <-ctx.Done():
		}
	})
}

// endedInner returns the agent's own process if its end, and not the command's, is the one to explain.
// That is so if the command lives on, or if it exited just after that process.
func (s *Supervisor) endedInner(command *child) *child {
	inner := command.follower.Latest()
	if inner == nil || inner.Healthy() || !s.clock.await(inner.Done, finder.Settle) {
		return nil
	}
	ended := endedChild(inner)
	if !closed(command.done) {
		return ended
	}
	if command.endedAt.Sub(ended.endedAt) > 2*finder.Settle {
		return nil
	}
	if s.oomKills.Explain(ended.exit()).Any() {
		return ended
	}
	untimely := inner.Died.Load() || command.exitCode() != 0 || s.Agent.InTurn()
	if ended.hasStatus() && ended.status.Signaled() && untimely && !command.status.Signaled() {
		return ended
	}
	return nil
}

// diagnoseDeath finds why the agent died beneath a command that lives on. The command is the user's, and may be
// about to retry or to save, so it is ended only if restarts were asked for.
func (m *machine) diagnoseDeath(e event) {
	a := m.current
	if m.RestartAgent || closed(a.child.done) {
		m.diagnose(e)
		return
	}
	m.stopMonitoring()
	m.enter(stateExplaining)
	inner := a.child.follower.Latest()
	m.startTask(func(ctx context.Context) event {
		if inner != nil {
			defer inner.Judged.Store(true)
		}
		result := event{failure: m.explainEnd(ctx, a, e.died)}
		if source, ok := m.Agent.(TurnSource); ok && result.failure != nil && ctx.Err() == nil {
			var interrupted bool
			returned := m.clock.call(ctx, "the agent to interrupt its turns", hookTimeout, func(context.Context) {
				interrupted = source.InterruptTurns(result.failure, e.turnsBefore)
			})
			result.interrupted = returned && interrupted
		}
		return result
	})
}

// reportDeath reports the death, unless an interrupted turn has shown it, and goes on watching the command.
func (m *machine) reportDeath(e event) {
	a := m.current
	a.death = e.failure
	if a.death != nil && !e.interrupted {
		a.down = true
		a.child.ready.Store(!m.Agent.IsServer())
		m.reportProcess(a.process(report.ProcessRestarting), a.death)
		m.clearUnresponsive()
	}
	if a.death != nil && m.Agent.IsServer() && a.watchDone != nil {
		watchDone := a.watchDone
		a.watchDone = inBackground(func() {
			<-watchDone
			m.Agent.AfterEnd(e.failure)
		})
	}
	m.monitor()
}

// reportReplacement handles a new agent beneath the command. A server counts only once it answers.
func (m *machine) reportReplacement(event) {
	if a := m.current; !m.Agent.IsServer() {
		log.Print("another agent has taken the place of the one that died")
		if a.down {
			m.reportProcess(a.process(report.ProcessRunning), nil)
		}
		a.death, a.down = nil, false
	}
}
