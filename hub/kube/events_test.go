package kube

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func TestEachFailureIsQueuedOnceAndFloodsAreCut(t *testing.T) {
	f := newFixture(t)
	f.clock = epoch.Add(time.Hour)
	observe := func(id string, class report.Class, at time.Time) {
		failure := report.Failure{Class: class, At: at}
		f.Observe(report.Document{ID: id, Conditions: []report.Failure{failure}, LastFailure: &failure})
	}
	observe("a.p~2", report.ModelAuth, f.clock)
	e, _ := f.events.Get()
	f.events.Done(e)
	if eventReason(e.class) != "ModelAuth" || !strings.HasPrefix(e.message, "model_auth: ") {
		t.Errorf("the Event is %+v", e)
	}
	observe("a.p~2", report.ModelAuth, f.clock)
	observe("a.p", "a_class_with_task_text", f.clock)
	observe("a.p", report.Crashed, epoch)
	observe("b.p", report.Crashed, f.clock)
	if queued := f.events.Len(); queued != 0 {
		t.Errorf("%d Events are queued for a repeat, an unknown class, an old failure and a guest with no pod", queued)
	}
	for i := range 1000 {
		observe("a.p", report.Crashed, f.clock.Add(time.Duration(i)*time.Millisecond))
	}
	if queued := f.events.Len(); queued < 10 || queued > 50 {
		t.Errorf("%d Events are queued for 1,000 failures", queued)
	}
}

// oneGuest stands in for a receiver that has one status.
type oneGuest struct {
	Guests
	doc report.Document
}

func (g oneGuest) Status(context.Context, string) (report.Document, error) { return g.doc, nil }

func TestVagueFailureGetsNoEventOnceItIsExplained(t *testing.T) {
	f := newFixture(t)
	vague := report.Failure{Class: report.Vanished, At: epoch}
	e, _ := eventFor(f.pod, vague)
	e.unlessExplained = "a.p"
	for requests, last := range []report.Failure{{Class: report.OOMKilled, Source: report.SourcePlatform, At: epoch}, vague} {
		f.guests = oneGuest{doc: report.Document{LastFailure: &last}}
		testenv.Must(t, f.createEvent(t.Context(), e))
		if made := f.requests.Load(); made != int64(requests) {
			t.Errorf("with the last failure %s, %d Events were made", last.Class, made)
		}
	}
}
