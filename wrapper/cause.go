package wrapper

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// stopSignalHold is how long an exit that looks like a stop waits for the guest's own
// SIGTERM before it is a failure. Daytona signals every process, and may reach the guest last.
const stopSignalHold = 300 * time.Millisecond

// crashSignals are the signals that a program's own fault raises.
var crashSignals = []syscall.Signal{
	syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGSEGV,
	syscall.SIGSYS, syscall.SIGTRAP, syscall.SIGPIPE, syscall.SIGXCPU, syscall.SIGXFSZ,
}

// explainExit returns the cause of an exit that nobody requested, or nil if that is no failure.
func (s *Supervisor) explainExit(ctx context.Context, a *attempt) *report.Failure {
	agent := a.child
	facts := catalog.Facts{Subject: report.Agent, Evidence: agent.evidence()}
	memory, _ := s.Cgroup.Memory()
	facts.LimitBytes, facts.PeakBytes = memory.Limit, memory.Peak
	kills, counted := s.oomKills.claim()
	if counted {
		facts.OOMKills = &kills
	}
	failure := func(cause catalog.Cause) *report.Failure { return new(cause.Failure(facts)) }

	switch {
	case a.killedAfter > 0:
		facts.DurationMS = a.killedAfter.Milliseconds()
		return failure(catalog.AgentKilledForSilence)
	case a.endedUnwatched:
		return failure(catalog.AgentVanished) // nothing links it in time to an OOM kill or to a stop
	case kills > 0 && agent.adopted:
		return failure(catalog.AgentOOMInferred)
	case kills > 0 && agent.endedBy(syscall.SIGKILL) && memory.Limit > 0:
		return failure(catalog.AgentOOMKilled)
	case kills > 0 && agent.endedBy(syscall.SIGKILL):
		return failure(catalog.AgentOOMKilledByHost)
	case kills > 0:
		s.oomKills.reportToolKills(kills, s.Emit)
	}

	server := s.Agent.IsServer()
	mayBeAStop := agent.adopted || agent.endedBy(syscall.SIGTERM) || server && agent.exitCode() == 0
	if ctx.Err() != nil || mayBeAStop && !s.clock.sleepActive(ctx, stopSignalHold) {
		return nil
	}
	if agent.adopted {
		return failure(catalog.AgentVanished)
	}
	exit := Exit{Evidence: facts.Evidence, WasReady: a.wasReady(), Tail: s.streams.Tail}
	if code := agent.exitCode(); code > 128 {
		exit.Signal = syscall.Signal(code - 128)
	}
	var known *report.Failure
	explain := func(context.Context) { known = s.Agent.ExplainExit(exit) }
	if s.clock.call(ctx, "the agent to explain its exit", hookTimeout, explain) && known != nil {
		return known
	}
	switch {
	case server && !exit.WasReady && facts.Signal != "":
		return failure(catalog.StartSignalled)
	case server && !exit.WasReady:
		return failure(catalog.StartExited)
	case !server && agent.exitCode() == 0:
		return nil
	default:
		return failure(causeOfExit(agent.status, counted))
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
