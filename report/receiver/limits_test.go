package receiver_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

func TestAGuestOverItsRateIsToldWhenToGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{Rate: 10, Burst: 20})
		// A new incarnation costs one report.
		receipt := deliver(t, r, "c1", batch(0, slices.Repeat([]report.Report{notice}, 25)...))
		if receipt.Acked != 19 || receipt.RetryAfterMs == 0 {
			t.Fatalf("the receipt is %v", receipt)
		}
		if other := deliver(t, r, "c2", batch(0, started, ready)); other.Acked != 2 || other.RetryAfterMs != 0 {
			t.Errorf("another guest's receipt is %v", other)
		}
		time.Sleep(time.Second)
		receipt = deliver(t, r, "c1", batch(19, slices.Repeat([]report.Report{notice}, 6)...))
		if receipt.Acked != 25 || receipt.RetryAfterMs != 0 {
			t.Errorf("a second later the receipt is %v", receipt)
		}
	})
}

func TestAReportWithTooLongATextIsReplacedByANotice(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	withText := func(bytes int) report.Report {
		return report.Report{Kind: report.KindChecks, Checks: []report.Check{{Name: "tool git", Message: strings.Repeat("x", bytes)}}}
	}
	receipt := deliver(t, r, "c1", batch(0, withText(wire.MaxFieldBytes), withText(wire.MaxFieldBytes+1)))
	stored, err := r.Reports(t.Context(), "c1", "", 0, 0)
	testutil.Must(t, err)
	if len(receipt.Refusals) != 1 || len(stored) != 2 || stored[0].Kind != report.KindChecks || stored[1].Kind != report.KindNotice {
		t.Errorf("the receipt is %v, and %d reports are stored", receipt, len(stored))
	}
}

func TestTheOutboxIsBoundedAndKeepsTheLatestChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database(t)
		r := open(t, db, receiver.Options{Announce: func(receiver.Change) error { return errors.New("the queue is full") }})
		deliver(t, r, "c1", batch(0, started, ready))
		for i := range 70 {
			death := report.Failure{Class: report.Killed, Subject: report.Agent, Reason: fmt.Sprint(i)}
			deliver(t, r, "c1", batch(uint64(2+i), report.Report{Kind: report.KindFailure, Failure: &death}))
		}
		r.Close()

		announced := make(chan receiver.Change, 100)
		r = open(t, db, receiver.Options{OnChange: func(c receiver.Change) { announced <- c }})
		time.Sleep(5 * time.Second)
		r.Close()
		count := len(announced)
		var last receiver.Change
		for range count {
			last = <-announced
		}
		if count != 64 || last.Now.Failure.Reason != "69" || last.Past {
			t.Errorf("%d changes are announced, and the last is %+v", count, last)
		}
	})
}

func TestOldHistoryGoesAndALivingGuestsStatusStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, options := database(t), receiver.Options{KeepFor: time.Minute, OfflineAfter: time.Hour}
		r := open(t, db, options)
		deliver(t, r, "c1", batch(0, started, ready, notice, timedOut))
		time.Sleep(90 * time.Second)
		r.Close()

		r = open(t, db, options)
		kept, err := r.Reports(t.Context(), "c1", "", 0, 0)
		testutil.Must(t, err)
		if doc := statusOf(t, r, "c1"); len(kept) != 3 || doc.Status != report.StatusModelTimeout {
			t.Errorf("%d reports are kept, and the status is %s", len(kept), doc.Status)
		}
	})
}
