package wrapper

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// sidecarSettle is how long a restarted sidecar must last to count as recovered.
const sidecarSettle = time.Second

// allSidecars adds those that a dead guest left and this run does not name. They
// have no command, so they are only watched, and stopped with the rest.
func (s *Supervisor) allSidecars() []Sidecar {
	all := slices.Clone(s.Sidecars)
	for _, left := range s.Records.all() {
		if left.Name != report.Agent && !slices.ContainsFunc(all, func(sidecar Sidecar) bool { return sidecar.Name == left.Name }) {
			all = append(all, Sidecar{Name: left.Name})
		}
	}
	return all
}

// keepSidecar runs a sidecar until it is done, its restarts are spent, or ctx ends.
func (s *Supervisor) keepSidecar(ctx context.Context, sidecar Sidecar) {
	c := s.adopt(sidecar.Name)
	if c == nil && (sidecar.Argv == nil || !s.awaitAgent(ctx)) {
		return
	}
	budget := budget{RestartPolicy: s.Restarts}
	for restarts := 0; ; restarts, c = restarts+1, nil {
		process := &report.Process{Name: sidecar.Name, Restarts: restarts}
		failure := new(catalog.SidecarNotStarted.Failure(catalog.Facts{Subject: sidecar.Name, Name: sidecar.Name}))
		began := time.Now()
		if c == nil {
			c, _ = s.start(sidecar.Name, sidecar.Argv, s.streams.ConnectSidecar)
		}
		if c != nil {
			process, failure = c.process("", restarts), s.attendSidecar(ctx, c, restarts)
		}
		announce := func(state report.ProcessState, failure *report.Failure) {
			changed := *process
			changed.State = state
			s.announce(&changed, failure)
		}
		if failure == nil || sidecar.Argv == nil || closed(s.agentEnded) {
			announce(report.ProcessStopped, failure)
			return
		}
		delay, again := budget.spend(failure, time.Since(began))
		if !again {
			s.Emit(budgetSpent(sidecar.Name, budget.spent))
			announce(report.ProcessStopped, budget.rootCause)
			return
		}
		announce(report.ProcessRestarting, failure)
		if !sleep.For(ctx, delay) || closed(s.agentEnded) {
			announce(report.ProcessStopped, nil)
			return
		}
	}
}

// awaitAgent reports whether the agent became ready.
func (s *Supervisor) awaitAgent(ctx context.Context) bool {
	select {
	case <-s.everReady:
	case <-s.agentEnded:
	case <-ctx.Done():
	}
	// An agent may end the moment it is ready, and --linger still promises sidecars their time.
	return closed(s.everReady) && ctx.Err() == nil
}

// attendSidecar stays with one life of a sidecar, and returns the failure that ended it, if any.
func (s *Supervisor) attendSidecar(ctx context.Context, c *child, restarts int) *report.Failure {
	defer s.noteAdoption(c)()
	defer s.sweep(c)
	s.announce(c.process(report.ProcessRunning, restarts), nil)
	var settled <-chan time.Time
	if restarts > 0 {
		settled = time.After(sidecarSettle)
	}
	recovered := func() {
		if settled != nil {
			settled = nil
			s.Emit(catalog.Recovered(report.SidecarStopped, c.Name))
		}
	}
	for {
		select {
		case <-settled:
			recovered()
		case <-ctx.Done():
			c.terminate(syscall.SIGTERM, s.StopTimeout)
			return nil
		case <-c.done:
			failure := s.judgeSidecar(ctx, c)
			if failure == nil {
				recovered()
			}
			return failure
		}
	}
}

func (s *Supervisor) judgeSidecar(ctx context.Context, c *child) *report.Failure {
	facts := catalog.Facts{Subject: c.Name, Name: c.Name, Evidence: c.evidence()}
	kills := s.kills.unexplained()
	mayBeAStop := c.adopted || c.endedBy(syscall.SIGTERM) || c.exitCode() == 0
	if ctx.Err() != nil || mayBeAStop && !sleep.For(ctx, verdictHold) {
		return nil
	}
	cause := catalog.SidecarExited
	switch {
	case c.adopted:
		cause = catalog.SidecarGone
	case c.exitCode() == 0:
		// ElasticClaw's preview mode ends the bridge on purpose, and that must not be undone.
		s.Emit(catalog.ProcessSidecarDone.Warn(facts))
		return nil
	case kills > 0 && c.endedBy(syscall.SIGKILL):
		cause, facts.OOMKills = catalog.SidecarOOMKilled, &kills
	case c.status.Signaled():
		cause = catalog.SidecarSignalled
	}
	return new(cause.Failure(facts))
}
