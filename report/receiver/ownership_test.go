package receiver_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// from has a delivery come from a run that has just begun, or with no runner from a command.
func from(incarnation, runner string, delivery *wire.Delivery) *wire.Delivery {
	delivery.Incarnation, delivery.Runner = incarnation, runner
	if runner == "" {
		delivery.Heartbeat = nil
	}
	return delivery
}

func expectOwner(t *testing.T, r *receiver.Receiver, incarnation string, status report.Status) {
	t.Helper()
	synctest.Wait()
	if doc := statusOf(t, r, "c1"); doc.Incarnation != incarnation || doc.Status != status {
		t.Fatalf("%s owns the id and is %s, want %s and %s", doc.Incarnation, doc.Status, incarnation, status)
	}
}

var failedGate = report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: report.WorkspaceIncomplete, Subject: "repo"}}

func TestTheNewestRunOwnsTheID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database(t)
		r := open(t, db, receiver.Options{})
		deliver(t, r, "c1", from("old", "run 1", batch(0, started, ready)))
		for i := range 20 {
			deliver(t, r, "c1", from(fmt.Sprint("stray", i), "", batch(0, failedGate)))
			deliver(t, r, "c1", from("old", "run 1", batch(2)))
		}
		expectOwner(t, r, "old", report.StatusRunning)

		deliver(t, r, "c1", from("new", "run 2", batch(0, started, ready, timedOut)))
		r.Close()
		r = open(t, db, receiver.Options{})
		time.Sleep(time.Minute)
		if !deliver(t, r, "c1", from("old", "run 1", batch(2, notice))).Superseded {
			t.Error("the replaced run is not told so")
		}
		expectOwner(t, r, "new", report.StatusOffline)

		deliver(t, r, "c1", from("old", "run 3", batch(3, started, ready)))
		expectOwner(t, r, "old", report.StatusRunning)
	})
}

func TestAReplacementThatOnlyFailsItsGateIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := make(chan report.Status, 10)
		r := open(t, database(t), receiver.Options{OnChange: func(c receiver.Change) { changes <- c.Now.Status }})
		deliver(t, r, "c1", from("old", "run 1", batch(0, started, ready)))
		if deliver(t, r, "c1", from("new", "", batch(0, failedGate))).Superseded {
			t.Error("the replacement is told that it was replaced")
		}
		testutil.Must(t, r.AwaitCommand(t.Context(), "c1", "run 1"))
		expectOwner(t, r, "old", report.StatusRunning)
		time.Sleep(16 * time.Second)
		expectOwner(t, r, "new", report.StatusWorkspaceIncomplete)
		if first, second := <-changes, <-changes; first != report.StatusRunning || second != report.StatusWorkspaceIncomplete {
			t.Errorf("announced %s, then %s", first, second)
		}
	})
}

func TestAnOlderRunThatIsMetLaterHidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{})
		for _, run := range []struct {
			name string
			age  uint64
		}{{"new", 5000}, {"old", 9000}} {
			delivery := from(run.name, run.name, batch(0, started, ready))
			delivery.RunAgeMs = &run.age
			deliver(t, r, "c1", delivery)
		}
		expectOwner(t, r, "new", report.StatusRunning)
	})
}

func TestAChangeThatCameAndWentOutlastsARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database(t)
		r := open(t, db, receiver.Options{Announce: func(receiver.Change) error { return errors.New("the queue is full") }})
		deliver(t, r, "c1", batch(0, started, ready, timedOut, catalog.Recovered(report.ModelTimeout, "session 1")))
		synctest.Wait()
		if r.Health() == nil {
			t.Error("a receiver that cannot announce is healthy")
		}
		r.Close()

		for _, want := range []string{"model_timeout true, running false, ", ""} {
			var got string
			r = open(t, db, receiver.Options{OnChange: func(c receiver.Change) { got += fmt.Sprint(c.Now.Status, " ", c.Past, ", ") }})
			synctest.Wait()
			if got != want || r.Health() != nil {
				t.Errorf("announced %q, want %q; health: %v", got, want, r.Health())
			}
			r.Close()
		}
	})
}

func TestASnapshotOvertakesTheBacklogAndHidesNoneOfIt(t *testing.T) {
	db := database(t)
	r := open(t, db, receiver.Options{})
	all := batch(0, started, ready, timedOut, catalog.Recovered(report.ModelTimeout, "session 1"), notice, failedGate).Reports
	first := batch(0, started, ready)
	first.More, first.Snapshot = true, &wire.Snapshot{Seq: 6, Reports: []*wire.Report{all[0], all[1], all[5]}}
	deliver(t, r, "c1", first)
	expectStatus(t, r, report.StatusWorkspaceIncomplete, report.WorkspaceIncomplete)
	if reports, _ := r.Reports(t.Context(), "c1", "", 0, 0); len(reports) != 2 {
		t.Errorf("a reader is given %d reports, and would page past the backlog", len(reports))
	}

	r.Close()
	r = open(t, db, receiver.Options{})
	for _, message := range all[2:] {
		deliver(t, r, "c1", &wire.Delivery{Incarnation: "one", After: message.Seq - 1, Reports: []*wire.Report{message}})
		if doc := statusOf(t, r, "c1"); len(doc.Conditions) != 1 || doc.Status != report.StatusWorkspaceIncomplete {
			t.Fatalf("report %d of the backlog leaves %s, with %+v", message.Seq, doc.Status, doc.Conditions)
		}
	}
	if reports, _ := r.Reports(t.Context(), "c1", "", 0, 0); len(reports) != len(all) {
		t.Errorf("%d reports are stored", len(reports))
	}
}

func TestALateDeliveryDoesNotTakeARunBackToItsLastIncarnation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := open(t, database(t), receiver.Options{}), time.Now()
		ofTheRun := func(incarnation string, delivery *wire.Delivery) *wire.Delivery {
			age := uint64(time.Since(began).Milliseconds())
			delivery.RunAgeMs = &age
			return from(incarnation, "run 1", delivery)
		}
		deliver(t, r, "c1", ofTheRun("before damage", batch(0, started, ready)))
		late := ofTheRun("before damage", batch(2))
		time.Sleep(time.Second)
		deliver(t, r, "c1", ofTheRun("after damage", batch(0, started, ready)))
		deliver(t, r, "c1", late)
		expectOwner(t, r, "after damage", report.StatusRunning)
	})
}
