package stream

// This file has what becomes of turns when the agent dies beneath a wrapper that goes on.

import (
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// justEnded is how soon after the end of a turn a kill of the agent is taken for the wrapper's own.
const justEnded = 250 * time.Millisecond

// deathPatience is the longest that the verdict on a turn that broke off waits for the supervisor, once the agent has ended.
const deathPatience = 5 * time.Second

// awaitsDeath reports whether a turn has broken off, and the supervisor has yet to say whether the agent died. On a
// busy machine that takes longer than verdictDelay. The caller does not hold mu.
func (a *Agent) awaitsDeath(now time.Time) bool {
	a.mu.Lock()
	t := a.tracker.threads.brokenOff
	waits := t != nil && t.AwaitsVerdict() && now.Sub(t.endedAt) < deathPatience
	a.mu.Unlock()
	return waits && a.editor.endedAgent != nil && a.editor.endedAgent() != nil
}

func (ts *Threads) openTurns() (open []*Turn) {
	for id := range ts.byID {
		if t := ts.Open(id); t != nil {
			open = append(open, t)
		}
	}
	return open
}

// unfinished returns the turns that began before that time, and are open or broke off at about then.
func (ts *Threads) unfinished(before time.Time) (list []*Turn) {
	for _, t := range ts.openTurns() {
		if t.begunAt.Before(before) {
			list = append(list, t)
		}
	}
	if t := ts.brokenOff; t != nil && t.begunAt.Before(before) && t.endedAt.After(before.Add(-finder.Settle)) {
		list = append(list, t)
	}
	return list
}

// TurnsBefore says how the turns stand that began before that time.
func (k *Tracker) TurnsBefore(before time.Time) finder.TurnState {
	unfinished := k.threads.unfinished(before)
	switch {
	case len(unfinished) == 0 && k.threads.endedAt.After(before.Add(-justEnded)):
		return finder.TurnJustEnded
	case len(unfinished) == 0:
		return finder.TurnsOver
	case k.threads.latest != nil && k.threads.latest.begunAt.After(before):
		return finder.TurnBrokenOff
	case unfinished[len(unfinished)-1].open:
		return finder.TurnOpen
	case k.threads.longLived: // Such an agent does not exit because a turn has failed.
		return finder.TurnBrokenOff
	default:
		return finder.TurnUnexplained
	}
}

// TurnsBefore is part of [finder.Turns].
func (a *Agent) TurnsBefore(before time.Time) finder.TurnState {
	a.catchUp()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tracker.TurnsBefore(before)
}

// DismissTurns is part of [finder.Turns].
func (a *Agent) DismissTurns(before time.Time) bool {
	a.catchUp()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.longLived() {
		return false
	}
	for _, t := range a.tracker.threads.unfinished(before) {
		if t.open {
			t.Dismiss()
		}
	}
	sleep.Nudge(a.changed)
	return true
}

// InterruptTurns is part of [wrapper.TurnSource].
func (a *Agent) InterruptTurns(death *report.Failure, before time.Time) bool {
	a.catchUp()
	a.mu.Lock()
	k := a.tracker
	// A line that the death tore must not swallow the first of the next agent's.
	if latest := k.threads.latest; latest != nil && latest.begunAt.Before(before) {
		k.EndOutput(time.Now())
		if k.threads.worked {
			k.threads.death = death
		}
	}
	a.editor.explain(death)
	unfinished := k.threads.unfinished(before)
	for _, t := range unfinished {
		t.unanswered = t.open
		t.end()
		k.judge.CutShort(t.judged, death, before)
	}
	k.threads.brokenOff = nil
	a.mu.Unlock()
	a.publish()
	return len(unfinished) > 0
}
