package wrapper

// This file has the state machine's actions from the agent's exit, or a request for it, until the next attempt.

import (
	"context"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/finder"
	"github.com/clawguest/clawguest/wrapper/signals"
)

const (
	// hookTimeout bounds a call to the Agent that has no reason to be slow.
	hookTimeout = 5 * time.Second
	// retryStartTimeout bounds Agent.RetryStart, which may have to wait for a file lock.
	retryStartTimeout = 20 * time.Second
	// flushTimeout bounds TurnSource.FlushTurns, which holds up the stop signal.
	flushTimeout = 500 * time.Millisecond
)

// stopMonitoring ends the probes, the following of the agent's own process and Agent.Watch, and records the uptime.
func (m *machine) stopMonitoring() {
	m.dropTask()
	m.inner = nil
	m.dropEvents(eventDeath)
	if m.current.stopFollowing != nil {
		m.current.stopFollowing()
	}
	if a := m.current; a.cancelWatch != nil {
		a.cancelWatch()
		a.cancelWatch, a.uptime = nil, time.Since(a.readyAt)
	}
}

// terminateForStop terminates the agent. One that has already ended is diagnosed, since an OOM kill may explain it.
func (m *machine) terminateForStop(e event) {
	if closed(m.current.child.done) {
		m.diagnose(e)
	} else {
		m.terminate()
	}
}

func (m *machine) terminateForRestart(event) {
	if !m.Agent.MayRestart() { // a turn has begun since the request was accepted
		m.Emit(catalog.ProcessRestartWithheld.Notice(catalog.Facts{Subject: report.Agent}))
		return
	}
	if m.current.stopSignal == syscall.SIGTERM { // The run ends with this agent, as the signal asked.
		m.honourStopSignal()
		return
	}
	m.clearStopSignal()
	m.current.restartRequested = true
	m.reportProcess(m.current.process(report.ProcessRestarting), nil)
	m.terminate()
}

// terminate sends the stop signal, and allows StopTimeout for the exit.
func (m *machine) terminate() {
	m.stopMonitoring()
	m.current.terminated = true
	m.terminating.Store(true)
	m.enter(stateTerminating)
	// Flushing reads the agent's output. If the agent is stalled on its reader, that would unblock it and hide the cause.
	if m.current.stall == nil {
		m.flushTurns(m.current.child)
	}
	m.sendStopSignal(m.current.child, stopSignal(m.ctx))
	m.current.groupTerminated = stopSignal(m.ctx) == syscall.SIGTERM
	m.setTimer(m.StopTimeout)
}

// flushTurns reports the turns that ended before a request to stop, since Agent.Watch may not have read them yet.
func (s *Supervisor) flushTurns(agent *child) {
	if source, ok := s.Agent.(TurnSource); ok {
		alive := isHealthy(s.processes, agent.ID)
		if inner := agent.follower.Latest(); inner != nil {
			alive = inner.Healthy()
		}
		s.clock.await(inBackground(func() { source.FlushTurns(alive) }), flushTimeout)
	}
}

// killForSilence kills an agent that has not answered for too long, unless it has just ended by itself.
func (m *machine) killForSilence(e event) {
	if _, alive := m.processes.stat(m.current.child.ID); alive {
		m.current.killedAfter = e.silence
		m.kill(e)
	}
}

// killForStop kills an agent that has outlasted StopTimeout.
func (m *machine) killForStop(e event) {
	m.current.forced = isHealthy(m.processes, m.current.child.ID)
	m.kill(e)
}

// kill sends SIGKILL, and allows killTimeout for the exit.
func (m *machine) kill(event) {
	m.stopMonitoring()
	m.enter(stateKilling)
	m.processes.signalGroup(m.current.child.ID, syscall.SIGKILL)
	m.setTimer(killTimeout)
}

// finishTermination handles an exit that was expected. It is a failure unless a stop or a restart asked for it.
func (m *machine) finishTermination(e event) {
	switch a := m.current; {
	case a.leftover:
		a.restart = true
		m.cleanUp()
	case a.stall != nil:
		a.failure, a.exitCode = a.stall, ExitStalled
		m.endAttempt(false)
	case a.terminated:
		a.exitCode = a.child.exitCode()
		if a.forced {
			a.failure = m.forcedFailure(a.child)
		}
		m.endAttempt(false)
	default:
		m.diagnose(e)
	}
}

// reportUnkillable ends the run with a process that SIGKILL did not end. Its record
// stays, so that no second agent is started beside it.
func (m *machine) reportUnkillable(e event) {
	a := m.current
	if _, alive := m.processes.stat(a.child.ID); !alive {
		m.finishTermination(e)
		return
	}
	a.failure, a.exitCode = unkillableFailure(a.child), ExitGuest
	a.restartRequested, a.leftover = false, false
	m.endAttempt(false)
}

