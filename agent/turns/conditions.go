package turns

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// maxConditions limits the active failures, however many sessions fail.
const maxConditions = 32

// condition is an active failure.
type condition struct {
	report.Failure
	// turn is the one that raised it, or nil if that is unknown.
	turn *Turn
	// For an interrupted turn, mayResume says that the agent has yet to decide whether
	// to resume it, and resumed that it has resumed it.
	mayResume, resumed bool
}

// conditions raises and clears the failures of turns.
type conditions struct {
	emit func(report.Report)
	// list is oldest first.
	list []condition
}

// Retryable returns each session's latest failure that a retry may fix, newest first.
func (j *Judge) Retryable() []report.Failure {
	var latest []report.Failure
	for _, c := range slices.Backward(j.conditions.list) {
		if catalog.IsFailedTurn(c.Class) && !isSubAgent(c.Subject) && !slices.ContainsFunc(latest, func(newer report.Failure) bool { return newer.Subject == c.Subject }) {
			latest = append(latest, c.Failure)
		}
	}
	return latest
}

// inherit raises again an earlier guest's failures of turns, since a new run starts with none.
func (cs *conditions) inherit(earlier []condition) {
	slices.SortStableFunc(earlier, func(a, b condition) int { return a.At.Compare(b.At) })
	for _, c := range earlier {
		if info, _ := c.Class.Info(); info.ClearedBy == report.ByGoodTurn && cs.find(c.Class, c.Subject) == nil {
			cs.put(c)
		}
	}
}

// raise reports a turn's failure. That of a scheduled run is only a warning.
func (j *Judge) raise(t *Turn, cause catalog.Cause, facts catalog.Facts, at time.Time) {
	if t.session.scheduled() {
		j.warnings.Raise(catalog.TurnScheduledFailed.Note(catalog.Facts{Name: causeName(cause)}))
		return
	}
	facts.Subject = t.session.Subject
	switch {
	case cause == catalog.TurnUsageLimit && t.limitResetsAt.After(at):
		cause, facts.DurationMS = catalog.TurnUsageLimitResets, t.limitResetsAt.Sub(at).Milliseconds()
	case cause == catalog.TurnProviderStatus && blamesRequest(facts.HTTPStatus):
		cause = catalog.TurnRequestRejected
	}
	failure := j.Remedies.For(cause).Failure(facts)
	failure.At = at.UTC()
	failure.Retryable = failure.Retryable && !t.session.Background && !catalog.RetryCannotHelp(cause)
	j.conditions.put(condition{Failure: failure, turn: t})
}

// put reports a failure, which replaces its session's last one of that class.
func (cs *conditions) put(c condition) {
	cs.emit(report.Report{Kind: report.KindFailure, Failure: new(c.Failure)})
	cs.list = slices.DeleteFunc(cs.list, func(old condition) bool { return old.Class == c.Class && old.Subject == c.Subject })
	cs.list = append(cs.list, c)
	if len(cs.list) > maxConditions {
		cs.evict()
	}
}

// find returns the active failure of that class and session, or nil.
func (cs *conditions) find(class report.Class, subject string) *condition {
	if i := slices.IndexFunc(cs.list, func(c condition) bool { return c.Class == class && c.Subject == subject }); i >= 0 {
		return &cs.list[i]
	}
	return nil
}

// evict clears the oldest failure whose class has a newer one, so the status stays the same.
func (cs *conditions) evict() {
	for i, c := range cs.list {
		if slices.ContainsFunc(cs.list[i+1:], func(newer condition) bool { return newer.Class == c.Class }) {
			cs.emit(catalog.Recovered(c.Class, c.Subject))
			cs.list = slices.Delete(cs.list, i, i+1)
			return
		}
	}
}

// clearIf clears the failures that match.
func (cs *conditions) clearIf(match func(condition) bool) {
	var kept []condition
	for _, c := range cs.list {
		if match(c) {
			cs.emit(catalog.Recovered(c.Class, c.Subject))
		} else {
			kept = append(kept, c)
		}
	}
	cs.list = kept
}

// clearApproval clears the failure that says that a turn waits for an approval.
func (cs *conditions) clearApproval(t *Turn) {
	cs.clearIf(func(c condition) bool { return c.Subject == t.session.Subject && c.awaitsApproval() })
}

// clearOf clears the failure of that class that a turn raised.
func (cs *conditions) clearOf(t *Turn, class report.Class) {
	cs.clearIf(func(c condition) bool { return c.Class == class && c.turn == t })
}

func (c condition) awaitsApproval() bool {
	return c.Class == catalog.TurnAwaitsApproval.Class && c.Reason == catalog.TurnAwaitsApproval.Reason
}

// clearAfter clears the failures that a good turn ends: those of its session and, unless it
// ran in the background, those of sub-agents and those from before its session was created.
func (cs *conditions) clearAfter(good *Turn, sessionCreated time.Time) {
	cs.clearIf(func(c condition) bool {
		sameSession := c.Subject == good.session.Subject
		inScope := sameSession || !good.session.Background && (isSubAgent(c.Subject) || sessionCreated.After(c.At))
		switch {
		case !inScope:
			return false
		case c.Class == report.TurnInterrupted:
			// Nobody receives the reply to a turn that nobody asked for.
			return good.requested()
		case !sameSession && c.turn != nil && c.turn.Open():
			// The turn that raised it is still in trouble.
			return false
		case c.turn == good && c.awaitsApproval():
			// The turn ended without the call that it needed.
			return false
		case c.turn == good && c.leftWorkUndone():
			// A turn that looped and then ended well has given up, so the loop stays
			// active. The exception is an elevated call that was let through in the end.
			return c.Class == report.ToolPolicyLoop && c.Reason == catalog.TurnElevatedLoop.Reason && good.tools.unblocked
		default:
			// To take note of a sub-agent's result does none of the work that was left undone.
			return !good.followsUp || !c.leftWorkUndone() && !isSubAgent(c.Subject)
		}
	})
}

// leftWorkUndone reports whether the failure is about a turn's tool calls, of which a good reply proves nothing.
func (c condition) leftWorkUndone() bool {
	return catalog.IsLoop(c.Class) || c.Class == report.TurnIncomplete
}

// FailureOf returns the active failure that a turn raised last, or else the last of its sub-agents', or nil.
// A turn that only followed up on earlier work has that work's failure.
func (j *Judge) FailureOf(t *Turn) *report.Failure {
	var found *report.Failure
	for _, c := range slices.Backward(j.conditions.list) {
		switch {
		case c.turn == t:
			return &c.Failure
		case c.turn == nil || found != nil:
		case c.turn.root() == t, t.followsUp && c.turn.root().session == t.session:
			found = &c.Failure
		}
	}
	return found
}
