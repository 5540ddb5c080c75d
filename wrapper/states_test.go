package wrapper

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// reach brings a new supervisor to each state, and holds it there.
var reach = map[state]func(*rig){
	statePreparing:    func(r *rig) { r.hold("BeforeStart"); r.run() },
	stateLaunching:    func(r *rig) { r.hold("start agent"); r.run() },
	stateCancelling:   func(r *rig) { r.hold("BeforeStart"); r.run(); r.advance(time.Minute) },
	stateStarting:     func(r *rig) { r.silence(true); r.run() },
	stateAttaching:    func(r *rig) { r.catchUp = time.Second; r.run() },
	stateRunning:      (*rig).run,
	stateUnresponsive: func(r *rig) { r.run(); r.silence(true); r.advance(40 * time.Second) },
	stateExplaining:   func(r *rig) { r.options.RestartAgent = false; r.hold("ExplainExit"); r.run(); r.send(eventDeath) },
	stateStopping:     func(r *rig) { r.ignore(syscall.SIGINT); r.run(); r.signal(syscall.SIGINT) },
	stateTerminating:  func(r *rig) { r.ignore(syscall.SIGTERM); r.run(); r.restart() },
	stateKilling: func(r *rig) {
		r.ignore(syscall.SIGTERM, syscall.SIGKILL)
		r.run()
		r.restart()
		r.advance(3 * time.Second)
	},
	stateDiagnosing: func(r *rig) { r.hold("ExplainExit"); r.run(); r.crash() },
	stateCleaning:   func(r *rig) { r.hold("AfterEnd"); r.run(); r.crash() },
	stateBackoff:    func(r *rig) { r.run(); r.crash() },
}

func (r *rig) reach(s state) {
	r.t.Helper()
	reach[s](r)
	if r.state() != s {
		r.t.Fatalf("reached %s, want %s", r.state(), s)
	}
}

// steps is a sequence of things that a test does.
type steps []func(*rig)

func wait(d time.Duration) func(*rig) { return func(r *rig) { r.advance(d) } }
func open(gate string) func(*rig)     { return func(r *rig) { r.open(gate) } }
func answer(r *rig)                   { r.silence(false) }
func terminate(r *rig)                { r.signal(syscall.SIGTERM) }
func die(r *rig)                      { r.supervisor.RestartAgent = false; r.send(eventDeath) }
func replace(r *rig)                  { r.send(eventReplaced) }
func stall(r *rig) {
	r.supervisor.EndStalled(catalog.StalledAgentEnded.Failure(catalog.Facts{Subject: report.Agent}))
	synctest.Wait()
}
func goSilent(r *rig) { r.silence(true) }

