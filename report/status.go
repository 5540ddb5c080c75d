package report

import (
	"cmp"
	"slices"
)

var precedence = []Status{
	StatusOffline, StatusStopped, StatusWorkspaceIncomplete, StatusBootstrapFailed,
	StatusStarting, StatusModelTimeout, StatusDegraded,
}

// runState is what, beside the active failures, decides the status of a guest
// that is not offline.
type runState struct {
	open bool
	// agent is empty until the agent has been started.
	agent ProcessState
}

// statusOf is the status that a failure brings about in this run.
func (run runState) statusOf(f *Failure) Status {
	status := f.status()
	ofAgent := status == StatusStopped || status == StatusBootstrapFailed && f.Subject == Agent
	if run.open && ofAgent && f.Class != StartTimeout {
		// The run goes on, so this is the cause of a restart.
		return StatusStarting
	}
	return status
}

// active returns the failures that still count, highest first. The troubles of a living agent end with
// it, unless it died of something: then they may be why.
func (run runState) active(failures []Failure) []Failure {
	if run.agent == ProcessStopped && !slices.ContainsFunc(failures, endedAgent) {
		failures = slices.DeleteFunc(failures, func(f Failure) bool {
			return f.status() == StatusDegraded || f.status() == StatusModelTimeout
		})
	}
	slices.SortFunc(failures, func(a, b Failure) int {
		return cmp.Or(
			cmp.Compare(slices.Index(precedence, run.statusOf(&a)), slices.Index(precedence, run.statusOf(&b))),
			cmp.Compare(a.Class.rank(), b.Class.rank()),
			cmp.Compare(a.Class, b.Class),
			cmp.Compare(a.Subject, b.Subject),
		)
	})
	return promoteFailedTurn(failures)
}

// ReasonTurnFailed is the reason of an [Exited] agent that ended after its turn had failed.
// A status shows the turn's failure in its place.
const ReasonTurnFailed = "turn_failed"

func exitedAfterTurn(f Failure) bool {
	return f.Class == Exited && f.Reason == ReasonTurnFailed && f.Subject == Agent
}

// promoteFailedTurn puts the latest failure of a turn in place of the exit that followed it,
// with that exit's subject and evidence.
func promoteFailedTurn(failures []Failure) []Failure {
	exit, turn := slices.IndexFunc(failures, exitedAfterTurn), -1
	for i, f := range failures {
		// An agent that was ended for a stall has interrupted its turns, which is not why it ended.
		if exit >= 0 && failures[exit].Evidence.WaitingOn != "" && f.Class != TurnStalled {
			continue
		}
		if info, _ := f.Class.Info(); info.ClearedBy == ByGoodTurn && (turn < 0 || f.At.After(failures[turn].At)) {
			turn = i
		}
	}
	if exit < 0 || turn < 0 {
		return failures
	}
	cause, ending := failures[turn], failures[exit].Evidence
	cause.Subject = Agent
	cause.Evidence.ExitCode, cause.Evidence.UptimeMS, cause.Evidence.PostMortem = ending.ExitCode, ending.UptimeMS, ending.PostMortem
	failures[exit] = cause
	return slices.Delete(failures, turn, turn+1)
}

// status applies the first rule that holds. conditions come from active.
func (run runState) status(conditions []Failure) Status {
	neverCameUp := slices.ContainsFunc(conditions, func(f Failure) bool {
		return endedAgent(f) && f.status() == StatusBootstrapFailed
	})
	if run.agent == ProcessStopped && !neverCameUp {
		return StatusStopped
	}
	var highest Status
	if len(conditions) > 0 {
		highest = run.statusOf(&conditions[0])
	}
	switch {
	case highest == StatusStopped, highest == StatusWorkspaceIncomplete, highest == StatusBootstrapFailed:
		return highest
	case !run.open:
		return StatusIdle
	case run.agent != ProcessRunning:
		return StatusStarting
	case highest == StatusModelTimeout:
		return highest
	case highest != "":
		return StatusDegraded
	default:
		return StatusRunning
	}
}

func endedAgent(f Failure) bool {
	return f.Subject == Agent && (f.status() == StatusStopped || f.status() == StatusBootstrapFailed)
}
