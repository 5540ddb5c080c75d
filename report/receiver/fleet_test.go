package receiver_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

var (
	stopped = agentIs(report.ProcessStopped, 0)
	ended   = report.Report{Kind: report.KindRunEnded, Run: &report.Run{}}
)

func agentIs(state report.ProcessState, restarts int) report.Report {
	return report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: state, Restarts: restarts}}
}

func dies(cause catalog.Cause) report.Report {
	r := cause.Raise(catalog.Facts{Subject: report.Agent})
	r.Process, r.Failure.At = stopped.Process, time.Now()
	return r
}

// beat sends the heartbeats of c1, which has made two reports, for a time, with a use of memory that rises by 1 each second.
func beat(t *testing.T, r *receiver.Receiver, length time.Duration) {
	t.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(5 * time.Second) {
		delivery := batch(2)
		delivery.Heartbeat.Memory = &wire.Memory{UsedBytes: time.Now().Unix() % 3600, LimitBytes: 5000}
		deliver(t, r, "c1", delivery)
	}
}

func inspect(t *testing.T, r *receiver.Receiver) receiver.Detail {
	t.Helper()
	detail, err := r.Inspect(t.Context(), "c1")
	testutil.Must(t, err)
	return detail
}

func expectFleet(t *testing.T, r *receiver.Receiver, query receiver.Query, want string) receiver.Fleet {
	t.Helper()
	fleet, err := r.Fleet(t.Context(), query)
	testutil.Must(t, err)
	var ids []string
	for _, s := range fleet.Guests {
		ids = append(ids, s.Guest.ID)
	}
	if got := strings.Join(ids, " "); got != want || query.Limit == 0 && fleet.Matched != len(ids) {
		t.Errorf("%+v lists %q of %d, want %q", query, got, fleet.Matched, want)
	}
	return fleet
}

func TestSearchMatchesNamesAndClassesAndNotSentences(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{})
		for _, guest := range []struct {
			id   string
			last report.Report
		}{{"web", notice}, {"clean", stopped}, {"plain", dies(catalog.AgentKilled)}, {"web-2", dies(catalog.AgentOOMKilled)}} {
			time.Sleep(time.Second)
			if guest.last.Failure != nil {
				guest.last.Failure.At = time.Now()
			}
			deliver(t, r, guest.id, batch(0, started, ready, guest.last))
		}
		all := expectFleet(t, r, receiver.Query{}, "web-2 plain web clean")
		if want := map[string]int{"running": 1, "stopped": 1, "died": 2}; !maps.Equal(all.Statuses, want) || len(all.Causes) != 2 {
			t.Errorf("the counts are %v and %v", all.Statuses, all.Causes)
		}
		for text, want := range map[string]string{"memory": "web-2", "web": "web web-2", "OOM killed": "web-2", "agent": "", "%": "", "'\xff": ""} {
			expectFleet(t, r, receiver.Query{Text: text}, want)
		}
		if web := expectFleet(t, r, receiver.Query{Text: "web", Limit: 1}, "web"); web.Total != 4 || web.TotalAttention != 2 || web.Attention != 1 || len(web.Statuses) != 2 {
			t.Errorf("the counts of a search are %+v", web)
		}
		expectFleet(t, r, receiver.Query{Show: "stopped"}, "clean")
		expectFleet(t, r, receiver.Query{Show: receiver.Died}, "web-2 plain")
		expectFleet(t, r, receiver.Query{Class: report.Killed, Reason: new(string)}, "plain")
	})
}

