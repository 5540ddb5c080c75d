package wrapper

import (
	"context"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// sidecarSettle is how long a restarted sidecar must last to count as recovered.
const sidecarSettle = time.Second

// allSidecars returns the configured sidecars, and any others that a dead guest left. Those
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

// superviseSidecar runs a sidecar until it is done, its restarts are spent, or ctx ends.
func (s *Supervisor) superviseSidecar(ctx context.Context, sidecar Sidecar) {
	c := s.adopt(sidecar.Name)
	if c != nil && !isHealthy(s.processes, c.ID) {
		// It has been killed already, so it is not reported as running, and is replaced only once it has ended.
		if !s.clock.await(c.done, killTimeout) {
			s.Emit(catalog.ProcessUnkillable.Warn(unkillableFacts(c)))
			return
		}
		s.sweep(c, sweeping{grace: shortGrace})
		c = nil
	}
	if c == nil && (sidecar.Argv == nil || !s.awaitAgent(ctx)) {
		return
	}
	budget := budget{RestartPolicy: s.Restarts}
	for restarts := 0; ; restarts, c = restarts+1, nil {
		process := &report.Process{Name: sidecar.Name, Restarts: restarts}
		failure := new(catalog.SidecarNotStarted.Failure(catalog.Facts{Subject: sidecar.Name, Name: sidecar.Name}))
		began := time.Now()
		if c == nil {
			c = s.startSidecar(ctx, sidecar)
			if c == nil && ctx.Err() != nil {
				failure = nil
			}
		}
		if c != nil {
			process, failure = c.process("", restarts), s.followSidecar(ctx, c, restarts)
		}
		reportState := func(state report.ProcessState, failure *report.Failure) {
			changed := *process
			changed.State = state
			s.reportProcess(&changed, failure)
		}
		if failure == nil || sidecar.Argv == nil || closed(s.agentEnded) {
			reportState(report.ProcessStopped, failure)
			return
		}
		delay, again := budget.spend(failure, time.Since(began))
		if !again {
			s.Emit(budgetSpent(sidecar.Name, budget.spent))
			reportState(report.ProcessStopped, budget.rootCause)
			return
		}
		reportState(report.ProcessRestarting, failure)
		if !s.clock.sleep(ctx, delay) || closed(s.agentEnded) {
			reportState(report.ProcessStopped, nil)
			return
		}
	}
}

// startSidecar returns nil if the sidecar could not be started.
func (s *Supervisor) startSidecar(ctx context.Context, sidecar Sidecar) *child {
	var c *child
	var err error
	if !s.clock.call(ctx, sidecar.Name+" to start", s.launchTimeout(), func(ctx context.Context) {
		c, err = s.processes.start(ctx, launch{name: sidecar.Name, argv: sidecar.Argv, connect: s.streams.ConnectSidecar, isolate: true, mark: true})
	}) {
		return nil
	}
	if err != nil && ctx.Err() == nil {
		log.Printf("cannot start %s: %v", sidecar.Name, err)
	}
	return c
}

// awaitAgent waits until the agent is ready or has ended, and reports whether it was ever ready.
func (s *Supervisor) awaitAgent(ctx context.Context) bool {
	select {
	case <-s.everReady:
	case <-s.agentEnded:
	case <-ctx.Done():
	}
	// An agent may end the moment it is ready, and --linger still promises sidecars their time.
	return closed(s.everReady) && ctx.Err() == nil
}

// followSidecar waits for one sidecar process to end, or stops it when ctx ends. It returns its failure, if any.
func (s *Supervisor) followSidecar(ctx context.Context, c *child, restarts int) *report.Failure {
	s.warnIfAdopted(c)
	defer s.clearAdoptionWarning(c)
	defer s.sweep(c, sweeping{grace: shortGrace})
	s.reportProcess(c.process(report.ProcessRunning, restarts), nil)
	var settled <-chan struct{}
	if restarts > 0 {
		timer, cancel := s.clock.withTimeout(context.Background(), sidecarSettle)
		defer cancel()
		settled = timer.Done()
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
			s.stopOrWarn(c)
			return nil
		case <-c.done:
			failure := s.explainSidecarExit(ctx, c)
			if failure == nil {
				recovered()
			}
			return failure
		}
	}
}

// explainSidecarExit returns the cause of a sidecar's exit, or nil if that is no failure.
func (s *Supervisor) explainSidecarExit(ctx context.Context, c *child) *report.Failure {
	facts := catalog.Facts{Subject: c.Name, Name: c.Name, Evidence: c.evidence()}
	kills := s.oomKills.Match(c.exit())
	mayBeAStop := c.adopted || c.endedBy(syscall.SIGTERM) || c.exitCode() == 0
	if s.stopRequested(ctx, mayBeAStop) {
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
	case kills.Any():
		cause = catalog.SidecarOOMKilled
		s.oomKills.AddEvidence(&facts.Evidence, kills)
	case c.status.Signaled():
		cause = catalog.SidecarSignalled
	}
	return new(cause.Failure(facts))
}

// stopRequested reports whether the run has been asked to stop. With hold it first waits for a signal that is on its way.
func (s *Supervisor) stopRequested(ctx context.Context, hold bool) bool {
	if hold && !s.askedToStop.Load() {
		s.holdForStop(ctx)
	}
	return ctx.Err() != nil || s.askedToStop.Load()
}
