package turns

// This file has the one clock on a run's work. Package waits decides what is due, and the judge reports it.

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// standstill is what has been reported of a turn that makes no progress. The zero value is nothing.
type standstill struct {
	// failure and warning are the active ones, if any.
	failure catalog.Cause
	warning catalog.Warning
	// shown is the wait as the status shows it.
	shown report.Turn
}

// StartSampling says that samples will come. Until StopSampling, only a sample can show a stall.
func (j *Judge) StartSampling() { j.sampling = true }

// Sampled judges all work by a new sample, and returns the stalls that are failures. outside is the
// run's work that belongs to no turn, or nil.
func (j *Judge) Sampled(scene waits.Scene, outside *waits.Work, limit time.Duration) (stalls []waits.Stall) {
	j.readerBehind = scene.ReaderBehind
	othersGoOn := false
	check := func(t *Turn, w waits.Work) {
		v := scene.Judge(w, limit)
		if j.applyVerdict(t, v, scene.At) {
			stalls = append(stalls, waits.Stall{Verdict: v, Subject: t.session.Subject})
		} else {
			othersGoOn = true
		}
	}
	for _, t := range j.turns {
		w, timed := j.workOf(t)
		switch {
		case timed:
			check(t, w)
		case t.Open() && !t.approvalSince.IsZero() && !t.session.scheduled():
			// The request was a failure from the start, and may still take as long as any other wait.
			v := waits.Verdict{StillSince: t.approvalSince, Due: t.approvalSince.Add(limit), Cause: catalog.TurnAwaitsApproval, WaitingOn: report.WaitingOnApproval}
			if !scene.At.Before(v.Due) {
				stalls = append(stalls, waits.Stall{Verdict: v, Subject: t.session.Subject})
			}
		case t.Open() && t.onlyFails():
			othersGoOn = true
		}
	}
	if outside != nil {
		check(&j.outside, *outside)
	} else {
		j.clearStandstill(&j.outside)
	}
	for i := range stalls {
		stalls[i].StopsAllWork = !othersGoOn
	}
	return stalls
}

// HasWork reports whether a sample could raise or clear anything about a turn, or clear anything else.
func (j *Judge) HasWork() bool {
	return j.outside.standstill != standstill{} || slices.ContainsFunc(j.turns, (*Turn).Open)
}

// StopSampling says that no more samples will come, so that no warning about a wait can be kept up to date.
func (j *Judge) StopSampling() {
	j.sampling, j.readerBehind = false, false
	j.clearWaitWarning(&j.outside)
	for _, t := range j.turns {
		j.clearWaitWarning(t)
	}
}

// ForgetOutside clears a stall outside any turn, when the process that had it is gone.
func (j *Judge) ForgetOutside() { j.clearStandstill(&j.outside) }

// workOf returns what a turn is doing, and whether the clock runs on that.
func (j *Judge) workOf(t *Turn) (w waits.Work, timed bool) {
	w = waits.Work{Kind: waits.Model, Since: t.waitingSince, ActiveAt: t.lastActivity}
	call, runsTool := t.runningTool()
	switch {
	case !t.Open(), !t.approvalSince.IsZero():
		return w, false
	case !t.askedAt.IsZero():
		w.Kind, w.Since = waits.Approval, t.askedAt
	case runsTool:
		w.Kind, w.Since, w.Polls, w.Elsewhere = waits.Tool, call.since, call.Waits, call.Elsewhere
		w.LastResultAt, w.Several = t.waitingSince, len(t.tools.running) > 1
	case t.onlyFails(), j.awaitsSubAgent(t):
		return w, false
	case len(t.tools.running) > 0:
		// It waits for a sub-agent that no event shows.
		w.Kind, w.Since = waits.Tool, t.openedAt
	case t.leftRunning.PollTime > 0:
		w.Kind, w.Since, w.PollTime = waits.Tool, t.leftRunning.Since, t.leftRunning.PollTime
	case t.state == StateAccepted:
		// It may be queued behind the others.
		for _, other := range j.turns {
			if other.state == StateRunning {
				return w, false
			}
			if other.lastActivity.After(w.ActiveAt) {
				w.ActiveAt = other.lastActivity
			}
		}
	}
	return w, true
}

// applyVerdict raises what is due and clears what no longer is. It reports whether the turn has a stall that is a failure.
func (j *Judge) applyVerdict(t *Turn, v waits.Verdict, now time.Time) (stalled bool) {
	if v.Due.IsZero() || now.Before(v.Due) {
		j.clearStandstill(t)
		return false
	}
	if t.standstill.failure != v.Cause || t.standstill.warning != v.Warning {
		j.clearStandstill(t)
		t.standstill = standstill{failure: v.Cause, warning: v.Warning, shown: report.Turn{WaitingOn: v.WaitingOn, Since: v.StillSince.UTC()}}
		facts := v.Facts(now)
		facts.Subject = t.session.Subject
		if v.Cause.ID != "" {
			j.raise(t, v.Cause, facts, now)
		} else {
			j.warnings.Raise(v.Warning.Note(facts))
		}
	}
	return v.Cause.ID != "" && !t.session.scheduled()
}

// clearStandstill clears what was reported of a turn that has moved again.
func (j *Judge) clearStandstill(t *Turn) {
	j.clearWaitWarning(t)
	if class := t.standstill.failure.Class; class != "" {
		j.conditions.clearOf(t, class)
	}
	t.standstill = standstill{}
}

func (j *Judge) clearWaitWarning(t *Turn) {
	if code := t.standstill.warning.Code; code != "" {
		j.warnings.Clear(code, t.session.Subject)
		t.standstill = standstill{}
	}
}

// isProgress reports whether a fact shows that a turn's work has moved, where other activity may only show how it failed.
func isProgress(fact Fact) bool {
	switch fact.(type) {
	case ModelOutput, BytesReceived, CallSucceeded, ToolStarted, ToolProgress, ApprovalAnswered:
		return true
	default:
		return false
	}
}