func TestAnAcknowledgementCoversOnlyWhatWasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, trouble := open(t, database(t), receiver.Options{AttentionFor: time.Minute}), receiver.Query{Show: receiver.NeedsAttention}
		failure := func() report.Report {
			return report.Report{Kind: timedOut.Kind, Failure: timedOut.Failure, At: time.Now()}
		}
		deliver(t, r, "c1", batch(0, started, ready, failure()))
		first := inspect(t, r).FailureKey
		testutil.Must(t, r.Acknowledge(t.Context(), "c1", first))
		expectFleet(t, r, trouble, "")

		time.Sleep(time.Second)
		deliver(t, r, "c1", batch(3, failure()))
		if err := r.Acknowledge(t.Context(), "c1", first); !errors.Is(err, receiver.ErrChanged) {
			t.Errorf("acknowledging the earlier failure gives %v", err)
		}
		expectFleet(t, r, trouble, "c1")
		testutil.Must(t, r.Acknowledge(t.Context(), "c1", ""))
		if !inspect(t, r).Acknowledged {
			t.Error("the failure is not acknowledged")
		}

		// Going offline is new trouble, which lapses.
		time.Sleep(20 * time.Second)
		expectFleet(t, r, trouble, "c1")
		time.Sleep(45 * time.Second)
		expectFleet(t, r, trouble, "")
	})
}

func TestOnlyLivingGuestsCountAndCostMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{MaxGuests: 1})
		for i := range 5 {
			deliver(t, r, fmt.Sprint("ended", i), batch(0, started, ready, stopped, ended))
		}
		deliver(t, r, "c1", batch(0, started, ready))
		if _, err := r.Deliver("c2", batch(0, started)); !errors.Is(err, receiver.ErrFull) || !strings.HasPrefix(err.Error(), "the hub is full: ") {
			t.Errorf("a guest beyond the limit gets %v", err)
		}
		time.Sleep(2 * time.Second)
		if r.InMemory() != 1 {
			t.Errorf("%d guests are in memory", r.InMemory())
		}
		time.Sleep(20 * time.Second)
		deliver(t, r, "c2", batch(0, started))
		// A run that was let in may come back.
		deliver(t, r, "c1", batch(2))
		expectStatus(t, r, report.StatusRunning, "")
	})
}

func TestAForgottenGuestLeavesNothingAndMayReturn(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	deliver(t, r, "c1", batch(0, started, ready, timedOut))
	testutil.Must(t, r.Forget(t.Context(), "c1"))
	history, err := r.Failures(t.Context(), time.Time{}, nil)
	if fleet := expectFleet(t, r, receiver.Query{}, ""); err != nil || fleet.Total != 0 || history.Total != 0 || !errors.Is(r.Forget(t.Context(), "c1"), receiver.ErrUnknownGuest) {
		t.Errorf("there is still %+v, and %+v: %v", fleet, history, err)
	}
	if receipt := deliver(t, r, "c1", batch(3)); receipt.Acked != 0 {
		t.Errorf("the guest is told that %d reports are stored", receipt.Acked)
	}
	deliver(t, r, "c1", batch(0, started, ready, timedOut))
	expectStatus(t, r, report.StatusModelTimeout, report.ModelTimeout)
}

