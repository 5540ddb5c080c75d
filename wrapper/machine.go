package wrapper

import (
	"context"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
)

// machine runs the state table for the agent. One goroutine owns it and handles one
// event at a time. Whatever can block runs as a task, which answers with an event.
type machine struct {
	*Supervisor
	// ctx ends when a stop is requested.
	ctx         context.Context
	requestStop context.CancelCauseFunc
	state       state
	budget      budget
	// current is the attempt in progress, and previous the one before it, or nil.
	current, previous *attempt
	// handling is the event being handled, for the log.
	handling eventKind

	// These are the sources of events. Each is nil while it has none to give.
	stop, exit, timer       <-chan struct{}
	task, inner             <-chan event
	cancelTimer, cancelTask context.CancelFunc
	// postponed events move to queued at the next change of state, and are handled first there.
	postponed, queued []event
}

// attempt is one start or adoption of the agent, and how it ended.
type attempt struct {
	restarts int
	// child is nil if no process was created.
	child *child
	// leftover marks a process that was dead or dying before this run began. It is only cleaned up.
	leftover bool
	// endedUnwatched marks an adopted process that ended too long before Run for a stop to be the cause.
	endedUnwatched bool

	// stopFollowing stops following the agent's own process. It is nil if there was none.
	stopFollowing context.CancelFunc

	// death is why the agent died beneath the command. It is cleared when another agent takes its place.
	// down says that the agent is reported as restarting until then.
	death *report.Failure
	down  bool

	readyAt      time.Time
	unresponsive bool
	// cancelWatch ends Agent.Watch, and watchDone is closed when that has returned. Both are nil before readiness.
	cancelWatch context.CancelFunc
	watchDone   <-chan struct{}

	// terminated says that the guest sent the stop signal, and restartRequested that it did so for Restart.
	terminated, restartRequested bool
	// stopSignal is the signal from outside that has asked the agent to stop, or 0.
	stopSignal syscall.Signal
	// wasCutShort is from [WorkMarker.MarkWork], and is nil until a SIGTERM has come from outside.
	wasCutShort func(ctx context.Context, exitCode int) bool
	// groupTerminated says that the agent's process group has had SIGTERM, and forced that SIGKILL had to follow.
	groupTerminated, forced bool
	// killedAfter is the silence for which the guest killed the agent, if it did.
	killedAfter time.Duration
	// stall is the failure of an agent that the guest ended because nothing moved, or nil.
	stall *report.Failure
	// uptime is how long the agent had been ready when it ended.
	uptime time.Duration
	// failure is nil for a requested end, and for a command that finished well.
	failure  *report.Failure
	exitCode int

	// restart says that another attempt follows, after delay.
	restart bool
	delay   time.Duration
}

func (a *attempt) wasReady() bool { return !a.readyAt.IsZero() }

func (a *attempt) process(state report.ProcessState) *report.Process {
	if a.child == nil {
		return &report.Process{Name: report.Agent, State: state, Restarts: a.restarts}
	}
	return a.child.process(state, a.restarts)
}

// Ending is how a run's command ended, and so how the guest should.
type Ending struct {
	// Code is the exit code, as a shell would give it.
	Code int
	// Signal is the one that ended the command, or the run before there was one. It is 0 after an exit.
	Signal syscall.Signal
}

func (a *attempt) ending() Ending {
	ending := Ending{Code: a.exitCode}
	signal := a.stopSignal
	if a.child != nil {
		signal = a.child.signal()
	}
	if a.exitCode == 128+int(signal) {
		ending.Signal = signal
	}
	return ending
}

