package turnwatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// No event means "finally failed" on every release: 2026.5.20 follows "end", "error"
// and "chain_exhausted" with a new attempt, within seconds when idle and much later
// when busy. So the judge waits for quiet, and then has the gateway asked whether
// the session still has a run.
const (
	// settle is the quiet after which a turn that is ending is asked about. It is long
	// because the gateway's list leaves out runs that no client started.
	settle = 6 * time.Second
	// recheck is the pause before asking again about one that the gateway says goes on.
	recheck = 2 * time.Second
	// patience is the quiet after which it is judged whatever the gateway says or fails to say.
	patience = time.Minute
	// confirm is how often a silent turn is asked about, in case its end was missed.
	confirm = 30 * time.Second
	// leastStall is the shortest silence that is a stall.
	leastStall = 2 * time.Minute
)

// poll is the state of asking the gateway for its list of sessions.
type poll struct {
	// due is when a question is due whatever the turns do, or zero.
	due time.Time
	// asked is the time of the question that is still open, if any.
	asked time.Time
	// answered says that this gateway has answered one, and so is worth waiting for.
	answered bool
	// refusals counts those in a row.
	refusals int
}

// advance does what is due by now, and reports whether to ask for the list of sessions.
func (j *judge) advance(now time.Time) (ask bool) {
	due := func(at time.Time) bool { return !at.IsZero() && !now.Before(at) }
	ask = due(j.poll.due)
	j.expireReview(now)
	for _, t := range j.turns {
		if due(j.verdictAt(t)) {
			j.conclude(t)
		}
		if due(j.stallAt(t)) {
			t.stalled = true
			silence := report.Evidence{DurationMS: now.Sub(t.heard).Milliseconds()}
			j.raise(t, catalog.TurnStalled, catalog.Facts{Evidence: silence}, now)
		}
		ask = ask || due(j.questionAt(t))
	}
	if ask {
		j.poll.due, j.poll.asked = time.Time{}, now
	}
	return ask
}

// nextWake is when advance next has something to do, or the zero time for never.
func (j *judge) nextWake() time.Time {
	next := earlier(j.poll.due, j.gap.answerBy)
	for _, t := range j.turns {
		next = earlier(earlier(next, j.verdictAt(t)), earlier(j.stallAt(t), j.questionAt(t)))
	}
	return next
}

// verdictAt is when a turn is judged without the gateway's word.
func (j *judge) verdictAt(t *turn) time.Time {
	switch {
	case t.state != ending:
		return time.Time{}
	case j.poll.answered && j.poll.refusals == 0:
		return t.heard.Add(patience)
	default:
		return t.heard.Add(settle)
	}
}

func (j *judge) stallAt(t *turn) time.Time {
	if t.state != running || t.stalled || len(t.tools.running) > 0 {
		return time.Time{}
	}
	return t.heard.Add(max(2*cmp.Or(j.models.Timeout, openclawconfig.DefaultModelTimeout), leastStall))
}

// questionAt is when the gateway is next asked about a turn.
func (j *judge) questionAt(t *turn) time.Time {
	switch {
	case !j.poll.answered || !j.poll.asked.IsZero() || j.poll.refusals > 0:
		return time.Time{}
	case t.state == ending, t.state == accepted, t.state == running && t.compacted && t.earlier != nil:
		return later(t.heard.Add(settle), t.checked.Add(recheck))
	case t.state == running:
		return later(t.heard, t.checked).Add(confirm)
	default:
		return time.Time{}
	}
}

// listRefused has the question asked again, less often each time.
func (j *judge) listRefused(now time.Time) {
	j.poll.asked, j.poll.due = time.Time{}, now.Add(min(recheck<<min(j.poll.refusals, 4), confirm))
	j.poll.refusals++
	j.settleResumes(nil, now)
}

// listed takes in the gateway's answer.
func (j *judge) listed(sessions []wsclient.Session, now time.Time) {
	asked, first := j.poll.asked, !j.poll.answered
	j.poll = poll{answered: true}
	if first {
		j.catchUp(sessions, asked, now)
	}
	j.settleResumes(sessions, now)
	var active []string
	for _, session := range sessions {
		if session.Active {
			active = append(active, j.subjectOf(session.Key))
		}
	}
	for _, t := range j.turns {
		// The answer says nothing of a turn that was not yet in question when it was asked for.
		if at := j.questionAt(t); at.IsZero() || at.After(asked) {
			continue
		}
		switch {
		case slices.Contains(active, t.subject):
			t.checked, t.wasListed = now, true
		case t.state == running && t.started && !t.wasListed && !t.attempt.stopped:
			t.checked = now // it may be a run that the list leaves out
		default:
			j.over(t, now)
		}
	}
}

// over judges a turn that the gateway no longer runs, whether or not its end was seen.
func (j *judge) over(t *turn, now time.Time) {
	if t.open() {
		if t.earlier != nil && t.attempt.clean() {
			t.attempt = *t.earlier
		}
		if t.attempt.clean() && !t.attempt.spoke {
			t.state = judged // nothing shows how it went
		}
		t.end(now)
	}
	j.conclude(t)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
