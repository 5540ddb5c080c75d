package wrapper

// This file has what the supervisor does with the signals that the guest is sent.

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/signals"
)

const (
	// stopPatience is how long after a request to stop the agent is left unjudged, since it may fail its turns and its probes
	// as it finishes. interruptPatience is that time after SIGINT for any but a server, since SIGINT often cancels only a task.
	stopPatience, interruptPatience = 30 * time.Second, 5 * time.Second
	// launchPatience is how long a signal waits for a process that is being created.
	launchPatience = time.Second
)

// Signal handles a signal that the guest has got. It returns false if there is no agent to pass it to, and none is coming.
func (s *Supervisor) Signal(signal syscall.Signal) (handled bool) {
	if signal == syscall.SIGTSTP {
		// The guest must not be suspended until it has dealt with this signal, or it would pass it on after fg.
		s.suspension.mu.Lock()
		defer s.suspension.mu.Unlock()
		s.suspension.askedAt = time.Now()
		defer s.suspendWithAgent()
	}
	if signal == syscall.SIGTERM {
		s.gotSIGTERM.Store(true)
	}
	if signals.AsksToStop(signal) {
		s.relayingStop.Store(true)
		defer s.relayingStop.Store(false)
	}
	if !s.running.Load() {
		return false
	}
	if signal == syscall.SIGCONT {
		s.passTerminal()
	}
	select {
	case s.outsideSignals <- event{kind: eventSignal, signal: signal, toGroup: s.processes.reachedGroup(signal)}:
		return true
	case <-s.agentEnded:
		return false
	}
}

// EndsRun reports whether a signal ends a run that has no agent to pass it to.
func EndsRun(signal syscall.Signal) bool {
	ends := signals.AsksToStop(signal) || signal == syscall.SIGHUP || signal == syscall.SIGQUIT
	return ends && !signals.Inherited.Has(signal)
}

// stopOnSignal handles a signal while there is no process to get it.
func (m *machine) stopOnSignal(e event) {
	if EndsRun(e.signal) {
		m.requestStop(StopSignal(e.signal))
	}
}

// signalAfterLaunch keeps a signal for the process that is being created, unless that takes too long.
func (m *machine) signalAfterLaunch(e event) {
	select {
	case launched := <-m.task:
		m.queued = append(m.queued, launched, e)
	case <-time.After(launchPatience):
		m.stopOnSignal(e)
	}
}

// forwardSignal sends the agent a signal, unless the agent already received it as a member of the guest's process group.
func (m *machine) forwardSignal(e event) {
	c := m.current.child
	stat, alive := m.processes.stat(c.ID)
	switch {
	case !alive:
		m.stopOnSignal(e)
	case e.toGroup && stat.Group == unix.Getpgrp():
		m.current.groupTerminated = m.current.groupTerminated || e.signal == syscall.SIGTERM
	case m.Isolate, e.toGroup && stat.Group == c.PID:
		m.processes.signalGroup(c.ID, e.signal)
	default:
		m.processes.signal(c.ID, e.signal)
	}
}

// forwardSignalAndStop handles a signal while the guest is ending the agent. A request to stop cancels any restart.
func (m *machine) forwardSignalAndStop(e event) {
	m.forwardSignal(e)
	if signals.AsksToStop(e.signal) {
		m.stopOnSignal(e)
	}
}

// passSignal forwards a signal, and reports one that asks the agent to stop. It ends nothing itself.
func (m *machine) passSignal(e event) {
	a := m.current
	repeated := m.state == stateStopping && (m.KillAfterSignal || a.stopSignal == syscall.SIGTERM)
	ignoredInterrupt := e.signal == syscall.SIGINT && !m.KillAfterSignal && m.processes.ignores(a.child.ID, e.signal)
	if !signals.AsksToStop(e.signal) || repeated || ignoredInterrupt {
		m.forwardSignal(e)
		return
	}
	if a.stopSignal != syscall.SIGTERM {
		a.stopSignal = e.signal
	}
	m.askedToStop.Store(true)
	if e.signal == syscall.SIGTERM {
		m.markWork(a)
	}
	m.stopMonitoring()
	m.enter(stateStopping)
	m.flushTurns(a.child)
	switch {
	case m.KillAfterSignal:
		m.setTimer(m.StopTimeout)
	case a.stopSignal == syscall.SIGTERM || m.Agent.IsServer():
		m.setTimer(stopPatience)
	default:
		m.setTimer(interruptPatience)
		m.awaitNextTurn()
	}
	m.forwardSignal(e)
	m.Emit(catalog.ProcessStopping.Warn(catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{Signal: unix.SignalName(e.signal)}}))
}

// awaitNextTurn causes eventDone when a turn begins, which shows that the agent goes on.
func (m *machine) awaitNextTurn() {
	source, ok := m.Agent.(TurnSource)
	if !ok {
		return
	}
	select {
	case <-source.TurnBegan():
	default:
	}
	m.startTask(func(ctx context.Context) event {
		select {
		case <-source.TurnBegan():
		case <-ctx.Done():
		}
		return event{}
	})
}

// outlastSignal handles an agent that has not ended after a request to stop.
func (m *machine) outlastSignal(e event) {
	a := m.current
	m.dropTask()
	if m.KillAfterSignal {
		m.requestStop(StopSignal(a.stopSignal))
		a.terminated = true
		m.killForStop(e)
		return
	}
	// SIGTERM stands however long the agent takes. SIGINT may have been meant for its present task alone.
	if a.stopSignal != syscall.SIGTERM {
		m.clearStopSignal()
	}
	m.monitor()
}

// honourStopSignal makes the run end with the present process, if a signal has asked for that.
func (m *machine) honourStopSignal() {
	if signal := m.current.stopSignal; signal != 0 {
		m.requestStop(StopSignal(signal))
	}
}

func (m *machine) clearStopSignal() {
	m.current.stopSignal = 0
	if m.askedToStop.Swap(false) {
		m.Emit(catalog.ProcessStopping.Clear(report.Agent))
	}
}
