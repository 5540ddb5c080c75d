// Package wrapper owns processes: it starts, reaps, signals and restarts them, and
// says why they ended. It knows an agent only through [Agent].
//
// This package is not Go API.
package wrapper

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/stdio"
	"github.com/clawguest/clawguest/report"
)

// Exit codes that are not the agent's own, as in a shell and in env(1).
const (
	ExitGuest         = 125
	ExitNotExecutable = 126
	ExitNotFound      = 127
)

// Sidecar is a process that starts once the agent is ready.
type Sidecar struct {
	Name string
	Argv []string
}

// Options say what to supervise, and how.
type Options struct {
	Agent    Agent
	Sidecars []Sidecar
	// Watched names processes that someone else starts.
	Watched []string
	Environ []string

	// RestartAgent applies Restarts to the agent. Sidecars always get it.
	RestartAgent bool
	Restarts     RestartPolicy

	// StartTimeout and UnresponsiveAfter are how long silence goes unreported,
	// before and after readiness. KillUnresponsive, unless 0, is how much longer
	// the agent then has to live.
	StartTimeout, UnresponsiveAfter, KillUnresponsive time.Duration
	// StopTimeout is the time from SIGTERM to SIGKILL.
	StopTimeout time.Duration
	// Linger is how long sidecars outlive an agent that nobody stopped.
	Linger time.Duration
	// OOMQuiet is how long tool_oom_killed stays in force.
	OOMQuiet time.Duration

	Records *Records
	Cgroup  *cgroup.Group
	// MeasureDisk measures the disks that the agent works on.
	MeasureDisk func() []Disk
	Emit        func(report.Report)
}

// Supervisor runs one agent and its sidecars.
type Supervisor struct {
	Options
	// streams is set by Run.
	streams stdio.Streams
	running atomic.Bool
	reaper  *Reaper
	kills   *oomLedger

	// announcing keeps a measure of a living agent from following the report of its death.
	announcing sync.Mutex
	// agent is the living agent, or nil.
	agent    atomic.Pointer[child]
	restarts chan struct{}
	// everReady is closed when the agent is first ready, and agentEnded when it has ended for good.
	everReady, agentEnded chan struct{}
	markReady             func()
}

// New makes this process a subreaper and returns its supervisor.
func New(options Options) *Supervisor {
	s := &Supervisor{
		Options: options, reaper: TheReaper(), kills: newOOMLedger(options.Cgroup),
		restarts: make(chan struct{}, 1), everReady: make(chan struct{}), agentEnded: make(chan struct{}),
	}
	s.markReady = sync.OnceFunc(func() { close(s.everReady) })
	s.reaper.becomeParent(options.Cgroup)
	return s
}

// StopSignal is a cause for Run's context that picks the signal that the agent gets
// in place of SIGTERM.
type StopSignal syscall.Signal

func (s StopSignal) Error() string { return syscall.Signal(s).String() }

func stopSignal(ctx context.Context) syscall.Signal {
	if signal, ok := errors.AsType[StopSignal](context.Cause(ctx)); ok {
		return syscall.Signal(signal)
	}
	return syscall.SIGTERM
}

// Run supervises until the agent has ended for good and the sidecars after it, and
// returns the exit code. The end of ctx is a request to stop, which is no failure.
func (s *Supervisor) Run(ctx context.Context, streams stdio.Streams) int {
	s.streams = streams
	s.running.Store(true)
	var watchers, sidecars sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	watchers.Go(func() { s.watchResources(watching) })
	watchers.Go(func() { s.watchOOMKills(watching) })
	for _, name := range s.Watched {
		watchers.Go(func() { s.watchStranger(watching, name) })
	}
	// Sidecars stop beside the agent rather than after it: Daytona allows 5 s for all.
	serving, stopSidecars := context.WithCancel(ctx)
	defer stopSidecars()
	for _, sidecar := range s.allSidecars() {
		sidecars.Go(func() { s.keepSidecar(serving, sidecar) })
	}

	exitCode := s.keepAgent(ctx)
	close(s.agentEnded)
	stopWatching()
	watchers.Wait()

	defer time.AfterFunc(s.Linger, stopSidecars).Stop()
	sidecars.Wait()
	return exitCode
}

// Restart asks for the agent to be stopped and started again, and reports whether
// there still is one.
func (s *Supervisor) Restart() bool {
	if !s.running.Load() || closed(s.agentEnded) {
		return false
	}
	select {
	case s.restarts <- struct{}{}:
	default:
	}
	return true
}

// Signal passes a signal on to the agent, and reports whether Run has been called.
func (s *Supervisor) Signal(signal syscall.Signal) (supervising bool) {
	if agent := s.agent.Load(); agent != nil {
		agent.Signal(signal)
	}
	return s.running.Load()
}

// announce reports a process's new state, and in the same report the failure that led to it.
func (s *Supervisor) announce(process *report.Process, failure *report.Failure) {
	kind := report.KindProcess
	if failure != nil {
		kind = report.KindFailure
	}
	process.Name = catalog.Subject(process.Name)
	s.announcing.Lock()
	defer s.announcing.Unlock()
	s.Emit(report.Report{Kind: kind, Process: process, Failure: failure})
}

// noteAdoption warns of an adopted child until the returned function is called.
func (s *Supervisor) noteAdoption(c *child) (ended func()) {
	if !c.adopted {
		return func() {}
	}
	s.Emit(catalog.ProcessAdopted.Warn(catalog.Facts{Subject: c.Name, Name: c.Name}))
	return func() { s.Emit(catalog.ProcessAdopted.Clear(c.Name)) }
}

// verdictHold is how long an ending that looks like a stop waits for the guest's
// own SIGTERM. Daytona signals every process, and may reach the guest last.
const verdictHold = 300 * time.Millisecond

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
