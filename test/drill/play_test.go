// Package drill_test injects a real fault of every class, and healthy look-alikes,
// and checks the class that arrives at a real receiver, the status, and how it clears.
package drill_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// fault is one row of the drill. With no class it is a look-alike, which must raise nothing.
type fault struct {
	name string
	want report.Class
	// status is the one that the fault brings about.
	status   report.Status
	clearing clearing
	inject   func(*drill)
}

// clearing is how a fault ends. A look-alike has none.
type clearing struct {
	name string
	// status is the one that follows, with no active failure.
	status report.Status
	// cure removes the cause. It is nil for a fault that clears by itself.
	cure func(*drill)
}

// series is faults that befall one sandbox, one after another.
type series struct {
	// prepare, if set, brings the sandbox to where the first fault finds it.
	prepare func(*drill)
	faults  []fault
}

// drill is a series under way.
type drill struct {
	*sandbox.Claw
	t   *testing.T
	hub *sandbox.Hub
	id  string
	// run is the guest, where the series has one that lasts.
	run    *sandbox.Process
	client *gateway.Client
	// turns counts the good turns, each of which needs a marker of its own.
	turns int
	// injected is when the present fault struck.
	injected time.Time
}

// now marks the moment of a fault that needed time to set up.
func (d *drill) now() { d.injected = time.Now() }

// awaitAgent returns the pid of an agent that is ready.
func (d *drill) awaitAgent() int { return sandbox.AgentPID(d.Await(report.Document.Ready)) }

// raised lists the failures that the receiver has stored after the first skip reports.
func (d *drill) raised(skip int) (classes []report.Class, stored int) {
	doc := d.hub.Guest(d.t, d.id)
	if doc.ID == "" {
		return nil, 0
	}
	reports := d.hub.Reports(d.t, d.id)
	for _, r := range reports[skip:] {
		if r.Failure != nil {
			classes = append(classes, r.Failure.Class)
		}
	}
	// No report can tell of this one.
	if sandbox.Has(report.GuestLost)(doc) {
		classes = append(classes, report.GuestLost)
	}
	return classes, len(reports)
}

// forerunners may rightly come before a class. 2026.5.20 blocks for a minute as it compacts a session.
var forerunners = map[report.Class]report.Class{
	report.OOMKilled: report.MemoryPressure, report.ToolOOMKilled: report.MemoryPressure, report.ContextOverflow: report.Unresponsive,
}

// play injects a fault, checks its class, its status and its clearing, and returns its row of the table.
func (d *drill) play(f fault) string {
	_, before := d.raised(0)
	d.now()
	f.inject(d)
	got := d.awaitClasses(f.want, before)
	arrived, took := report.Class(""), "-"
	if len(got) > 0 {
		arrived, took = got[0], since(d.injected)
	}
	row := fmt.Sprintf("%s\t%s\t%s\t%s", f.name, cmp.Or(f.want, "none"), cmp.Or(arrived, "none"), took)
	if arrived != f.want {
		d.t.Errorf("%s gives %q, want %q: %+v", f.name, got, f.want, d.Status().LastFailure)
		return row
	}

	d.t.Logf("%s: checking that the status is %s", f.name, f.status)
	if f.want != "" && f.clearing.cure == nil {
		d.expectStatusWhenRaised(f, before)
	} else {
		d.awaitStatus(f.status, f.want)
	}
	if f.want == "" {
		return fmt.Sprintf("%s\t%s\t-", row, f.status)
	}

	d.t.Logf("%s: checking that it clears to %s", f.name, f.clearing.status)
	began := time.Now()
	if f.clearing.cure != nil {
		f.clearing.cure(d)
	}
	if doc := d.awaitStatus(f.clearing.status, ""); doc.LastFailure == nil && f.want != report.GuestLost {
		d.t.Errorf("%s leaves no last_failure once it has cleared", f.name)
	}
	return fmt.Sprintf("%s\t%s\t%s, %s", row, f.status, f.clearing.name, since(began))
}

func since(start time.Time) string { return time.Since(start).Round(10 * time.Millisecond).String() }

// awaitClasses returns the first classes to reach the receiver after the first skip reports, or none after a timeout.
func (d *drill) awaitClasses(want report.Class, skip int) (got []report.Class) {
	timeout := 6 * time.Minute
	if want == "" {
		timeout = 8 * time.Second
	}
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(max(2*time.Millisecond, time.Since(d.injected)/50)) {
		got, _ = d.raised(skip)
		got = slices.DeleteFunc(got, func(class report.Class) bool { return class == forerunners[want] })
		if len(got) > 0 {
			break
		}
	}
	return got
}

// awaitStatus waits for the receiver, and then the guest, to show a status with that highest failure.
func (d *drill) awaitStatus(status report.Status, class report.Class) report.Document {
	d.t.Helper()
	doc := d.hub.Await(d.t, d.id, sandbox.Is(status, class))
	d.Await(sandbox.Is(status, class))
	return doc
}

// expectStatusWhenRaised checks the status of a fault that clears by itself, which polling
// could miss. It folds the receiver's reports up to the one that raised the fault.
func (d *drill) expectStatusWhenRaised(f fault, skip int) {
	d.t.Helper()
	var fold report.Fold
	for i, r := range d.hub.Reports(d.t, d.id) {
		fold.Apply(r)
		if i >= skip && r.Failure != nil && r.Failure.Class == f.want {
			break
		}
	}
	doc := fold.Document(d.id, report.Presence{Alive: true})
	// A forerunner may outrank the fault.
	highest := sandbox.Is(f.status, f.want)(doc) || sandbox.Is(f.status, forerunners[f.want])(doc)
	if !highest || !sandbox.Has(f.want)(doc) {
		d.t.Errorf("%s gives the status %s with %+v, want %s with %s", f.name, doc.Status, doc.Conditions, f.status, f.want)
	}
}

func TestEveryClassHasADrill(t *testing.T) {
	for _, class := range report.Classes() {
		drilled := slices.ContainsFunc(slices.Concat(lanes()...), func(s series) bool {
			return slices.ContainsFunc(s.faults, func(f fault) bool { return f.want == class.Class })
		})
		if !drilled {
			t.Errorf("no fault in faults_test.go brings about %s", class.Class)
		}
	}
}
