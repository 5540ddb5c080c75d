package turnwatch

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report/catalog"
)

// maxRecords limits the plugin's records that are kept.
const maxRecords = 256

// pluginCalls is what the guard plugin has reported of model calls. Its records and the
// gateway's events come by two routes, so either may be ahead of the other.
type pluginCalls struct {
	connected bool
	// records has the latest record of each run, oldest first.
	records []callfeed.Record
}

// latest returns the newest record that matches.
func (p *pluginCalls) latest(match func(callfeed.Record) bool) (callfeed.Record, bool) {
	for _, record := range slices.Backward(p.records) {
		if match(record) {
			return record, true
		}
	}
	return callfeed.Record{}, false
}

func (tr *tracker) feedOpened(time.Time) { tr.calls = pluginCalls{connected: true} }

// feedClosed goes back to the gateway's own account of the turns in progress.
func (tr *tracker) feedClosed(now time.Time) {
	tr.calls = pluginCalls{}
	for _, t := range tr.judge.Turns() {
		tr.runs[t].calls = callfeed.Record{}
		tr.judge.Observe(t, now, turns.CallsUnseen{})
	}
}

// recorded handles a record from the plugin.
func (tr *tracker) recorded(record callfeed.Record, now time.Time) {
	tr.calls.records = slices.DeleteFunc(tr.calls.records, func(old callfeed.Record) bool { return old.Run == record.Run })
	tr.calls.records = capped.Append(tr.calls.records, record, maxRecords)
	t := tr.judge.Latest(func(t *turns.Turn) bool {
		if t.ID == "" {
			return t.Open() && tr.runs[t].unnamedIn == record.Session
		}
		return tr.runs[t].digest == record.Run
	})
	if t != nil {
		tr.applyRecord(t, record, now)
	}
}

// identify gives a turn its run's id, and with it any record that came ahead of the gateway's events.
func (tr *tracker) identify(t *turns.Turn, runID string, now time.Time) {
	digest := callfeed.Digest(runID)
	t.ID, tr.runs[t].digest = runID, digest
	if record, found := tr.calls.latest(func(r callfeed.Record) bool { return r.Run == digest }); found {
		tr.applyRecord(t, record, now)
	}
}

func (tr *tracker) applyRecord(t *turns.Turn, record callfeed.Record, now time.Time) {
	before := tr.runs[t].calls
	if record.Failures > 0 && tr.runs[t].firstFailedAt.IsZero() {
		tr.runs[t].firstFailedAt = now
	}
	tr.runs[t].calls = record
	if record.Scheduled && !t.Session().Background {
		tr.runs[t].heartbeat = true
		tr.judge.Observe(t, now, turns.Dismissed{})
	} else {
		tr.judge.Observe(t, now, callFacts(before, record)...)
	}
}

// recordedFacts returns what the plugin knows of the last run in a session's row.
func (tr *tracker) recordedFacts(session wsclient.Session) []turns.Fact {
	digest := callfeed.Digest(session.Key)
	record, found := tr.calls.latest(func(r callfeed.Record) bool { return r.Session == digest && r.AtMS >= session.StartedMS })
	if !found {
		return nil
	}
	return callFacts(callfeed.Record{}, record)
}

// callFacts translates the change from one record of a run to a later one.
func callFacts(before, after callfeed.Record) (facts []turns.Fact) {
	if after.Requests == 0 || after.Unseen {
		return []turns.Fact{turns.CallsUnseen{}}
	}
	if after.Requests != before.Requests {
		facts = append(facts, turns.CallStarted{})
	}
	if after.Bytes != before.Bytes {
		facts = append(facts, turns.BytesReceived{})
	}
	if after.Answered != before.Answered {
		facts = append(facts, turns.CallSucceeded{Truncated: after.Truncated})
	}
	if after.Failures > 0 && (after.Failures != before.Failures || after.Answered != before.Answered) {
		facts = append(facts, turns.CallFailed{Cause: causeOfFailure(after.Failure), Status: after.Failure.Status, Attempt: after.Failures})
	}
	return facts
}

func causeOfFailure(failure callfeed.Failure) catalog.Cause {
	switch failure.Error {
	case "timeout":
		return catalog.TurnCallTimedOut
	case "network":
		return catalog.TurnProviderUnreachable
	default:
		return turns.Answer{Status: failure.Status, HTML: failure.HTML, Code: failure.Code}.Cause()
	}
}
