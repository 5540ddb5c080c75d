package turnwatch

import (
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
)

func TestAGatewayThatListsSlowlyIsLeftTimeForItsTurns(t *testing.T) {
	const key, listing = "agent:main:main", 2 * time.Second
	now := time.Now()
	tr := newTracker(func(report.Report) {}, func(key string) string { return key }, now)
	answer := func() {
		now = now.Add(listing)
		tr.listed([]wsclient.Session{{Key: key, Active: true}}, now)
	}
	tr.poll = poll{answered: true, took: listing}
	tr.judge.Observe(tr.open(key, now), now, turns.AttemptStarted{}, turns.Ended{})

	var polls []time.Time
	for end := now.Add(verdictTimeout); now.Before(end) && !tr.nextWake().IsZero(); {
		now = tr.nextWake()
		if tr.advance(now) {
			polls = append(polls, now)
			answer()
		}
	}
	if len(polls) < 3 {
		t.Fatalf("an ending turn was polled %d times", len(polls))
	}
	for i := 1; i < len(polls); i++ {
		if gap := polls[i].Sub(polls[i-1]); gap < 5*listing {
			t.Errorf("poll %d came %s after the last, which took %s", i, gap, listing)
		}
	}
}