func TestHistoryKeepsSilencesAndCurvesThroughARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database(t)
		r := open(t, db, receiver.Options{})
		deliver(t, r, "c1", batch(0, started, ready))
		beat(t, r, 10*time.Second)
		time.Sleep(20 * time.Second)
		beat(t, r, 20*time.Second)
		shown := inspect(t, r).Guest.LastSeen
		r.Close()

		time.Sleep(20 * time.Second)
		r = open(t, db, receiver.Options{})
		if detail := inspect(t, r); detail.Link != receiver.LinkUnconfirmed || !detail.Guest.LastSeen.Equal(shown) || expectFleet(t, r, receiver.Query{}, "c1").Unconfirmed != 1 {
			t.Errorf("after a restart the link is %s, and the last contact %s, not %s", detail.Link, detail.Guest.LastSeen, shown)
		}
		deliver(t, r, "c1", batch(2, dies(catalog.AgentOOMKilled), ended))
		time.Sleep(time.Second)
		deliver(t, r, "c1", from("two", "run 2", batch(0, started, ready)))
		time.Sleep(time.Second)
		deliver(t, r, "c1", from("three", "run 3", batch(0, started, ready)))

		outcomes, err := r.Outcomes(t.Context(), "c1")
		testutil.Must(t, err)
		replaced, died := outcomes[1], outcomes[2]
		if len(replaced.Offline) != 1 || !replaced.Offline[0].To.IsZero() || len(died.Offline) != 1 || died.Offline[0].To.Sub(died.Offline[0].From) != 25*time.Second {
			t.Errorf("the times offline are %v and %v", replaced.Offline, died.Offline)
		}
		if c := died.Memory; c == nil || c.Class != report.OOMKilled || len(c.Samples) < 4 || c.Samples[len(c.Samples)-1] != (receiver.MemorySample{At: shown, Memory: report.Memory{UsedBytes: 45, LimitBytes: 5000}}) {
			t.Errorf("the curve is %+v", c)
		}
		history, err := r.Failures(t.Context(), time.Now().Add(-10*time.Minute), nil)
		testutil.Must(t, err)
		if lost := history.Failures[0]; history.Total != 3 || lost.Class != report.GuestLost || lost.Guests != 1 || !slices.Equal(lost.Buckets[len(lost.Buckets)-2:], []int{1, 1}) {
			t.Errorf("the history is %+v", history)
		}
	})
}

func TestOnlyASandboxsLatestSealedPostMortemIsKept(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	deliver(t, r, "c1", batch(0, started, ready, dies(catalog.AgentKilled)))
	for _, sealed := range []*wire.SealedPostMortem{
		{Seq: 2, AgeFile: []byte("first")}, {Seq: 3, AgeFile: []byte("latest\x00")}, {Seq: 1, AgeFile: []byte("late")}, {Seq: 4, AgeFile: make([]byte, wire.MaxSealedBytes+1)},
	} {
		if receipt := deliver(t, r, "c1", &wire.Delivery{Incarnation: "one", After: 3, SealedPostmortem: sealed}); receipt.SealedPostmortemSeq != sealed.Seq {
			t.Errorf("the receipt for %d is %v", sealed.Seq, receipt)
		}
	}
	expect := func(incarnation, want string) {
		t.Helper()
		if file, err := r.PostMortem(t.Context(), "c1", incarnation); string(file) != want || err != nil {
			t.Errorf("the post-mortem of %q is %.20q, %v", incarnation, file, err)
		}
	}
	for i := range 8 {
		expect("", "latest\x00")
		deliver(t, r, "c1", from(fmt.Sprint("next", i), fmt.Sprint("run", i), batch(0, started)))
		expect(fmt.Sprint("next", i), "")
	}
	expect("one", "")
}

func TestLargeReportsAreBounded(t *testing.T) {
	r := open(t, database(t), receiver.Options{Burst: 100_000})
	checks := func(name string, count int) report.Report {
		return report.Report{Kind: report.KindChecks, Checks: append(make([]report.Check, count-1), report.Check{Name: name})}
	}
	reports := []report.Report{started, ready, checks("too many", 20_000)}
	for i := range 10 {
		reports = append(reports, checks(fmt.Sprint(i), 1000))
	}
	death := dies(catalog.AgentKilled)
	death.Failure.Evidence.PostMortem = &report.PostMortem{Memory: make([]report.MemorySample, 5000), Signatures: make([]string, 5000)}
	receipt := deliver(t, r, "c1", batch(0, append(reports, death)...))
	doc := statusOf(t, r, "c1")
	if p := doc.Failure.Evidence.PostMortem; len(receipt.Refusals) != 9 || len(p.Memory) != 256 || len(p.Signatures) != 32 {
		t.Errorf("%d reports are refused, and the death has %d samples and %d signatures", len(receipt.Refusals), len(p.Memory), len(p.Signatures))
	}

	large := report.Report{Kind: report.KindNotice, Checks: slices.Repeat([]report.Check{{Message: strings.Repeat("x", 2000)}}, 30)}
	deliver(t, r, "c2", batch(0, slices.Repeat([]report.Report{large}, 80)...))
	if kept, err := r.Reports(t.Context(), "c2", "", 0, 0); err != nil || len(kept) < 60 || len(kept) > 70 {
		t.Errorf("%d reports of 60 KB are kept: %v", len(kept), err)
	}
}

