package turns_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

func TestManyFailedSessionsKeepEveryClassAndFewFailures(t *testing.T) {
	f := newFixture(t)
	f.start("first", turns.ModelError{Status: 429}, turns.Finished{})
	for i := range 100 {
		f.start(fmt.Sprint(i), turns.ModelError{Status: 401}, turns.Finished{})
	}
	active := f.fold.Document("", report.Presence{}).Conditions
	if len(active) != 32 || active[len(active)-1].Class != report.ModelRateLimited {
		t.Errorf("%d failures are active, and the last is %+v", len(active), active[len(active)-1])
	}
}

func TestAfterTenFailedCallsOnlyEveryTenthIsReported(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a")
	for attempt := 1; attempt <= 20; attempt++ {
		f.Observe(turn, f.now, turns.CallFailed{Status: 429})
		shown := attempt
		if attempt > 10 {
			shown -= attempt % 10
		}
		f.expectWarnings(fmt.Sprintf("model call failed with model_rate_limited (HTTP 429) on attempt %d, and the turn is not over yet", shown))
	}
}

func TestADeathLongAfterADisconnectInterruptsNoTurn(t *testing.T) {
	for delay, want := range map[time.Duration]string{time.Second: "turn_interrupted/killed", time.Minute: ""} {
		f := newFixture(t)
		f.start("a")
		f.Disconnected(f.now, time.Time{})
		f.AgentEnded(&report.Failure{Class: report.Killed}, f.now.Add(delay))
		f.expect(want)
	}
}

func TestANoticeNamesOnlyModelsThatAreConfigured(t *testing.T) {
	for fallback, want := range map[string]string{
		"p/second":  "fallback p/second answered after p/first failed",
		"task text": catalog.TurnFellBackUnnamed.Sentence,
	} {
		var got string
		j := turns.NewJudge(func(r report.Report) { got += r.Notice.Message }, epoch)
		j.Models = turns.Models{"": {"p/first", "p/second"}}
		j.Observe(j.Open(turns.Session{}, epoch), epoch, append([]turns.Fact{turns.FallbackAnswered{From: "p/first", To: fallback}}, reply...)...)
		if got != want {
			t.Errorf("the notice is %q, want %q", got, want)
		}
	}
}

func TestAPauseDoesNotCountAsTimeSpentRetrying(t *testing.T) {
	f := newFixture(t)
	f.start("a", turns.CallFailed{Status: 429})
	f.now = f.now.Add(time.Hour)
	f.Paused(time.Hour, f.now)
	f.wait(timeouts.Stall - time.Second)
	f.expect("")
	f.wait(time.Second)
	f.expect(named(catalog.TurnRateLimited))
}
