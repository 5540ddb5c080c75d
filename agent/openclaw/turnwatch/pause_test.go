package turnwatch

import (
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
)

func TestAPauseOfTheGuestIsNoStall(t *testing.T) {
	var raised []report.Class
	began := time.Now()
	tr := newTracker(func(r report.Report) {
		if r.Failure != nil {
			raised = append(raised, r.Failure.Class)
		}
	}, func(key string) string { return key }, began)
	tr.judge.Observe(tr.open("agent:main:main", began), began, turns.AttemptStarted{})
	wakeAt := func(asleepSince, now time.Time) {
		tr.notePause(asleepSince, tr.nextWake(), now)
		tr.advance(now)
	}

	resumed := began.Add(time.Hour)
	wakeAt(began, resumed)
	if len(raised) > 0 {
		t.Fatalf("the pause raised %v", raised)
	}
	wakeAt(resumed, resumed.Add(tr.timeouts().Stall))
	if len(raised) != 1 {
		t.Errorf("a silence after the pause raised %v", raised)
	}
}
