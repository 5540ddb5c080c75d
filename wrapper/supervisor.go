// Package wrapper owns processes: it starts, reaps, signals and restarts them, and
// says why they ended. It knows an agent only through [Agent]. The agent is supervised by
// a state machine, whose table is in states.go.
//
// The comments use these terms. The command is the process that the guest starts. It is usually
// the agent itself, but it may be a wrapper or a launcher, and the agent's own process is then
// one of its descendants, called the inner process. A death is an end of the agent that counts
// as a failure. Active time is time in which the guest was not paused.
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

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/gauges"
	"github.com/clawguest/clawguest/wrapper/memguard"
	"github.com/clawguest/clawguest/wrapper/oom"
	"github.com/clawguest/clawguest/wrapper/reaper"
)

// Exit codes that are not the agent's own, as in a shell, env(1) and timeout(1).
const (
	ExitStalled       = 124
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
	// it may last before the agent is killed. Time in which the guest was paused does not count.
	StartTimeout, UnresponsiveAfter, KillUnresponsive time.Duration
	// StopTimeout is the time from the guest's own SIGTERM to its SIGKILL. With
	// KillAfterSignal it also follows a SIGTERM or a SIGINT from outside.
	StopTimeout     time.Duration
	KillAfterSignal bool
	// Isolate gives the agent a session of its own. Otherwise it stays in the guest's process group, with its terminal.
	Isolate bool
	// Mark sets a variable by which a later guest, or one that is PID 1, knows the agent's orphans. Isolate implies it.
	Mark bool
	// PassedDescriptors are the guest's own that the agent inherits. The guest closes each one when the agent has.
	PassedDescriptors []int
	// Linger is how long sidecars outlive an agent that nobody stopped.
	Linger time.Duration
	// OOMQuiet is how long tool_oom_killed stays active.
	OOMQuiet time.Duration

	// MemoryGuard says what the memory guard may do. It counts its kills in StateDir.
	MemoryGuard memguard.Mode
	StateDir    string

	// OnMemory, if set, is told of each reading of the sandbox's memory.
	OnMemory func(cgroup.Memory)

	Records *Records
	Cgroup  *cgroup.Group
	// MeasureDisk measures the folders that the agent must write. It may block, and is not called twice at once.
	MeasureDisk func() []gauges.Disk
	Emit        func(report.Report)
}

// Supervisor runs one agent and its sidecars.
type Supervisor struct {
	Options
	processes processes
	clock     clock
	oomKills  *oom.Ledger
	// streams is set by Run.
	streams stdio.Streams
	running atomic.Bool
	// restartsLeft says that the restart policy covers the next failure of the agent.
	restartsLeft atomic.Bool

	// recordedAgent is the agent that an earlier guest recorded, or nil. recordedAgentLived says that it was alive at New.
	recordedAgent      *child
	recordedAgentLived bool

	// reporting orders reports, so that a resource reading cannot follow the report of the agent's exit.
	reporting sync.Mutex
	// agent is the agent's process until its exit has been explained, or nil.
	agent           atomic.Pointer[child]
	restartRequests chan struct{}
	outsideSignals  chan event
	// stalls holds a request to end a stalled agent.
	stalls chan event
	// askedToStop says that a signal from outside has asked the agent to stop. terminating says that the guest has asked it to.
	askedToStop, terminating atomic.Bool
	suspension               suspension
	// relayingStop says that such a signal has come, and waits for the witness's answer or for the state machine.
	relayingStop atomic.Bool
	// gotSIGTERM says that a SIGTERM has come from outside. stoppedBy is "SIGTERM" if it came before the agent ended.
	gotSIGTERM atomic.Bool
	stoppedBy  string
	// everReady is closed when the agent is first ready, and agentEnded when it has ended for good.
	everReady, agentEnded chan struct{}
	markReady             func()
}

