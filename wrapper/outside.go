package wrapper

// This file has what the supervisor does with the signals that the guest is sent.

import (
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/signals"
)

const (
	// stopPatience is how long after a request to stop the agent is left unjudged, since it may fail its turns
	// and its probes as it finishes. One that is still there by then has most likely chosen to go on.
	stopPatience = 30 * time.Second
	// launchPatience is how long a signal waits for a process that is being created.
	launchPatience = time.Second
	// suspendPatience is how long after Ctrl-Z an agent may take to suspend itself.
	suspendPatience = 5 * time.Second
)

// Signal handles a signal that the guest has got. It returns false if no agent is or will be there to decide what it means.
func (s *Supervisor) Signal(signal syscall.Signal) (handled bool) {
	if signal == syscall.SIGTSTP {
		s.suspension.ask()
		defer s.followSuspension(0)
	}
	if !s.running.Load() {
		return false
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

// forwardSignal sends the agent a signal, unless it has had that as one of the guest's process group.
func (m *machine) forwardSignal(e event) {
	c := m.current.child
	stat, alive := m.processes.stat(c.ID)
	switch {
	case !alive:
		m.stopOnSignal(e)
	case e.toGroup && stat.Group == unix.Getpgrp():
		m.current.groupTerminated = m.current.groupTerminated || e.signal == syscall.SIGTERM
	case m.Isolate:
		m.processes.signalGroup(c.ID, e.signal)
	default:
		m.processes.signal(c.ID, e.signal)
	}
}

// forwardSignalAndStop handles a signal while the guest is ending the agent, perhaps for a restart that must not follow now.
func (m *machine) forwardSignalAndStop(e event) {
	m.forwardSignal(e)
	if signals.AsksToStop(e.signal) {
		m.stopOnSignal(e)
	}
}

// passSignal forwards a signal, and reports one that asks the agent to stop. What comes of it is the agent's and the platform's choice.
func (m *machine) passSignal(e event) {
	a := m.current
	if !signals.AsksToStop(e.signal) || m.state == stateStopping && (m.KillAfterSignal || a.stopSignal == syscall.SIGTERM) {
		m.forwardSignal(e)
		return
	}
	if a.stopSignal != syscall.SIGTERM {
		a.stopSignal = e.signal
	}
	m.askedToStop.Store(true)
	m.stopMonitoring()
	m.enter(stateStopping)
	m.flushTurns(a.child)
	m.forwardSignal(e)
	m.Emit(catalog.ProcessStopping.Warn(catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{Signal: unix.SignalName(e.signal)}}))
	if m.KillAfterSignal {
		m.setTimer(m.StopTimeout)
	} else {
		m.setTimer(stopPatience)
	}
}

// outlastSignal handles an agent that has not ended after a request to stop.
func (m *machine) outlastSignal(e event) {
	a := m.current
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
	if m.current.stopSignal != 0 {
		m.current.stopSignal = 0
		m.askedToStop.Store(false)
		m.Emit(catalog.ProcessStopping.Clear(report.Agent))
	}
}

// suspension remembers a request to suspend the job, until the agent obeys it.
type suspension struct {
	mu      sync.Mutex
	askedAt time.Time
}

func (s *suspension) ask() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.askedAt = time.Now()
}

// followSuspension suspends the guest if job control has suspended the agent, so that the shell takes the terminal
// back. by is the signal that stopped a child, or 0. An agent that anything else stops is reported, which needs a guest that runs.
func (s *Supervisor) followSuspension(by syscall.Signal) {
	s.suspension.mu.Lock()
	defer s.suspension.mu.Unlock()
	if time.Since(s.suspension.askedAt) > suspendPatience && (by != syscall.SIGTSTP || !hasTerminal()) {
		return
	}
	if agent := s.agent.Load(); agent != nil && !s.Isolate {
		if stat, _ := s.processes.stat(agent.ID); !stat.Stopped {
			return
		}
	}
	s.suspension.askedAt = time.Time{}
	signals.Suspend()
}

func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err == nil {
		terminal.Close()
	}
	return err == nil
}
