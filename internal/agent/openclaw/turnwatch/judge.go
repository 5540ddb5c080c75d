package turnwatch

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// maxTurns bounds the turns remembered, running or over.
const maxTurns = 128

// judge turns events and the passing of time into reports. It reads no clock and
// does no I/O: the same calls give the same reports.
type judge struct {
	ledger
	// subjectOf gives a session's name in reports.
	subjectOf func(key string) string
	models    Models
	// turns is oldest first. One that is over stays, so that its late events open no new one.
	turns []*turn
	poll  poll
	gap   gap
	// resumeWarning is the warning in force about resuming, if any.
	resumeWarning catalog.Warning
}

func newJudge(emit func(report.Report), subjectOf func(string) string) *judge {
	return &judge{ledger: ledger{emit: emit}, subjectOf: subjectOf}
}

// observe takes in one event.
func (j *judge) observe(e *wsclient.Event, now time.Time) {
	switch e.Name {
	case wsclient.SessionList:
		if e.Refused {
			j.listRefused(now)
		} else {
			j.listed(e.Sessions, now)
		}
	case wsclient.History:
		j.reviewed(e, now)
	case wsclient.Shutdown:
		j.gap.shutdownAt = now
	case wsclient.SessionChanged:
		if e.Session != "" && (e.Reason == "create" || e.Reason == "new" || e.Reason == "reset") {
			j.created(j.subjectOf(e.Session), now)
		}
		if e.Session != "" && e.Reason == "send" {
			j.accept(e.Session, true, now)
		}
	case wsclient.Transcript:
		// A session that a message creates is announced by nothing else.
		if subject := j.subjectOf(e.Session); e.Message.First && j.born(subject).IsZero() {
			j.created(subject, now)
		}
		// On 2026.9.6 a stored prompt is the first sign of a turn.
		if e.Session != "" && e.Run == "" && e.Message.Role == "user" && !j.busyIn(j.subjectOf(e.Session)) {
			j.accept(e.Session, false, now)
		}
		fallthrough
	case wsclient.Agent, wsclient.Chat, wsclient.ToolUse:
		if t := j.turnOf(e, now); t != nil {
			j.step(t, e, now)
		}
	}
}

// accept opens a turn for a message that the gateway has taken, unless it joins one that runs.
// sent says that a client sent it, so that the gateway's list covers it.
func (j *judge) accept(key string, sent bool, now time.Time) {
	subject := j.subjectOf(key)
	t := j.latest(func(t *turn) bool { return t.subject == subject && t.open() })
	if t == nil {
		t = j.open(key, now)
		t.state = accepted
	}
	t.wasListed = t.wasListed || sent
}

// turnOf returns the turn that an event belongs to, opening one if the event shows that it runs.
func (j *judge) turnOf(e *wsclient.Event, now time.Time) *turn {
	// 2026.5.20 leaves the session out of a run's events after its first "end".
	if t := j.latest(func(t *turn) bool { return e.Run != "" && t.run == e.Run }); t != nil || e.Session == "" {
		return t
	}
	subject := j.subjectOf(e.Session)
	if e.Run == "" {
		// Before 2026.9.6 a message does not name its run.
		return j.latest(func(t *turn) bool { return t.subject == subject })
	}
	t := j.latest(func(t *turn) bool { return t.subject == subject && t.run == "" && t.open() })
	if !opensTurn(e) {
		if t != nil && t.state == accepted && e.Name == wsclient.Chat && e.State == "final" {
			t.state = dismissed // the message was a slash command
		}
		return nil
	}
	if t == nil {
		t = j.open(e.Session, now)
	}
	t.run = e.Run
	return t
}

func (j *judge) latest(match func(*turn) bool) *turn {
	for _, t := range slices.Backward(j.turns) {
		if match(t) {
			return t
		}
	}
	return nil
}

func (j *judge) open(key string, now time.Time) *turn {
	if len(j.turns) == maxTurns {
		oldest := max(0, slices.IndexFunc(j.turns, func(t *turn) bool { return t.state >= judged }))
		j.conclude(j.turns[oldest])
		j.turns = slices.Delete(j.turns, oldest, oldest+1)
	}
	t := &turn{subject: j.subjectOf(key), agent: agentOf(key), background: isBackground(key), state: running, heard: now, since: now}
	j.turns = append(j.turns, t)
	return t
}

