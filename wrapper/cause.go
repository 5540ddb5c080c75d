package wrapper

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// stopSignalHold is how long an exit that looks like a stop waits for the guest's own
// SIGTERM before it is a failure. Daytona signals every process, and may reach the guest last.
const stopSignalHold = 300 * time.Millisecond

// crashSignals are the signals that a program's own fault raises.
var crashSignals = []syscall.Signal{
	syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGSEGV,
	syscall.SIGSYS, syscall.SIGTRAP, syscall.SIGPIPE, syscall.SIGXCPU, syscall.SIGXFSZ,
}

// explainExit returns the cause of an exit that nobody requested, or nil if that is no failure, and the run's exit code.
func (s *Supervisor) explainExit(ctx context.Context, a *attempt) (*report.Failure, int) {
	ended := cmp.Or(s.endedCore(a.child), a.child)
	facts := catalog.Facts{Subject: report.Agent, Evidence: ended.evidence()}
	kills := s.oomKills.Explain(ended.exit())
	s.oomKills.AddEvidence(&facts.Evidence, cmp.Or(kills, s.oomKills.Flush()))

	const killed = 128 + int(syscall.SIGKILL)
	var cause catalog.Cause
	exitCode := ended.exitCode()
	switch {
	case a.killedAfter > 0:
		cause, facts.DurationMS = catalog.AgentKilledForSilence, a.killedAfter.Milliseconds()
	case a.endedUnwatched:
		cause = catalog.AgentVanished // nothing links it in time to an OOM kill or to a stop
	case !kills.Any():
		return s.explainOrdinaryExit(ctx, a, ended, facts), exitCode
	case kills.Guard > 0:
		cause, exitCode = catalog.AgentEndedByGuard, killed
	case ended.adopted:
		cause = catalog.AgentOOMInferred
	case facts.LimitBytes == 0:
		cause, exitCode = catalog.AgentOOMKilledByHost, killed
	default:
		cause, exitCode = catalog.AgentOOMKilled, killed
	}
	return new(cause.Failure(facts)), exitCode
}

// explainOrdinaryExit explains an end, of the agent's process or its core, that was no kill for memory or for silence.
func (s *Supervisor) explainOrdinaryExit(ctx context.Context, a *attempt, ended *child, facts catalog.Facts) *report.Failure {
	failure := func(cause catalog.Cause) *report.Failure { return new(cause.Failure(facts)) }
	server, code := s.Agent.IsServer(), ended.exitCode()
	mayBeAStop := !ended.hasStatus() || ended.endedBy(syscall.SIGTERM) || server && code == 0 || ended.status.Exited() && s.Agent.InTurn()
	if ctx.Err() != nil || mayBeAStop && !s.clock.sleepActive(ctx, stopSignalHold) {
		s.flushTurns(a.child)
		return nil
	}
	if ended.adopted {
		return failure(catalog.AgentVanished)
	}
	exit := Exit{Evidence: facts.Evidence, WasReady: a.wasReady(), Core: ended != a.child, Tail: s.streams.Tail}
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
		return failure(catalog.AgentCoreVanished)
	case server && !exit.WasReady && facts.Signal != "":
		return failure(catalog.StartSignalled)
	case server && !exit.WasReady:
		return failure(catalog.StartExited)
	case ended.status.Exited() && (exit.Core || s.Agent.InTurn()):
		return failure(catalog.AgentExitedInTurn)
	case !server && code == 0:
		return nil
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
	case slices.Contains(crashSignals, status.Signal()):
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
