package turnwatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/openclawconfig"
)

// The tracker polls the gateway's session list to learn that a turn is over, because no
// event means "finally failed" on every release. 2026.5.20 follows "end", "error" and
// "chain_exhausted" with a new attempt, within seconds when idle and much later when busy.
const (
	// quietPeriod is how long an ending turn must be silent before the list is polled.
	// It is long because the list leaves out runs that no client started.
	quietPeriod = 6 * time.Second
	// failedCallPause takes its place for a listed turn whose last model call is known to have
	// failed. It is also the shortest time between its polls.
	failedCallPause = 200 * time.Millisecond
	// fallbackGrace takes its place while a fallback is still to come. A busy 2026.5.28 lists the session as idle before it tries one.
	fallbackGrace = 20 * time.Second
	// endingPollInterval is the time between polls while the list shows an ending turn as active.
	endingPollInterval = 2 * time.Second
	// runningPollInterval is the time between polls for a silent turn, in case its end was missed.
	runningPollInterval = 30 * time.Second
	// A list can take 2026.6.35 two seconds, in which its turns stand still. So after a poll the
	// tracker rests for restFactor times as long as a list takes, up to maxRest.
	restFactor, maxRest = 4, 20 * time.Second
	// verdictTimeout is the silence after which an ending turn is judged, whatever the list says.
	verdictTimeout = time.Minute
	// minStall is the shortest silence that counts as a stall.
	minStall = 2 * time.Minute
)

// poll is the state of polling the session list, on one connection.
type poll struct {
	// due is when to poll even if no turn needs it, or zero.
	due time.Time
	// sentAt is the time of the request that awaits its answer, or zero.
	sentAt time.Time
	// answered says that a list has arrived on this connection.
	answered bool
	// refusals counts the consecutive refused requests.
	refusals int
	// took is how long the last list took, and restUntil the earliest time for a turn's next poll.
	took      time.Duration
	restUntil time.Time
}

// working reports whether the gateway can be expected to answer a poll.
func (p poll) working() bool { return p.answered && p.refusals == 0 }

func (tr *tracker) timeouts() turns.Timeouts {
	byDefault := max(2*cmp.Or(tr.modelTimeout, openclawconfig.DefaultModelTimeout), minStall)
	timeouts := turns.Timeouts{Stall: cmp.Or(tr.stallAfter, byDefault), Verdict: quietPeriod}
	if tr.poll.working() {
		timeouts.Verdict = verdictTimeout
	}
	return timeouts
}

// notePause takes a wake-up that came far too late as a pause of the guest. It may have begun at any time since asleepSince.
func (tr *tracker) notePause(asleepSince, wake, now time.Time) {
	const tooLate = 2 * time.Second
	if !wake.IsZero() && now.Sub(later(wake, asleepSince)) > tooLate {
		tr.judge.Paused(now.Sub(asleepSince), now)
	}
}

// advance does what is due by now, and reports whether to request the session list.
func (tr *tracker) advance(now time.Time) (request bool) {
	due := func(at time.Time) bool { return !at.IsZero() && !now.Before(at) }
	request = due(tr.poll.due)
	if due(tr.catchUp.historyDeadline) {
		tr.historyTimedOut(now)
	}
	tr.judge.Advance(now, tr.timeouts())
	request = request || slices.ContainsFunc(tr.judge.Turns(), func(t *turns.Turn) bool { return due(tr.restedPollAt(t)) })
	if request {
		tr.poll.due, tr.poll.sentAt = time.Time{}, now
	}
	return request
}

// nextWake returns when advance next has something to do, or the zero time for never.
func (tr *tracker) nextWake() time.Time {
	next := earlier(earlier(tr.poll.due, tr.catchUp.historyDeadline), tr.judge.NextDeadline(tr.timeouts()))
	for _, t := range tr.judge.Turns() {
		next = earlier(earlier(next, tr.restedPollAt(t)), tr.runs[t].approval.due)
	}
	return next
}

// pollAt returns when a turn next needs a poll, or the zero time for never.
func (tr *tracker) pollAt(t *turns.Turn) time.Time {
	switch r := tr.runs[t]; {
	case !tr.poll.working() || !tr.poll.sentAt.IsZero() || !t.Pending():
		return time.Time{}
	case t.State() == turns.StateEnding && tr.judge.MayFallBack(t):
		return later(t.LastActivity().Add(fallbackGrace), r.polledAt.Add(endingPollInterval))
	case t.State() == turns.StateEnding && r.listable && r.calls.Failures > 0:
		pause := min(max(r.polledAt.Sub(t.LastActivity())/2, failedCallPause), endingPollInterval)
		return later(t.LastActivity(), r.polledAt).Add(pause)
	case t.State() == turns.StateRunning && t.ExpectsEnd() && !t.Replied() && !r.listable && r.polledAt.Before(r.firstFailedAt):
		// 2026.9.6 may drop the event that says a client sent the turn. One poll tells, so that the verdict can be quick.
		return r.firstFailedAt
	case t.State() != turns.StateRunning, r.compacted && t.Recovering():
		return later(t.LastActivity().Add(quietPeriod), r.polledAt.Add(endingPollInterval))
	default:
		return later(t.LastActivity(), r.polledAt).Add(runningPollInterval)
	}
}

// restedPollAt is pollAt, put off until the gateway has had its rest.
func (tr *tracker) restedPollAt(t *turns.Turn) time.Time {
	at := tr.pollAt(t)
	if at.IsZero() {
		return at
	}
	return later(at, tr.poll.restUntil)
}

// listRefused schedules another poll, with exponential backoff.
func (tr *tracker) listRefused(now time.Time) {
	backoff := min(endingPollInterval<<min(tr.poll.refusals, 4), runningPollInterval)
	tr.poll.sentAt, tr.poll.due = time.Time{}, now.Add(backoff)
	tr.poll.refusals++
	tr.updateResumes(nil, now)
}

// listed handles a session list, and finishes the turns that the gateway no longer runs.
func (tr *tracker) listed(sessions []wsclient.Session, now time.Time) {
	sentAt, first := tr.poll.sentAt, !tr.poll.answered
	// One slow answer may only mean that the gateway was busy, so the quicker of the last two counts.
	took := now.Sub(sentAt)
	tr.poll = poll{answered: true, took: took, restUntil: now.Add(min(restFactor*min(took, tr.poll.took), maxRest))}
	if first {
		tr.startCatchUp(sessions, sentAt, now)
	}
	tr.updateResumes(sessions, now)
	var active []string
	for _, session := range sessions {
		if session.Active {
			active = append(active, tr.subjectOf(session.Key))
		}
	}
	for _, t := range tr.judge.Turns() {
		// The list may be out of date for a turn that needed no poll when it was requested.
		if at := tr.pollAt(t); at.IsZero() || at.After(sentAt) {
			continue
		}
		switch r := tr.runs[t]; {
		case slices.Contains(active, t.Session().Subject):
			r.polledAt, r.listable = now, true
		case t.State() == turns.StateRunning && t.ExpectsEnd() && !r.listable && !t.Replied():
			r.polledAt = now // it may be a run that the list leaves out
		default:
			tr.judge.Observe(t, now, turns.Finished{})
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earlier returns the earlier of two times, where the zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
