package wrapper

import (
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
)

// state is what the supervisor is doing about the agent.
type state string

const (
	stateInitial      state = "initial"      // Run has just been called
	statePreparing    state = "preparing"    // waiting for Agent.BeforeStart
	stateLaunching    state = "launching"    // creating the process
	stateCancelling   state = "cancelling"   // waiting for a cancelled preparation or launch to return
	stateStarting     state = "starting"     // probing a server that is not ready yet
	stateAttaching    state = "attaching"    // the agent is ready; waiting for Agent.AwaitWatch
	stateRunning      state = "running"      // the agent is ready, and reported so
	stateUnresponsive state = "unresponsive" // a server has stopped answering its probe
	stateExplaining   state = "explaining"   // finding why the agent died beneath a command that goes on
	stateStopping     state = "stopping"     // the agent has been passed a signal from outside that asks it to stop
	stateTerminating  state = "terminating"  // waiting for the exit after the stop signal
	stateKilling      state = "killing"      // waiting for the exit after SIGKILL
	stateDiagnosing   state = "diagnosing"   // finding the cause of an exit that nobody requested
	stateCleaning     state = "cleaning"     // ending the agent's descendants and Agent.Watch
	stateBackoff      state = "backoff"      // waiting out the restart delay
	stateStopped      state = "stopped"      // the agent has ended for good
)

// eventKind is a column of the state table.
type eventKind string

const (
	eventStop      eventKind = "stop"      // Run's context ended
	eventRestart   eventKind = "restart"   // Restart was called
	eventExit      eventKind = "exit"      // the command ended
	eventSignal    eventKind = "signal"    // the guest got a signal
	eventDeath     eventKind = "death"     // the agent died beneath the command
	eventReplaced  eventKind = "replaced"  // another agent has taken its place
	eventDone      eventKind = "done"      // the state's background task finished
	eventTimeout   eventKind = "timeout"   // the state's timer expired
	eventSilent    eventKind = "silent"    // probes have failed for StartTimeout or UnresponsiveAfter
	eventOverdue   eventKind = "overdue"   // probes have failed for KillUnresponsive more
	eventRecovered eventKind = "recovered" // probes succeed again
	eventStalled   eventKind = "stalled"   // EndStalled was called
)

// event is something that happened, with the results of the task that sent it.
type event struct {
	kind eventKind
	// failure is a refusal to start, or the cause of an exit.
	failure *report.Failure
	// child and err are the result of a launch. child is also the process that has stalled.
	child *child
	err   error
	// exitCode goes with the cause of an exit.
	exitCode int
	// retryStart is the answer of Agent.RetryStart.
	retryStart bool
	// silence is how long probes have failed.
	silence time.Duration
	// signal is the one that the guest got, and toGroup says that its whole process group did.
	signal  syscall.Signal
	toGroup bool
	// died is the agent's process beneath the command. Its turns began before turnsBefore, and interrupted says that some were unfinished.
	died        *child
	turnsBefore time.Time
	interrupted bool
}

// transitions says what each event does in each state. An event that a state does not
// list has no source in that state.
var transitions = map[state]map[eventKind]func(*machine, event){
	statePreparing: {
		eventSignal:  (*machine).stopOnSignal,
		eventStop:    (*machine).cancelStart,
		eventRestart: (*machine).postpone,
		eventDone:    (*machine).launch,
		eventTimeout: (*machine).failBlockedStart,
	},
	stateLaunching: {
		eventSignal:  (*machine).signalAfterLaunch,
		eventStop:    (*machine).cancelStart,
		eventRestart: (*machine).postpone,
		eventDone:    (*machine).finishLaunch,
		eventTimeout: (*machine).failBlockedStart,
	},
	stateCancelling: {
		eventSignal:  (*machine).stopOnSignal,
		eventStop:    (*machine).postpone,
		eventRestart: (*machine).postpone,
		eventDone:    (*machine).abandonStart,
		eventTimeout: (*machine).abandonStart,
	},
	stateStarting: {
		eventSignal:   (*machine).passSignal,
		eventDeath:    (*machine).diagnoseDeath,
		eventReplaced: (*machine).reportReplacement,
		eventStop:     (*machine).terminateForStop,
		eventRestart:  (*machine).terminateForRestart,
		eventExit:     (*machine).diagnose,
		eventDone:     (*machine).attach,
		eventSilent:   (*machine).reportStartTimeout,
		eventOverdue:  (*machine).killForSilence,
	},
	stateAttaching: {
		eventSignal:   (*machine).passSignal,
		eventDeath:    (*machine).cancelAndPostpone,
		eventReplaced: (*machine).reportReplacement,
		eventStop:     (*machine).cancelAndPostpone,
		eventRestart:  (*machine).cancelAndPostpone,
		eventExit:     (*machine).cancelAndPostpone,
		eventDone:     (*machine).reportReady,
	},
	stateRunning: {
		eventSignal:   (*machine).passSignal,
		eventDeath:    (*machine).diagnoseDeath,
		eventReplaced: (*machine).reportReplacement,
		eventStop:     (*machine).terminateForStop,
		eventRestart:  (*machine).terminateForRestart,
		eventExit:     (*machine).diagnose,
		eventSilent:   (*machine).reportUnresponsive,
		eventStalled:  (*machine).terminateForStall,
	},
	stateUnresponsive: {
		eventSignal:    (*machine).passSignal,
		eventDeath:     (*machine).diagnoseDeath,
		eventReplaced:  (*machine).reportReplacement,
		eventStop:      (*machine).terminateForStop,
		eventRestart:   (*machine).terminateForRestart,
		eventExit:      (*machine).diagnose,
		eventOverdue:   (*machine).killForSilence,
		eventRecovered: (*machine).reportRecovery,
		eventStalled:   (*machine).terminateForStall,
	},
	stateExplaining: {
		eventSignal:  (*machine).passSignal,
		eventStop:    (*machine).postpone,
		eventRestart: (*machine).postpone,
		eventExit:    (*machine).postpone,
		eventDone:    (*machine).reportDeath,
	},
	stateStopping: {
		eventSignal:  (*machine).passSignal,
		eventStop:    (*machine).terminateForStop,
		eventRestart: (*machine).terminateForRestart,
		eventExit:    (*machine).diagnose,
		eventTimeout: (*machine).outlastSignal,
		eventDone:    (*machine).outlastSignal,
	},
	stateTerminating: {
		eventSignal:  (*machine).forwardSignalAndStop,
		eventStop:    (*machine).postpone,
		eventRestart: (*machine).postpone,
		eventExit:    (*machine).finishTermination,
		eventTimeout: (*machine).killForStop,
	},
	stateKilling: {
		eventSignal:  (*machine).stopOnSignal,
		eventStop:    (*machine).postpone,
		eventRestart: (*machine).postpone,
		eventExit:    (*machine).finishTermination,
		eventTimeout: (*machine).reportUnkillable,
	},
	stateDiagnosing: {
		eventSignal:  (*machine).stopOnSignal,
		eventStop:    (*machine).postpone,
		eventRestart: (*machine).postpone,
		eventDone:    (*machine).finishDiagnosis,
	},
	stateCleaning: {
		eventSignal:  (*machine).stopOnSignal,
		eventStop:    (*machine).postpone,
		eventRestart: (*machine).postpone,
		eventDone:    (*machine).finishCleanup,
	},
	stateBackoff: {
		eventSignal:  (*machine).stopOnSignal,
		eventStop:    (*machine).stopWithoutStart,
		eventRestart: (*machine).skipBackoff,
		eventTimeout: (*machine).prepare,
	},
}
