package turnwatch

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// Bounds on what a gateway with many sessions can make the guest remember.
const (
	maxConditions = 32
	maxBirths     = 256
)

// condition is a failure in force.
type condition struct {
	report.Failure
	// run raised it. It is empty for one that an earlier guest raised.
	run string
	// For an interrupted turn, mayResume says that the gateway has yet to decide
	// whether to resume it, and resumed that it has done so.
	mayResume, resumed bool
}

// birth is when a session was created.
type birth struct {
	subject string
	at      time.Time
}

// ledger keeps the failures in force, and knows which of them a good turn clears.
type ledger struct {
	emit func(report.Report)
	// Both lists are oldest first.
	conditions []condition
	births     []birth
}

// inherit takes on the failures of turns among those that an earlier guest raised,
// and raises them again, since a new run starts without any.
func (l *ledger) inherit(conditions []condition) {
	slices.SortStableFunc(conditions, func(a, b condition) int { return a.At.Compare(b.At) })
	for _, c := range conditions {
		if info, _ := c.Class.Info(); info.ClearedBy == report.ByGoodTurn && l.find(c.Class, c.Subject) == nil {
			l.put(c)
		}
	}
}

func (l *ledger) raise(t *turn, cause catalog.Cause, facts catalog.Facts, at time.Time) {
	facts.Subject = t.subject
	failure := cause.Failure(facts)
	failure.At = at.UTC()
	l.put(condition{Failure: failure, run: t.run})
}

// put raises a failure, in place of its session's last one of that class.
func (l *ledger) put(c condition) {
	l.emit(report.Report{Kind: report.KindFailure, Failure: new(c.Failure)})
	l.conditions = slices.DeleteFunc(l.conditions, func(old condition) bool { return old.Class == c.Class && old.Subject == c.Subject })
	if l.conditions = append(l.conditions, c); len(l.conditions) > maxConditions {
		l.dropOne()
	}
}

// find returns the failure in force of that class and session, or nil.
func (l *ledger) find(class report.Class, subject string) *condition {
	if i := slices.IndexFunc(l.conditions, func(c condition) bool { return c.Class == class && c.Subject == subject }); i >= 0 {
		return &l.conditions[i]
	}
	return nil
}

// dropOne ends the oldest failure whose class has a newer one, so the status stays the same.
func (l *ledger) dropOne() {
	for i, c := range l.conditions {
		if slices.ContainsFunc(l.conditions[i+1:], func(newer condition) bool { return newer.Class == c.Class }) {
			l.emit(catalog.Recovered(c.Class, c.Subject))
			l.conditions = slices.Delete(l.conditions, i, i+1)
			return
		}
	}
}

// goodTurn clears the failures of t's session and those from before it was created.
func (l *ledger) goodTurn(t *turn) {
	born := l.born(t.subject)
	l.conditions = slices.DeleteFunc(l.conditions, func(c condition) bool {
		cleared := c.Subject == t.subject || born.After(c.At)
		switch {
		case c.Class == report.TurnInterrupted:
			// Nobody receives the reply to a turn that nobody asked for.
			cleared = cleared && t.asked()
		case catalog.IsLoop(c.Class) && c.Subject == t.subject && c.run == t.run:
			// The agent gave up, so its loop stays on show until the next turn, unless the guard ended it.
			cleared = c.Class == report.ToolPolicyLoop && t.tools.unblocked
		}
		if cleared {
			l.emit(catalog.Recovered(c.Class, c.Subject))
		}
		return cleared
	})
}

// born is the zero time for a session whose creation was not seen.
func (l *ledger) born(subject string) time.Time {
	if i := slices.IndexFunc(l.births, func(b birth) bool { return b.subject == subject }); i >= 0 {
		return l.births[i].at
	}
	return time.Time{}
}

func (l *ledger) created(subject string, at time.Time) {
	l.births = slices.DeleteFunc(l.births, func(b birth) bool { return b.subject == subject })
	if l.births = append(l.births, birth{subject, at}); len(l.births) > maxBirths {
		l.births = slices.Delete(l.births, 0, 1)
	}
}

// failedTurns returns the latest failure of each session that a retry may mend, newest first.
func (l *ledger) failedTurns() []condition {
	var latest []condition
	for _, c := range slices.Backward(l.conditions) {
		if catalog.IsFailedTurn(c.Class) && !slices.ContainsFunc(latest, func(newer condition) bool { return newer.Subject == c.Subject }) {
			latest = append(latest, c)
		}
	}
	return latest
}
