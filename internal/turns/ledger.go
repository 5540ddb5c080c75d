package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Bounds on what a gateway with many sessions can make the guest remember.
const (
	maxConditions = 32
	maxBirths     = 256
)

// condition is a failure in force.
type condition struct {
	class   report.Class
	subject string
	// at is the failure's time, which also tells it from others of its session.
	at time.Time
	// run raised it. It is empty for one that an earlier guest raised.
	run string
}

func (c condition) isLoop() bool {
	return c.class == report.ToolPolicyLoop || c.class == report.ToolErrorLoop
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

// inherit takes on the failures of turns among those that an earlier guest raised.
func (l *ledger) inherit(failures []report.Failure) {
	for _, f := range failures {
		if info, _ := f.Class.Info(); info.ClearedBy == report.ByGoodTurn {
			l.conditions = append(l.conditions, condition{class: f.Class, subject: f.Subject, at: f.At})
		}
	}
	slices.SortStableFunc(l.conditions, func(a, b condition) int { return a.at.Compare(b.at) })
}

func (l *ledger) raise(t *turn, cause catalog.Cause, facts catalog.Facts, at time.Time) {
	facts.Subject = t.subject
	raised := cause.Raise(facts)
	raised.Failure.At = at.UTC()
	l.emit(raised)

	l.conditions = slices.DeleteFunc(l.conditions, func(c condition) bool {
		return c.class == cause.Class && c.subject == t.subject
	})
	l.conditions = append(l.conditions, condition{cause.Class, t.subject, at, t.run})
	if len(l.conditions) > maxConditions {
		l.dropOne()
	}
}

// dropOne ends the oldest failure whose class has a newer one, so the status stays the same.
func (l *ledger) dropOne() {
	for i, c := range l.conditions {
		if slices.ContainsFunc(l.conditions[i+1:], func(newer condition) bool { return newer.class == c.class }) {
			l.emit(catalog.Recovered(c.class, c.subject))
			l.conditions = slices.Delete(l.conditions, i, i+1)
			return
		}
	}
}

// goodTurn clears the failures of t's session and those from before it was created.
// A loop stays until the next turn, or nobody would see it.
func (l *ledger) goodTurn(t *turn) {
	born := l.born(t.subject)
	l.conditions = slices.DeleteFunc(l.conditions, func(c condition) bool {
		own := c.subject == t.subject
		cleared := own && (!c.isLoop() || c.run != t.run) || !own && born.After(c.at)
		if cleared {
			l.emit(catalog.Recovered(c.class, c.subject))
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

// failedTurns returns the latest failure of each session that a turn did not
// survive, newest first. A loop is not one: its turn goes on, and ends by itself.
func (l *ledger) failedTurns() []condition {
	var latest []condition
	for _, c := range slices.Backward(l.conditions) {
		if !c.isLoop() && !slices.ContainsFunc(latest, func(newer condition) bool { return newer.subject == c.subject }) {
			latest = append(latest, c)
		}
	}
	return latest
}