// gather gives each metric's value, or a histogram's count, by its name and labels.
func gather(t *testing.T, r *receiver.Receiver) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(r.Metrics())
	families, err := registry.Gather()
	testutil.Must(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "clawguest_")
			for _, label := range metric.Label {
				name += " " + label.GetValue()
			}
			values[name] = metric.Counter.GetValue() + metric.Gauge.GetValue() + float64(metric.Histogram.GetSampleCount())
		}
	}
	return values
}

func TestAReadWritesOnlyAHeartbeatThatItShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Replicas write on a timer, and never for a reader.
		r := open(t, sqliteDatabase(t), receiver.Options{})
		read := func(when string, wantCommits float64, wantSeen time.Time) {
			t.Helper()
			before := gather(t, r)["commit_seconds"]
			seen := inspect(t, r).Guest.LastSeen
			if commits := gather(t, r)["commit_seconds"] - before; commits != wantCommits || !seen.Equal(wantSeen) {
				t.Errorf("%s, a read makes %v commits and shows a last contact at %s; want %v and %s", when, commits, seen, wantCommits, wantSeen)
			}
		}
		first := time.Now()
		deliver(t, r, "c1", batch(0, started, ready))
		deliver(t, r, "c2", batch(0, started, ready))
		read("after its reports", 0, first)

		time.Sleep(time.Second)
		deliver(t, r, "c2", batch(2))
		read("after another guest's heartbeat", 0, first)
		deliver(t, r, "c1", batch(2))
		read("after its own", 1, time.Now())
		read("the second time", 0, time.Now())
	})
}

func TestAGuestCannotMakeLabelsGrow(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	before := gather(t, r)
	novel := report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: "gpu\x00lost", Reason: "x\x00"}}
	for range 2 {
		deliver(t, r, "c1", batch(0, started, ready, agentIs(report.ProcessStarting, 1), agentIs(report.ProcessRunning, 1), notice, novel))
	}
	_ = r.Admit(t.Context(), "c1", "wrong")
	after := gather(t, r)
	for name, want := range map[string]float64{
		"guests degraded": 1, "guests running": 0, "guests_living": 1, "guests_needing_attention unknown": 1, "failures_total unknown": 1,
		"restarts_total": 1, "model_fallbacks_total": 1, "refused_tokens_total": 1, "reports_total": 6, "delivery_seconds": 2, "healthy": 1,
	} {
		if got, found := after[name]; got != want || !found || len(after) != len(before) {
			t.Errorf("%s is %v, want %v; there are %d series, and were %d", name, got, want, len(after), len(before))
		}
	}
}

func TestWatchersHearOfWhatTheyShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{})
		expectWoken := func(delivery *wire.Delivery, want ...string) {
			t.Helper()
			watchers := map[string]<-chan struct{}{"fleet": r.Watch(""), "c1": r.Watch("c1"), "c2": r.Watch("c2")}
			deliver(t, r, "c1", delivery)
			var woken []string
			for name, changed := range watchers {
				select {
				case <-changed:
					woken = append(woken, name)
				default:
				}
			}
			slices.Sort(woken)
			if !slices.Equal(woken, want) {
				t.Errorf("the watchers of %v are woken, want %v", woken, want)
			}
		}
		expectWoken(batch(0, started, ready), "c1", "fleet")
		expectWoken(batch(2), "c1")
		expectWoken(batch(2, timedOut), "c1", "fleet")
	})
}