// superviseAgent runs the state machine until the agent has ended for good. requestStop ends ctx.
func (s *Supervisor) superviseAgent(ctx context.Context, requestStop context.CancelCauseFunc) Ending {
	m := &machine{
		Supervisor: s, ctx: ctx, requestStop: requestStop, state: stateInitial, handling: "run", budget: budget{RestartPolicy: s.Restarts}, current: &attempt{},
		stop: ctx.Done(), cancelTimer: func() {}, cancelTask: func() {},
	}
	defer m.dropTask()
	m.begin()
	for m.state != stateStopped {
		e := m.next()
		m.handling = e.kind
		if handle := transitions[m.state][e.kind]; handle != nil {
			handle(m, e)
		} else {
			log.Printf("cannot handle the event %s while the agent is %s", e.kind, m.state)
		}
	}
	return m.current.ending()
}

// next waits for an event.
func (m *machine) next() (e event) {
	if len(m.queued) > 0 {
		e, m.queued = m.queued[0], m.queued[1:]
		return e
	}
	// A stall waits for a state that can act on it.
	var stalls <-chan event
	if transitions[m.state][eventStalled] != nil {
		stalls = m.stalls
	}
	select {
	case e = <-stalls:
	case <-m.stop:
		m.stop, e.kind = nil, eventStop
	case <-m.restartRequests:
		e.kind = eventRestart
	case <-m.exit:
		m.exit, e.kind = nil, eventExit
	case e = <-m.outsideSignals:
	case e = <-m.inner:
	case <-m.timer:
		m.timer, e.kind = nil, eventTimeout
	case e = <-m.task:
	}
	return e
}

// enter changes the state, and stops the old state's timer.
func (m *machine) enter(next state) {
	log.Printf("supervisor: %s -> %s (%s)", m.state, next, m.handling)
	m.state = next
	m.cancelTimer()
	m.timer = nil
	m.queued, m.postponed = append(m.postponed, m.queued...), nil
}

// postpone keeps an event for the next state. Repeats count as one.
func (m *machine) postpone(e event) {
	if !slices.ContainsFunc(m.postponed, func(earlier event) bool { return earlier.kind == e.kind }) {
		m.postponed = append(m.postponed, e)
	}
}

// cancelAndPostpone asks the state's task to finish now, and keeps the event for the next state.
func (m *machine) cancelAndPostpone(e event) {
	m.cancelTask()
	m.postpone(e)
}

// setTimer causes eventTimeout after d of active time, unless the state changes first.
func (m *machine) setTimer(d time.Duration) {
	ctx, cancel := m.clock.withTimeout(context.Background(), d)
	m.timer, m.cancelTimer = ctx.Done(), cancel
}

// startTask replaces the task with work, whose result arrives as eventDone. A stop cancels its context.
func (m *machine) startTask(work func(context.Context) event) {
	m.dropTask()
	ctx, cancel := context.WithCancel(m.ctx)
	result := make(chan event, 1)
	m.task, m.cancelTask = result, cancel
	go func() {
		e := work(ctx)
		e.kind = eventDone
		result <- e
	}()
}

// startProber replaces the task with one of a prober's loops.
func (m *machine) startProber(loop func(*prober, context.Context)) {
	m.dropTask()
	ctx, cancel := context.WithCancel(m.ctx)
	events := make(chan event)
	m.task, m.cancelTask = events, cancel
	go loop(&prober{
		ask: m.Agent.Probe, clock: m.clock, events: events,
		startTimeout: m.StartTimeout, unresponsiveAfter: m.UnresponsiveAfter, killUnresponsive: m.KillUnresponsive,
	}, ctx)
}

// dropTask cancels the task and discards its events, so that none can follow the report of an exit.
func (m *machine) dropTask() {
	m.cancelTask()
	m.task = nil
}

// dropExit discards the exit event of a process that has been dealt with.
func (m *machine) dropExit() {
	m.exit = nil
	m.dropEvents(eventExit)
}

// dropEvents discards the events of that kind that are waiting.
func (m *machine) dropEvents(kind eventKind) {
	ofKind := func(e event) bool { return e.kind == kind }
	m.queued, m.postponed = slices.DeleteFunc(m.queued, ofKind), slices.DeleteFunc(m.postponed, ofKind)
}
