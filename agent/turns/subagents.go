package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Delegate adds the running turn of a sub-agent, which does a part of parent's work and may outlast it.
// It has its own model calls, tools and verdict. Its subject is from [SubAgentSubject].
func (j *Judge) Delegate(parent *Turn, subject string, now time.Time) *Turn {
	t := j.Open(Session{Subject: subject, Profile: parent.session.Profile, Background: true}, now)
	t.parent = parent
	return t
}

// root returns the turn that was prompted: t itself, unless it is a sub-agent's.
func (t *Turn) root() *Turn {
	for t.parent != nil {
		t = t.parent
	}
	return t
}

// awaitsSubAgent reports whether a sub-agent of the turn is working, so that the turn itself may be silent.
func (j *Judge) awaitsSubAgent(t *Turn) bool {
	return slices.ContainsFunc(j.turns, func(other *Turn) bool { return other.parent == t && other.Open() })
}

// keepParentsActive counts what a sub-agent does as activity of the turns that it works for.
func (t *Turn) keepParentsActive(now time.Time) {
	for parent := t.parent; parent != nil; parent = parent.parent {
		if parent.Open() && parent.lastActivity.Before(now) {
			parent.lastActivity = now
		}
	}
}

// Wait is what one turn is waiting on.
type Wait struct {
	Of *Turn
	// Turn has the wait as the status shows it, but for its count.
	report.Turn
}

// Waits returns what each open turn waits on, those of sub-agents included. A turn that only
// waits for a sub-agent is left out, since the sub-agent's entry says more.
func (j *Judge) Waits() (waits []Wait) {
	for _, t := range j.turns {
		_, runsTool := t.runningTool()
		onlyDelegates := !runsTool && !t.calls.retrying && t.approvalSince.IsZero() && j.awaitsSubAgent(t)
		// Between two attempts, a turn seems to be over.
		if (t.Open() || t.calls.retrying) && !onlyDelegates {
			waits = append(waits, Wait{t, t.waiting()})
		}
	}
	return waits
}

// runningTool returns the oldest running call that does not merely wait for a sub-agent.
func (t *Turn) runningTool() (call runningCall, found bool) {
	if i := slices.IndexFunc(t.tools.running, func(r runningCall) bool { return !r.Delegates }); i >= 0 {
		return t.tools.running[i], true
	}
	return runningCall{}, false
}