func TestEveryCellOfTheStateTable(t *testing.T) {
	const (
		start     = "preparing launching starting attaching running"
		stopped   = "terminating cleaning stopped"
		again     = "terminating cleaning backoff " + start
		signalled = "stopping diagnosing cleaning stopped"
		died      = "diagnosing cleaning backoff"
	)
	stop, restart, crash := (*rig).stop, (*rig).restart, (*rig).crash
	// path is the states that follow. A postponed event shows in it once the later steps have ended the state.
	type cell struct {
		do           steps
		path, report string
	}
	cells := map[state]map[eventKind]cell{
		statePreparing: {
			eventSignal:  {steps{terminate}, "cancelling", ""},
			eventStop:    {steps{stop}, "cancelling", ""},
			eventRestart: {steps{restart, open("BeforeStart")}, "launching starting " + again, "agent running"},
			eventDone:    {steps{open("BeforeStart")}, "launching starting attaching running", "agent running"},
			eventTimeout: {steps{wait(time.Minute)}, "cancelling", ""},
		},
		stateLaunching: {
			eventSignal:  {steps{terminate, open("start agent")}, "starting " + signalled, "warning_cleared stopping"},
			eventStop:    {steps{stop}, "cancelling", ""},
			eventRestart: {steps{restart, open("start agent")}, "starting " + again, "agent running"},
			eventDone:    {steps{open("start agent")}, "starting attaching running", "agent running"},
			eventTimeout: {steps{wait(time.Minute), open("start agent")}, "cancelling cleaning backoff", "agent restarting start_timeout"},
		},
		stateCancelling: {
			eventSignal:  {steps{terminate, open("BeforeStart")}, "cleaning stopped", "agent stopped start_timeout"},
			eventStop:    {steps{stop, open("BeforeStart")}, "cleaning stopped", "agent stopped start_timeout"},
			eventRestart: {steps{restart, open("BeforeStart")}, "cleaning backoff " + start, "agent running"},
			eventDone:    {steps{open("BeforeStart")}, "cleaning backoff", "agent restarting start_timeout"},
			eventTimeout: {steps{wait(time.Second)}, "cleaning backoff", "agent restarting start_timeout"},
		},
		stateStarting: {
			eventSignal:   {steps{terminate}, signalled, "warning_cleared stopping"},
			eventDeath:    {steps{die}, "explaining starting", "agent restarting start_failed/signal"},
			eventReplaced: {steps{replace}, "", "agent starting"},
			eventStop:     {steps{stop}, stopped, "agent stopped"},
			eventRestart:  {steps{restart}, "terminating cleaning backoff preparing launching starting", "agent starting"},
			eventExit:     {steps{crash}, died, "agent restarting start_failed/exited"},
			eventDone:     {steps{answer, wait(100 * time.Millisecond)}, "attaching running", "agent running"},
			eventSilent:   {steps{wait(20 * time.Second)}, "", "start_timeout"},
			eventOverdue:  {steps{wait(80 * time.Second)}, "killing " + died, "agent restarting killed/unresponsive"},
		},
		stateAttaching: {
			eventSignal:   {steps{terminate}, signalled, "warning_cleared stopping"},
			eventDeath:    {steps{die}, "running explaining starting attaching", "agent restarting crashed"},
			eventReplaced: {steps{replace}, "", "agent starting"},
			eventStop:     {steps{stop}, "running " + stopped, "agent stopped"},
			eventRestart:  {steps{restart}, "running terminating cleaning backoff preparing launching starting attaching", "agent starting"},
			eventExit:     {steps{crash}, "running " + died, "agent restarting exited"},
			eventDone:     {steps{wait(time.Second)}, "running", "agent running"},
		},
		stateRunning: {
			eventSignal:   {steps{terminate}, signalled, "warning_cleared stopping"},
			eventDeath:    {steps{goSilent, die, wait(time.Hour / 60)}, "explaining starting", "agent restarting crashed"},
			eventReplaced: {steps{replace}, "", "agent running"},
			eventStop:     {steps{stop}, stopped, "agent stopped"},
			eventRestart:  {steps{restart}, again, "agent running"},
			eventExit:     {steps{crash}, died, "agent restarting exited"},
			eventSilent:   {steps{goSilent, wait(40 * time.Second)}, "unresponsive", "unresponsive"},
			eventStalled:  {steps{stall}, "terminating cleaning backoff", "agent restarting exited/turn_failed"},
		},
		stateUnresponsive: {
			eventSignal:    {steps{terminate}, signalled, "warning_cleared stopping"},
			eventDeath:     {steps{die}, "explaining starting", "recovered unresponsive"},
			eventReplaced:  {steps{replace}, "", "unresponsive"},
			eventStop:      {steps{stop}, stopped, "recovered unresponsive"},
			eventRestart:   {steps{answer, restart}, again, "agent running"},
			eventExit:      {steps{crash}, died, "recovered unresponsive"},
			eventOverdue:   {steps{wait(time.Minute)}, "killing " + died, "recovered unresponsive"},
			eventRecovered: {steps{answer, wait(4 * time.Second)}, "running", "recovered unresponsive"},
			eventStalled:   {steps{stall}, "terminating cleaning backoff", "recovered unresponsive"},
		},
		stateExplaining: {
			eventSignal:  {steps{terminate}, signalled, "warning_cleared stopping"},
			eventStop:    {steps{stop, open("ExplainExit")}, "starting " + stopped, "agent stopped crashed"},
			eventRestart: {steps{restart, open("ExplainExit")}, "starting " + again, "agent running"},
			eventExit:    {steps{crash, open("ExplainExit")}, "starting diagnosing cleaning stopped", "agent stopped crashed"},
			eventDone:    {steps{open("ExplainExit")}, "starting attaching running", "agent running"},
		},
		stateStopping: {
			eventSignal:  {steps{terminate}, signalled, "warning_cleared stopping"},
			eventStop:    {steps{stop}, stopped, "warning_cleared stopping"},
			eventRestart: {steps{restart}, again, "agent running"},
			eventExit:    {steps{crash}, "diagnosing cleaning stopped", "warning_cleared stopping"},
			eventDone:    {steps{func(r *rig) { r.send(eventDone) }}, "attaching running", "agent running"},
			eventTimeout: {steps{wait(stopPatience)}, "attaching running", "agent running"},
		},
		stateTerminating: {
			eventSignal:  {steps{terminate, crash}, "cleaning stopped", "agent stopped"},
			eventStop:    {steps{stop, crash}, "cleaning stopped", "agent stopped"},
			eventRestart: {steps{restart, crash}, "cleaning backoff " + start, "agent running"},
			eventExit:    {steps{crash}, "cleaning backoff " + start, "agent running"},
			eventTimeout: {steps{wait(3 * time.Second)}, "killing cleaning backoff " + start, "agent running"},
		},
		stateKilling: {
			eventSignal:  {steps{terminate, crash}, "cleaning stopped", "agent stopped killed/stop_timeout"},
			eventStop:    {steps{stop, crash}, "cleaning stopped", "agent stopped killed/stop_timeout"},
			eventRestart: {steps{restart, crash}, "cleaning backoff " + start, "agent running"},
			eventExit:    {steps{crash}, "cleaning backoff " + start, "agent running"},
			eventTimeout: {steps{wait(10 * time.Second)}, "cleaning stopped", "agent stopped killed/unkillable"},
		},
		stateDiagnosing: {
			eventSignal:  {steps{terminate, open("ExplainExit")}, "cleaning stopped", "agent stopped exited"},
			eventStop:    {steps{stop, open("ExplainExit")}, "cleaning stopped", "agent stopped exited"},
			eventRestart: {steps{restart, open("ExplainExit")}, "cleaning backoff " + start, "agent running"},
			eventDone:    {steps{open("ExplainExit")}, "cleaning backoff", "agent restarting exited"},
		},
		stateCleaning: {
			eventSignal:  {steps{terminate, open("AfterEnd")}, "backoff stopped", "agent stopped exited"},
			eventStop:    {steps{stop, open("AfterEnd")}, "backoff stopped", "agent stopped exited"},
			eventRestart: {steps{restart, open("AfterEnd")}, "backoff " + start, "agent running"},
			eventDone:    {steps{open("AfterEnd")}, "backoff", "agent restarting exited"},
		},
		stateBackoff: {
			eventSignal:  {steps{terminate}, "stopped", "agent stopped exited"},
			eventStop:    {steps{stop}, "stopped", "agent stopped exited"},
			eventRestart: {steps{restart}, start, "agent running"},
			eventTimeout: {steps{wait(2 * time.Second)}, start, "agent running"},
		},
	}
	for from, row := range transitions {
		equal(t, fmt.Sprint("the number of cases for ", from), len(cells[from]), len(row))
		for kind := range row {
			t.Run(fmt.Sprintf("%s/%s", from, kind), func(t *testing.T) {
				want, ok := cells[from][kind]
				if !ok {
					t.Fatal("this cell has no case")
				}
				withRig(t, func(r *rig) {
					r.options.KillUnresponsive = time.Minute
					r.reach(from)
					before := len(r.states())
					for _, step := range want.do {
						step(r)
					}
					equal(r.t, "the states", strings.Trim(fmt.Sprint(r.states()[before:]), "[]"), want.path)
					summaries := append([]string{""}, r.summaries()...)
					equal(r.t, "the last report", summaries[len(summaries)-1], want.report)
				})
			})
		}
	}
}

// Whatever holds the supervisor in the state stays blocked until Run has returned.
func TestAStopIsObeyedInEveryState(t *testing.T) {
	for from := range transitions {
		t.Run(string(from), func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.reach(from)
				starts := r.starts()
				r.stop()
				r.advance(10 * time.Second)
				equal(r.t, "Run having returned", r.hasReturned(), true)
				equal(r.t, "the reported state", r.status().Processes[0].State, report.ProcessStopped)
				reports := len(r.sent())
				r.release()
				r.advance(time.Minute)
				equal(r.t, "the starts", r.starts(), starts)
				equal(r.t, "the reports after Run", len(r.sent()), reports)
				for _, c := range r.named(report.Agent) {
					equal(r.t, "the agent having ended", closed(c.done), from != stateKilling)
				}
			})
		})
	}
}