// New makes this process a subreaper and returns its supervisor.
func New(options Options) *Supervisor {
	parent := reaper.The()
	parent.BecomeParent(options.Cgroup)
	showStateDir(options.StateDir)
	memguard.ResumePaused(options.StateDir)
	s := newSupervisor(options, &osProcesses{reaper: parent, records: options.Records, environ: options.Environ}, clock{sleep.For})
	parent.OnStop(func(pid int, by syscall.Signal) { go s.followStop(pid, by) })
	return s
}

func newSupervisor(options Options, processes processes, clock clock) *Supervisor {
	s := &Supervisor{
		Options: options, processes: processes, clock: clock, oomKills: oom.New(options.Cgroup, options.Emit),
		restartRequests: make(chan struct{}, 1), outsideSignals: make(chan event), stalls: make(chan event, 1),
		everReady: make(chan struct{}), agentEnded: make(chan struct{}),
	}
	s.markReady = sync.OnceFunc(func() { close(s.everReady) })
	if r, ok := s.Records.get(report.Agent); ok {
		s.recordedAgent, s.recordedAgentLived = processes.adopt(r), isHealthy(processes, r.ID)
	}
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
// returns how the agent ended. The end of ctx is a request to stop, which is no failure.
func (s *Supervisor) Run(ctx context.Context, streams stdio.Streams) Ending {
	ctx, requestStop := context.WithCancelCause(ctx)
	defer requestStop(nil)
	defer s.processes.close()
	s.streams = streams
	s.running.Store(true)
	var watchers, sidecars sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	watchers.Go(func() { s.watchResources(watching) })
	for _, name := range s.Watched {
		watchers.Go(func() { s.watchExternal(watching, name) })
	}
	// After a signal from outside, ctx ends only with the agent, which may need its sidecars to finish.
	serving, stopSidecars := context.WithCancel(ctx)
	defer stopSidecars()
	for _, sidecar := range s.allSidecars() {
		sidecars.Go(func() { s.superviseSidecar(serving, sidecar) })
	}

	ending := s.superviseAgent(ctx, requestStop)
	if s.gotSIGTERM.Load() {
		s.stoppedBy = "SIGTERM"
	}
	close(s.agentEnded)
	stopWatching()
	s.clock.call(watching, "the resource and process watchers", 0, func(context.Context) { watchers.Wait() })

	sidecarsDone := inBackground(sidecars.Wait)
	s.clock.await(sidecarsDone, s.Linger)
	stopSidecars()
	<-sidecarsDone // each of a sidecar's waits is bounded once it has been told to stop
	return ending
}

// RequestRestart asks for the agent to be stopped and started again. The message is from the catalog, and explains a refusal.
func (s *Supervisor) RequestRestart() (accepted bool, message string) {
	switch {
	case !s.running.Load() || closed(s.agentEnded):
		return false, string(catalog.GuestNotRestarting)
	case s.agent.Load() != nil && !s.Agent.MayRestart():
		return false, string(catalog.ProcessRestartRefused)
	}
	sleep.Nudge(s.restartRequests)
	return true, string(catalog.GuestRestarting)
}

// AgentGoesOn reports whether the agent is still running, is not being stopped, and will not be restarted if it fails.
func (s *Supervisor) AgentGoesOn() bool {
	agent := s.agent.Load()
	if agent == nil { // It may be so new that it is not known yet.
		s.clock.await(s.everReady, launchPatience)
		agent = s.agent.Load()
	}
	return agent != nil && !s.RestartAgent && !s.terminating.Load() && isHealthy(s.processes, agent.ID)
}

// reportProcess reports a process's new state, and in the same report the failure that led to it.
func (s *Supervisor) reportProcess(process *report.Process, failure *report.Failure) {
	kind := report.KindProcess
	if failure != nil {
		kind = report.KindFailure
	}
	process.Name = catalog.Subject(process.Name)
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.Emit(report.Report{Kind: kind, Process: process, Failure: failure})
}