// diagnose finds the cause of an exit, and whether a failed start is worth repeating at once.
func (m *machine) diagnose(event) {
	m.stopMonitoring()
	m.enter(stateDiagnosing)
	m.dropExit()
	a := m.current
	m.honourStopSignal()
	// A signal to the whole process group may end the agent before the guest has handled that signal.
	if signal := m.processes.groupStopSignal(); signal != 0 && closed(a.child.done) && !signals.Inherited.Has(signal) {
		a.stopSignal = signal
		a.groupTerminated = signal == syscall.SIGTERM
		m.gotSIGTERM.CompareAndSwap(false, a.groupTerminated)
		m.requestStop(StopSignal(signal))
	}
	m.startTask(func(ctx context.Context) event {
		var e event
		e.failure, e.exitCode = m.explainExit(ctx, a)
		if e.failure == nil || a.wasReady() || a.endedUnwatched || !m.Agent.IsServer() {
			return e
		}
		var retry bool
		failure := e.failure
		returned := m.clock.call(ctx, "the agent to adjust its start", retryStartTimeout, func(ctx context.Context) {
			retry = m.Agent.RetryStart(ctx, failure)
		})
		e.retryStart = returned && retry
		return e
	})
}

func (m *machine) finishDiagnosis(e event) {
	m.current.failure, m.current.exitCode = e.failure, e.exitCode
	m.endAttempt(e.retryStart)
}

// endAttempt decides whether to restart, and reports the outcome before the cleanup, which can be slow.
func (m *machine) endAttempt(retryStart bool) {
	a := m.current
	m.agent.Store(nil)
	if a.death != nil && !a.forced && a.stall == nil && !a.restartRequested {
		a.failure = a.death // The command's exit only follows from it.
	}
	failure := a.failure
	retryable := failure != nil && failure.Retryable && m.RestartAgent
	switch {
	case m.ctx.Err() != nil:
	case (a.restartRequested || retryStart || retryable) && a.child != nil && !m.Agent.MayRestart():
		m.Emit(catalog.ProcessRestartWithheld.Warn(catalog.Facts{Subject: report.Agent}))
	case a.restartRequested:
		m.budget.refill()
		a.restart = true
	case retryStart:
		a.restart = true
	case retryable:
		a.delay, a.restart = m.budget.spend(failure, a.uptime)
		if !a.restart && m.budget.spent > 0 {
			m.reportProcess(a.process(report.ProcessRestarting), failure)
			m.Emit(budgetSpent(report.Agent, m.budget.spent))
			failure = m.budget.rootCause
		}
	}
	if a.restart {
		m.reportProcess(a.process(report.ProcessRestarting), failure)
	} else {
		m.reportProcess(a.process(report.ProcessStopped), failure)
	}
	m.cleanUp()
}

// leftoverPolicy says whether and how to end the agent's descendants. After an exit or a crash of the command's
// own they are the user's background jobs, and go on. A gateway's would hold its port and its locks.
func (m *machine) leftoverPolicy() (how sweeping, sweep bool) {
	a := m.current
	how.grace = shortGrace
	if a.groupTerminated {
		how.signalledGroup = a.child.group
	}
	signal := a.child.signal()
	// A command that exits in its own way after SIGINT may have taken that to cancel one task.
	interrupted := !a.terminated && a.stopSignal == syscall.SIGINT && signal == 0 && !m.Agent.IsServer()
	if (a.terminated || m.ctx.Err() != nil) && !interrupted {
		if !a.forced {
			how.grace, how.reportKills = max(m.StopTimeout, shortGrace), true
		}
		how.spareHandlers = !a.terminated && !m.KillAfterSignal
		return how, true
	}
	killed := signal != 0 && signal != syscall.SIGPIPE && !finder.IsCrash(signal) ||
		a.failure != nil && a.failure.Class == report.OOMKilled && a.child.endedBy(syscall.SIGKILL)
	return how, killed || a.restart || m.Agent.IsServer() || !closed(a.child.done)
}

// cleanUp deals with the agent's descendants, waits for Agent.Watch, and calls Agent.AfterEnd.
func (m *machine) cleanUp() {
	m.enter(stateCleaning)
	m.dropExit()
	a := m.current
	if a.child == nil {
		m.startTask(func(context.Context) event { return event{} })
		return
	}
	how, sweep := m.leftoverPolicy()
	m.startTask(func(ctx context.Context) event {
		if isHealthy(m.processes, a.child.ID) {
			m.stopWrapper(ctx, a.child)
		}
		if sweep {
			m.sweep(a.child, how)
		} else {
			m.clock.call(ctx, "the agent's record to be removed", hookTimeout, func(context.Context) { m.Records.remove(a.child.record) })
		}
		if a.watchDone != nil {
			m.clock.call(ctx, "the agent's watcher to return", hookTimeout, func(context.Context) { <-a.watchDone })
		}
		// What an agent prints as it obeys a SIGTERM is not reported.
		if a.failure != nil && a.failure.Class != report.Terminated || a.restartRequested {
			m.clock.call(ctx, "the agent to record its end", hookTimeout, func(context.Context) { m.Agent.AfterEnd(a.failure) })
		}
		return event{}
	})
}

// finishCleanup clears what was reported of the old process, and moves on to the next attempt, if any.
func (m *machine) finishCleanup(e event) {
	a := m.current
	m.clearUnresponsive()
	if a.child != nil {
		m.clearStopSignal()
		m.clearAdoptionWarning(a.child)
	}
	switch {
	case a.leftover:
		m.current = &attempt{}
		m.prepare(e)
	case a.restart:
		m.previous, m.current = a, &attempt{restarts: a.restarts + 1}
		m.enter(stateBackoff)
		m.setTimer(a.delay)
	default:
		m.enter(stateStopped)
	}
}

// skipBackoff starts the agent now, with a full restart budget.
func (m *machine) skipBackoff(e event) {
	m.budget.refill()
	m.prepare(e)
}