// step moves a turn on by one of its events, and reports what that shows.
func (j *judge) step(t *turn, e *wsclient.Event, now time.Time) {
	// A heartbeat is no work of the agent's: it must neither raise a failure nor clear one.
	// 2026.7.1 calls a turn aborted after it has run out of models.
	if e.Heartbeat {
		t.state = dismissed
	} else if isAbort(e) && t.state < judged && !t.attempt.exhausted {
		t.state, t.abortedAt = dismissed, now
	}
	if t.state == dismissed {
		return
	}
	if isStart(e) {
		j.supersede(t)
	}
	t.hear(e, now)
	if e.Name == wsclient.Transcript && e.Message.Origin == wsclient.FromRecovery {
		j.noteResumed(t, now)
	}
	if e.Name == wsclient.ToolUse {
		j.useTool(t, e, now)
	}
	if t.state == ending && t.attempt.answered() {
		j.conclude(t)
	}
	j.noteFallback(t)
}

// supersede settles the earlier turns of t's session, which runs one at a time.
func (j *judge) supersede(t *turn) {
	for _, earlier := range j.turns {
		if earlier != t && earlier.subject == t.subject {
			j.conclude(earlier)
			// Its end was missed. It runs again if it is heard from.
			if earlier.state == running && earlier.started {
				earlier.state = judged
			}
		}
	}
}

func (j *judge) useTool(t *turn, e *wsclient.Event, now time.Time) {
	var elevatedLoop, errorLoop bool
	switch e.Phase {
	case "start":
		elevatedLoop = t.tools.start(e.Tool, now)
	case "result":
		elevatedLoop, errorLoop = t.tools.finish(e.Tool)
		t.since = now
	}
	facts := catalog.Facts{Evidence: report.Evidence{Count: loopLength}}
	if elevatedLoop {
		j.raise(t, catalog.TurnElevatedLoop, facts, now)
	}
	if errorLoop && !t.errorLoop {
		t.errorLoop, facts.Name = true, e.Tool.Name
		j.raise(t, catalog.TurnErrorLoop, facts, now)
	}
}

// conclude gives the verdict on a turn that is ending, and leaves any other alone.
func (j *judge) conclude(t *turn) {
	if t.state != ending {
		return
	}
	t.state = judged
	cause, failed := t.attempt.cause()
	switch {
	case failed:
		j.fail(t, cause)
	case t.attempt.clean():
		// What ended before this session began is cleared by it, so it must be raised first.
		born := j.born(t.subject)
		for _, other := range j.turns {
			if other.ended.Before(born) && !other.attempt.clean() {
				j.conclude(other)
			}
		}
		t.good = true
		j.goodTurn(t)
		j.noteFallback(t)
	}
}

func (j *judge) fail(t *turn, cause catalog.Cause) {
	if cause.Class == report.ModelTimeout {
		switch {
		case t.fellBack:
			cause = catalog.TurnFallbacksTimedOut
		case j.models.hasFallback(t.agent):
			cause = catalog.TurnFallbackUntried
		}
	}
	// A run that comes back to life and fails the same way has failed once.
	if cause != t.verdict {
		t.verdict = cause
		j.raise(t, cause, catalog.Facts{Evidence: report.Evidence{HTTPStatus: t.attempt.status}}, t.ended)
	}
}

// noteFallback waits for both a good end and word of the fallback, which come in either order.
func (j *judge) noteFallback(t *turn) {
	rescue := t.rescue
	if !t.good || rescue == nil {
		return
	}
	t.rescue = nil
	warning := catalog.TurnFellBackUnnamed
	facts := catalog.Facts{Subject: t.subject}
	if j.models.configured(rescue.To) && j.models.configured(rescue.From) {
		warning, facts.Name, facts.Other = catalog.TurnFellBack, rescue.To, rescue.From
	}
	j.emit(warning.Notice(facts))
}

// busy reports whether a turn runs, or may yet go on.
func (j *judge) busy() bool {
	return slices.ContainsFunc(j.turns, func(t *turn) bool { return t.state < judged })
}

func (j *judge) busyIn(subject string) bool {
	return j.latest(func(t *turn) bool { return t.subject == subject && t.state < judged }) != nil
}

// waiting describes the running turn that has waited longest.
func (j *judge) waiting() report.Turn {
	var longest report.Turn
	for _, t := range j.turns {
		if !t.open() {
			continue
		}
		on, since := report.WaitingOnModel, t.since
		if len(t.tools.running) > 0 {
			on, since = report.WaitingOnTool, t.tools.running[0].since
		}
		if longest.Running++; longest.Running == 1 || since.Before(longest.Since) {
			longest.WaitingOn, longest.Since = on, since.UTC()
		}
	}
	return longest
}
