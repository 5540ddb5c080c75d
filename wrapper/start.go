package wrapper

// This file has the state machine's actions from the start of an attempt until the agent is running.

import (
	"cmp"
	"context"
	"log"
	"os/exec"
	"time"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// minLaunchTimeout is the least time that a preparation or a launch gets, however short StartTimeout is.
const minLaunchTimeout = time.Minute

func (s *Supervisor) launchTimeout() time.Duration { return max(s.StartTimeout, minLaunchTimeout) }

// begin leaves the initial state: it adopts the agent that an earlier guest recorded, or prepares a new one.
func (m *machine) begin() {
	c := m.recordedAgent
	if c == nil {
		m.prepare(event{})
		return
	}
	if isHealthy(m.processes, c.ID) {
		m.supervise(c)
		return
	}
	m.current.child, m.current.leftover = c, !m.recordedAgentLived
	m.current.endedUnwatched = closed(c.done) && time.Since(c.endedAt) > stopSignalHold
	if _, alive := m.processes.stat(c.ID); alive {
		m.exit = c.done
		m.kill(event{})
	} else {
		m.finishTermination(event{})
	}
}

// prepare calls Agent.BeforeStart.
func (m *machine) prepare(e event) {
	if m.ctx.Err() != nil {
		m.stopWithoutStart(e)
		return
	}
	var last *report.Failure
	if m.previous != nil {
		last = m.previous.failure
	}
	m.enter(statePreparing)
	m.setTimer(m.launchTimeout())
	m.startTask(func(ctx context.Context) event { return event{failure: m.Agent.BeforeStart(ctx, last)} })
}

// launch creates the agent's process, unless a stop has come or BeforeStart refused.
func (m *machine) launch(e event) {
	switch {
	case m.ctx.Err() != nil:
		m.stopWithoutStart(e)
	case e.failure != nil:
		m.current.failure, m.current.exitCode = e.failure, ExitGuest
		m.endAttempt(false)
	default:
		m.enter(stateLaunching)
		m.setTimer(m.launchTimeout())
		m.startTask(func(ctx context.Context) event {
			c, err := m.processes.start(ctx, launch{
				name: report.Agent, argv: m.Agent.Argv(), connect: m.connectAgent, isolate: m.Isolate, mark: m.Isolate || m.Mark,
			})
			return event{child: c, err: err}
		})
	}
}

// connectAgent gives the agent's process its streams and its own variables.
func (s *Supervisor) connectAgent(cmd *exec.Cmd) (release func()) {
	if source, ok := s.Agent.(EnvironSource); ok {
		cmd.Env = append(cmd.Env, source.Environ()...)
	}
	return s.streams.ConnectAgent(cmd)
}

// finishLaunch supervises the new process, or reports why there is none.
func (m *machine) finishLaunch(e event) {
	switch {
	case m.ctx.Err() != nil:
		m.abandonStart(e)
	case e.err != nil:
		log.Printf("cannot start the agent: %v", e.err)
		m.current.failure, m.current.exitCode = explainStartError(e.err)
		m.endAttempt(false)
	default:
		m.supervise(e.child)
	}
}

// cancelStart cancels a preparation or a launch, and gives it a moment to return.
func (m *machine) cancelStart(event) {
	m.enter(stateCancelling)
	m.cancelTask()
	m.setTimer(cancelGrace)
}

// failBlockedStart cancels a preparation or a launch that has taken too long, as a failed start.
func (m *machine) failBlockedStart(e event) {
	m.current.failure, m.current.exitCode = new(catalog.StartTimedOut.Failure(silenceFacts(m.launchTimeout()))), ExitGuest
	m.cancelStart(e)
}

// abandonStart ends a cancelled start, and terminates the process if it got as far as one.
func (m *machine) abandonStart(e event) {
	switch {
	case e.child != nil:
		m.track(e.child)
		m.terminate()
	case m.current.failure != nil:
		m.endAttempt(false)
	default:
		m.stopWithoutStart(e)
	}
}

// stopWithoutStart ends the run while there is no process. The stop did not end the
// previous agent, so its failure and exit code stand.
func (m *machine) stopWithoutStart(event) {
	if m.previous != nil {
		m.current = m.previous
	} else {
		m.current.stopSignal = stopSignal(m.ctx)
		m.current.exitCode = 128 + int(m.current.stopSignal)
	}
	m.reportProcess(m.current.process(report.ProcessStopped), m.current.failure)
	m.enter(stateStopped)
}

// track makes c the agent's process.
func (m *machine) track(c *child) {
	c.follower = m.newFollower(c)
	m.terminating.Store(false)
	m.current.child, m.exit = c, c.done
	m.restartsLeft.Store(m.RestartAgent && m.budget.spent < m.budget.Limit)
	m.agent.Store(c)
}

// supervise follows a new or adopted process.
func (m *machine) supervise(c *child) {
	m.track(c)
	m.warnIfAdopted(c)
	if !c.adopted {
		go m.followGroup(m.ctx)
		if m.PassedDescriptors != nil {
			go stdio.FollowDescriptors(m.ctx, c.PID, m.PassedDescriptors, m.AgentGoesOn)
		}
	}
	if m.Agent.IsServer() {
		m.reportProcess(m.current.process(report.ProcessStarting), nil)
	}
	m.monitor()
}

// monitor begins to watch the command, or takes that up again after stopMonitoring. Only a server has to become ready.
func (m *machine) monitor() {
	m.followInner()
	if m.Agent.IsServer() && !m.current.child.ready.Load() {
		m.enter(stateStarting)
		m.startProber((*prober).awaitReady)
	} else {
		m.attach(event{})
	}
}

// reportStartTimeout reports a late start, unless the start follows a death, which the status must keep showing.
func (m *machine) reportStartTimeout(e event) {
	if m.current.death == nil {
		m.Emit(catalog.StartTimedOut.Raise(silenceFacts(e.silence)))
	}
}

// attach starts Agent.Watch on an agent that is ready, and waits for it to catch up.
func (m *machine) attach(event) {
	m.enter(stateAttaching)
	a := m.current
	a.child.ready.Store(true)
	a.child.follower.Search()
	watching, cancel := context.WithCancel(m.ctx)
	a.readyAt, a.cancelWatch = cmp.Or(a.readyAt, time.Now()), cancel
	lastWatch := a.watchDone
	a.watchDone = inBackground(func() {
		if lastWatch != nil {
			<-lastWatch
		}
		m.watch(watching)
	})
	m.startTask(func(ctx context.Context) event {
		m.clock.call(ctx, "the agent's watcher to catch up", hookTimeout, m.Agent.AwaitWatch)
		return event{}
	})
}

// reportReady reports the agent as running, which lets the sidecars start.
func (m *machine) reportReady(event) {
	a := m.current
	if m.Agent.IsServer() {
		a.death, a.down = nil, false
	}
	if !a.down {
		m.reportProcess(a.process(report.ProcessRunning), nil)
	}
	m.markReady()
	m.clearUnresponsive()
	m.enter(stateRunning)
	if m.Agent.IsServer() {
		m.startProber((*prober).monitor)
	}
}

func (m *machine) reportUnresponsive(e event) {
	m.current.unresponsive = true
	m.Emit(catalog.HealthUnresponsive.Raise(silenceFacts(e.silence)))
	m.enter(stateUnresponsive)
}

func (m *machine) reportRecovery(event) {
	m.clearUnresponsive()
	m.enter(stateRunning)
}

func (m *machine) clearUnresponsive() {
	if m.current.unresponsive {
		m.current.unresponsive = false
		m.Emit(catalog.Recovered(report.Unresponsive, report.Agent))
	}
}

func silenceFacts(silence time.Duration) catalog.Facts {
	return catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{DurationMS: silence.Milliseconds()}}
}
