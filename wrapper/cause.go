package wrapper

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// stopSignalHold is how long an exit that looks like a stop waits for the guest's own
// SIGTERM before it is a failure. Daytona signals every process, and may reach the guest last.
const stopSignalHold = 300 * time.Millisecond

// explainExit returns the cause of an exit that the guest did not request, or nil if that is no failure, and the run's exit code.
func (s *Supervisor) explainExit(ctx context.Context, a *attempt) (*report.Failure, int) {
	ended := cmp.Or(s.endedInner(a.child), a.child)
	// A command that was asked to stop may end its agent in any way, so only the command's own exit is judged.
	if ctx.Err() != nil && closed(a.child.done) && !s.oomKills.Explain(ended.exit()).Any() {
		ended = a.child
	}
	source, hasTurns := s.Agent.(TurnSource)
	if inner := a.child.follower.Latest(); hasTurns && inner != nil && inner.EndedWellBehindFilter() {
		source.DismissTurns(time.Now())
	}
	failure := s.explainEnd(ctx, a, ended)
	switch {
	case closed(a.child.done):
		return failure, a.child.exitCode()
	case failure != nil && failure.Class == report.OOMKilled:
		return failure, 128 + int(syscall.SIGKILL)
	default:
		return failure, ended.exitCode()
	}
}

// explainEnd returns why the command or the agent beneath it ended, or nil if that is no failure.
func (s *Supervisor) explainEnd(ctx context.Context, a *attempt, ended *child) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: ended.evidence()}
	kills := s.oomKills.Explain(ended.exit())
	s.oomKills.AddEvidence(&facts.Evidence, cmp.Or(kills, s.oomKills.Flush()))

	var cause catalog.Cause
	switch {
	case a.killedAfter > 0:
		cause, facts.DurationMS = catalog.AgentKilledForSilence, a.killedAfter.Milliseconds()
	case a.endedUnwatched:
		cause = catalog.AgentVanished // nothing links it in time to an OOM kill or to a stop
	case !kills.Any():
		return s.explainOrdinaryEnd(ctx, a, ended, facts)
	case kills.Guard > 0:
		cause = catalog.AgentEndedByGuard
	case ended.adopted:
		cause = catalog.AgentOOMInferred
	case facts.LimitBytes == 0:
		cause = catalog.AgentOOMKilledByHost
	default:
		cause = catalog.AgentOOMKilled
	}
	return new(cause.Failure(facts))
}

// isStop reports whether a process ended because it was asked to stop. A crash or a SIGKILL never counts as that.
func (s *Supervisor) isStop(ctx context.Context, ended *child) bool {
	if signal := ended.signal(); signal == syscall.SIGKILL || finder.IsCrash(signal) {
		return false
	}
	// Daytona ends the readers of the agent's output as it sends SIGTERM.
	looksLikeOne := !ended.hasStatus() || ended.endedBy(syscall.SIGTERM) || ended.endedBy(syscall.SIGPIPE) ||
		s.Agent.IsServer() && ended.exitCode() == 0 || ended.status.Exited() && s.Agent.InTurn()
	return ctx.Err() != nil || looksLikeOne && !s.holdForStop(ctx)
}

// holdForStop waits for stopSignalHold, and longer while a request to stop is on its way to the state machine. It reports whether ctx lasted.
func (s *Supervisor) holdForStop(ctx context.Context) bool {
	for s.clock.sleepActive(ctx, stopSignalHold) {
		if !s.relayingStop.Load() {
			return true
		}
	}
	return false
}

// explainOrdinaryEnd explains an end that was neither an OOM kill nor the kill of an unresponsive agent.
func (s *Supervisor) explainOrdinaryEnd(ctx context.Context, a *attempt, ended *child, facts catalog.Facts) *report.Failure {
	failure := func(cause catalog.Cause) *report.Failure { return new(cause.Failure(facts)) }
	if s.isStop(ctx, ended) {
		if a.stopSignal == 0 { // After a signal, passSignal has flushed the turns already.
			s.flushTurns(a.child)
		}
		return s.explainStop(a, ended, facts)
	}
	if ended.adopted {
		return failure(catalog.AgentVanished)
	}
	server, code := s.Agent.IsServer(), ended.exitCode()
	exit := Exit{Evidence: facts.Evidence, WasReady: a.wasReady(), Inner: ended != a.child, Tail: s.streams.Tail}
	exit.CommandLives = exit.Inner && !s.RestartAgent && !closed(a.child.done)
	if code > 128 {
		exit.Signal = syscall.Signal(code - 128)
	}
	var known *report.Failure
	explain := func(context.Context) { known = s.Agent.ExplainExit(exit) }
	if s.clock.call(ctx, "the agent to explain its exit", hookTimeout, explain) && known != nil {
		return known
	}
	switch {
	case !ended.hasStatus():
		return failure(catalog.AgentVanishedBeneathWrapper)
	case server && !exit.WasReady && facts.Signal != "":
		return failure(catalog.StartSignalled)
	case server && !exit.WasReady:
		return failure(catalog.StartExited)
	case !server && ended.status.Exited() && (exit.Inner || s.Agent.InTurn()):
		return failure(catalog.AgentExitedInTurn)
	case !server && code == 0:
		return nil
	case exit.Signal == syscall.SIGPIPE && ended.status.Signaled():
		broken := failure(catalog.AgentLostReader)
		broken.Retryable = false
		return broken
	default:
		return failure(causeOfExit(ended.status, facts.OOMKills != nil))
	}
}

func causeOfExit(status syscall.WaitStatus, oomCounted bool) catalog.Cause {
	switch {
	case status.Exited() && status.ExitStatus() == 0:
		return catalog.AgentServerEnded
	case status.Exited():
		return catalog.AgentExited
	case finder.IsCrash(status.Signal()):
		return catalog.AgentCrashed
	case status.Signal() == syscall.SIGKILL && !oomCounted:
		return catalog.AgentKilledBlind
	default:
		return catalog.AgentKilled
	}
}

// explainStartError returns the failure and the exit code for a process that could not be created.
func explainStartError(err error) (*report.Failure, int) {
	cause, exitCode, retryable := catalog.StartNotExecutable, ExitNotExecutable, false
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		cause, exitCode = catalog.StartNotFound, ExitNotFound
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		cause, exitCode, retryable = catalog.StartNoResources, ExitGuest, true
	case errors.Is(err, syscall.ETXTBSY):
		retryable = true // it is being installed
	}
	failure := cause.Failure(catalog.Facts{Subject: report.Agent})
	failure.Retryable = retryable
	return &failure, exitCode
}
