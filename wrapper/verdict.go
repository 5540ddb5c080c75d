package wrapper

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"syscall"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// ownFaults are the signals that a program brings on itself.
var ownFaults = []syscall.Signal{
	syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGSEGV,
	syscall.SIGSYS, syscall.SIGTRAP, syscall.SIGPIPE, syscall.SIGXCPU, syscall.SIGXFSZ,
}

// judge names why the agent ended by itself, or returns nil if that is no failure.
func (s *Supervisor) judge(ctx context.Context, agent *child, health *readiness) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: agent.evidence()}
	memory, _ := s.Cgroup.Memory()
	facts.LimitBytes, facts.PeakBytes = memory.Limit, memory.Peak
	kills, counted := s.kills.claim()
	if counted {
		facts.OOMKills = &kills
	}
	verdict := func(cause catalog.Cause) *report.Failure { return new(cause.Failure(facts)) }

	switch {
	case health.killedAfter > 0:
		facts.DurationMS = health.killedAfter.Milliseconds()
		return verdict(catalog.AgentKilledForSilence)
	case kills > 0 && agent.adopted:
		return verdict(catalog.AgentOOMInferred)
	case kills > 0 && agent.endedBy(syscall.SIGKILL) && memory.Limit > 0:
		return verdict(catalog.AgentOOMKilled)
	case kills > 0 && agent.endedBy(syscall.SIGKILL):
		return verdict(catalog.AgentOOMKilledByHost)
	case kills > 0:
		s.kills.blameTool(kills, s.Emit)
	}

	server := s.Agent.IsServer()
	mayBeAStop := agent.adopted || agent.endedBy(syscall.SIGTERM) || server && agent.exitCode() == 0
	if ctx.Err() != nil || mayBeAStop && !sleep.For(ctx, verdictHold) {
		return nil
	}
	if agent.adopted {
		return verdict(catalog.AgentVanished)
	}
	exit := Exit{Evidence: facts.Evidence, WasReady: !health.readyAt.IsZero(), Tail: s.streams.Tail}
	if code := agent.exitCode(); code > 128 {
		exit.Signal = syscall.Signal(code - 128)
	}
	if failure := s.Agent.ExplainExit(exit); failure != nil {
		return failure
	}
	switch {
	case server && !exit.WasReady && facts.Signal != "":
		return verdict(catalog.StartSignalled)
	case server && !exit.WasReady:
		return verdict(catalog.StartExited)
	case !server && agent.exitCode() == 0:
		return nil
	default:
		return verdict(causeOfExit(agent.status, counted))
	}
}

func causeOfExit(status syscall.WaitStatus, oomCounted bool) catalog.Cause {
	switch {
	case status.Exited() && status.ExitStatus() == 0:
		return catalog.AgentServerEnded
	case status.Exited():
		return catalog.AgentExited
	case slices.Contains(ownFaults, status.Signal()):
		return catalog.AgentCrashed
	case status.Signal() == syscall.SIGKILL && !oomCounted:
		return catalog.AgentKilledBlind
	default:
		return catalog.AgentKilled
	}
}

func explainStartError(err error) ending {
	cause, end := catalog.StartNotExecutable, ending{exitCode: ExitNotExecutable, permanent: true, tidy: func() {}}
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		cause, end.exitCode = catalog.StartNotFound, ExitNotFound
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		cause, end.exitCode, end.permanent = catalog.StartNoResources, ExitGuest, false
	case errors.Is(err, syscall.ETXTBSY):
		end.permanent = false // it is being installed
	}
	end.failure = new(cause.Failure(catalog.Facts{Subject: report.Agent}))
	end.failure.Retryable = !end.permanent
	return end
}
