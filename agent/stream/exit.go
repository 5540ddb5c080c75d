package stream

import (
	"cmp"
	"time"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// maxSignal is the highest signal. An exit code above 128 plus this, such as 255, stands for none.
const maxSignal = 64

// ExplainExit gives the cause of the last turn's failure to an agent that exits after it, whatever
// its code. The supervisor explains a signal, and an exit in the middle of a turn.
func (a *Agent) ExplainExit(exit wrapper.Exit) *report.Failure {
	if exit.CommandLives {
		return a.Agent.ExplainExit(exit)
	}
	a.catchUp()
	a.publish() // This also reads what only the agent's files show.
	failure := a.explainExit(exit)
	a.publish()
	return cmp.Or(a.Agent.ExplainExit(exit), failure)
}

func (a *Agent) explainExit(exit wrapper.Exit) *report.Failure {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, k := time.Now(), a.tracker
	k.EndOutput(now)
	k.judge.ForgetOutside()
	a.exited = true
	a.updateShape()
	switch {
	case a.abandoned, exit.Signal != 0 && exit.Signal <= maxSignal, k.threads.Find((*Turn).prompted) != nil:
		return nil
	case k.threads.latest == nil:
		return k.refusal(exit.Evidence)
	case exit.Inner && k.judge.Busy() && k.OpenTurns() == 0:
		return nil // The turn broke off, and the supervisor takes that for a death.
	}
	facts := catalog.Facts{Subject: report.Agent, Evidence: exit.Evidence}
	if k.threads.latest.cancelled && !a.longLived() {
		// Only a signal cancels the turn of a one-shot agent, and this one was not the guest's.
		return new(catalog.AgentExitedInTurn.Failure(facts))
	}
	cause := k.ExitCause(now)
	if cause == nil {
		return nil
	}
	facts.Name = string(cause.Class)
	failure := catalog.StreamEndedAfterFailure.Failure(facts)
	failure.Remedy, failure.Retryable = cause.Remedy, false
	return &failure
}

// longLived reports whether the agent is known to take one prompt after another. The caller holds mu.
func (a *Agent) longLived() bool { return a.tracker.threads.longLived || a.invocation.LongLived }

// MayRestart allows a stream's restart only between the turns of an agent that takes its prompts
// from the guest's stdin. Any other might be given the same prompt again, or would have lost its reader's sessions.
func (a *Agent) MayRestart() bool {
	a.catchUp()
	a.mu.Lock()
	defer a.mu.Unlock()
	k := a.tracker
	// One that died before its first turn may have read a prompt, which would never be answered.
	mayOweAnswer := k.OpenTurns() > 0 || a.exited && k.threads.latest == nil
	return a.Shape() != stdio.Events || a.restartable() && !mayOweAnswer
}

// restartable reports whether a stream can be restarted between its turns. The caller holds mu.
func (a *Agent) restartable() bool {
	return a.options.Stdin && a.longLived() && !a.tracker.threads.keepsSessions
}

// FlushTurns is part of [wrapper.TurnSource]. What the agent prints after it, as it is being stopped, is not reported.
func (a *Agent) FlushTurns(alive bool) {
	a.catchUp()
	a.mu.Lock()
	a.started, a.editor.stopping = true, true
	if alive {
		a.tracker.concludeEnded(time.Now())
	}
	a.mu.Unlock()
	a.publish()
	a.clearWarnings()
}

// AfterEnd reports the turns that were open as interrupted, unless the agent was ended because they had stalled.
func (a *Agent) AfterEnd(death *report.Failure) {
	a.catchUp()
	stalled := death != nil && death.CauseID == catalog.StalledAgentEnded.ID
	cause := death
	if stalled {
		cause = cmp.Or(a.host.Status().Failure, death)
	}
	a.mu.Lock()
	a.started = true
	a.tracker.EndOutput(time.Now())
	// An agent that exits because its turn has failed has given the cause itself.
	if death != nil && death.CauseID != catalog.StreamEndedAfterFailure.ID {
		a.editor.explain(cause)
	}
	if stalled {
		for _, t := range a.tracker.threads.openTurns() {
			t.unanswered = true
			t.Dismiss()
		}
	} else {
		a.tracker.AgentDied(death, time.Now())
	}
	a.mu.Unlock()
	// What a stalled agent prints while it is being ended must not replace the stall as the run's cause.
	if !stalled {
		a.publish()
	}
}
