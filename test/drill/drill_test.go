// Package drill_test injects a real fault of every class, and healthy look-alikes,
// and sees what arrives at a real receiver.
package drill_test

import (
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
	name   string
	want   report.Class
	inject func(*drill)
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

// play injects a fault, and returns its row of the table.
func (d *drill) play(f fault) string {
	const patience, afterLookAlike = 6 * time.Minute, 8 * time.Second
	_, before := d.raised(0)
	d.now()
	f.inject(d)
	deadline := time.Now().Add(map[bool]time.Duration{true: afterLookAlike, false: patience}[f.want == ""])
	var got []report.Class
	for ; len(got) == 0 && time.Now().Before(deadline); time.Sleep(max(2*time.Millisecond, time.Since(d.injected)/50)) {
		got, _ = d.raised(before)
		got = slices.DeleteFunc(got, func(class report.Class) bool { return class == forerunners[f.want] })
	}
	arrived, took := report.Class(""), "-"
	if len(got) > 0 {
		arrived, took = got[0], time.Since(d.injected).Round(10*time.Millisecond).String()
	}
	if arrived != f.want {
		d.t.Errorf("%s gives %q, want %q: %+v", f.name, got, f.want, d.Status().LastFailure)
	}
	name := func(class report.Class) string {
		return map[bool]string{true: "none", false: string(class)}[class == ""]
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s", f.name, name(f.want), name(arrived), took)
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
