package wrapper

import (
	"context"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// ending is how one life of the agent came to an end.
type ending struct {
	// child is nil if it never started.
	child *child
	// failure is nil for an end that was asked for, and for a command that finished well.
	failure  *report.Failure
	exitCode int
	// healthy is how long it had been ready.
	healthy time.Duration
	// restartAsked is an operator's restart, and permanent a fault that no restart cures.
	restartAsked, permanent bool
	// tidy ends what ran beside the agent. It comes after the verdict, which must not wait.
	tidy func()
}

// keepAgent runs the agent, again and again if need be, and returns its last exit code.
func (s *Supervisor) keepAgent(ctx context.Context) int {
	budget := budget{RestartPolicy: s.Restarts}
	var last *report.Failure
	for restarts := 0; ; restarts++ {
		end := s.live(ctx, restarts, last)
		last = end.failure
		announce := func(state report.ProcessState, failure *report.Failure) {
			process := &report.Process{Name: report.Agent, State: state, Restarts: restarts}
			if end.child != nil {
				process = end.child.process(state, restarts)
			}
			s.announce(process, failure)
		}

		delay, again := time.Duration(0), end.restartAsked && ctx.Err() == nil
		if again {
			budget.refill()
		} else if end.failure != nil && end.child != nil && end.healthy == 0 && s.Agent.IsServer() && s.Agent.RetryStart(ctx, end.failure) {
			again = true
		} else if end.failure != nil && s.RestartAgent && !end.permanent {
			if delay, again = budget.spend(end.failure, end.healthy); !again && budget.spent > 0 {
				announce(report.ProcessRestarting, end.failure)
				s.Emit(budgetSpent(report.Agent, budget.spent))
				end.failure = budget.rootCause
			}
		}
		if !again {
			announce(report.ProcessStopped, end.failure)
			end.tidy()
			return end.exitCode
		}
		announce(report.ProcessRestarting, end.failure)
		end.tidy()

		select {
		case <-time.After(delay):
		case <-s.restarts:
			budget.refill()
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			// The stop did not end this agent, so what did stays on show.
			announce(report.ProcessStopped, end.failure)
			return end.exitCode
		}
	}
}

func budgetSpent(name string, restarts int) report.Report {
	return catalog.ProcessBudgetSpent.Warn(catalog.Facts{Subject: name, Name: name, Evidence: report.Evidence{Count: int64(restarts)}})
}

// live adopts or starts the agent, and stays with it until it has ended.
func (s *Supervisor) live(ctx context.Context, restarts int, last *report.Failure) ending {
	agent := s.adopt(report.Agent)
	if agent == nil {
		if ctx.Err() != nil {
			return ending{exitCode: 128 + int(stopSignal(ctx)), tidy: func() {}}
		}
		if refusal := s.Agent.BeforeStart(ctx, last); refusal != nil && ctx.Err() == nil {
			return ending{failure: refusal, exitCode: ExitGuest, permanent: !refusal.Retryable, tidy: func() {}}
		}
		var err error
		if agent, err = s.start(report.Agent, s.Agent.Argv(), s.streams.ConnectAgent); err != nil {
			return explainStartError(err)
		}
	}
	s.agent.Store(agent)
	defer s.agent.Store(nil)
	adoptionEnded := s.noteAdoption(agent)

	var beside sync.WaitGroup
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	health := s.watchReadiness(alive, &beside, agent, restarts)

	end := ending{child: agent}
	select {
	case <-agent.done:
	case <-s.restarts:
		end.restartAsked = true
	case <-ctx.Done():
	}
	cancel()
	end.healthy = health.finish()

	if closed(agent.done) && !end.restartAsked {
		end.failure = s.judge(ctx, agent, health)
	} else {
		if end.restartAsked {
			s.announce(agent.process(report.ProcessRestarting, restarts), nil)
		}
		agent.terminate(stopSignal(ctx), s.StopTimeout)
	}
	end.exitCode = agent.exitCode()
	if end.failure != nil {
		end.permanent = !end.failure.Retryable
	}
	death := end.failure
	end.tidy = func() {
		s.sweep(agent)
		beside.Wait()
		if death != nil || end.restartAsked {
			s.Agent.AfterEnd(death)
		}
		health.retract()
		adoptionEnded()
	}
	return end
}
