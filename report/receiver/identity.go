package receiver

import (
	"reflect"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// This file decides which incarnation holds a guest's id, and so gives its status.
// docs/protocol.md states the rules.

const (
	// Reports are kept for a guest's latest few incarnations, and names for many
	// more, since a forgotten one that spoke again might pass for a replacement.
	incarnationsWithReports = 8
	incarnationsRemembered  = 256
	// startPrecision is the least correction of a run's start that is worth a write.
	startPrecision = 250 * time.Millisecond
)

// Incarnation is one of the sandboxes that have reported under a guest's id.
type Incarnation struct {
	Name string `json:"name"`
	// FirstSeen is by the receiver's clock.
	FirstSeen time.Time `json:"first_seen"`
	// Seq is that of the latest report that has arrived in order.
	Seq uint64 `json:"seq"`
}

// role is what a delivery makes of its incarnation.
type role uint8

const (
	// superseded has its reports stored, and changes no status.
	superseded role = iota
	// successor has come without a run, while a run is alive. It gets the id if that run sends no more heartbeats.
	successor
	newHolder
	holder
)

func (r role) holds() bool { return r == holder || r == newHolder }

// runIsAlive reports whether the holder's run is open, and has been heard lately.
func (e *edit) runIsAlive() bool { return e.next.Connected && e.next.runIsOpen() }

// correctRunStarts moves the starts that lie in the future. After the clock has been set back, a new run must still be the newer.
func (e *edit) correctRunStarts() {
	for i := range e.next.Sandboxes {
		if x := &e.next.Sandboxes[i]; x.RunStart.After(e.now.Add(time.Second)) {
			x.RunStart = e.now.Add(-time.Since(e.r.started))
		}
	}
}

// claim settles the sender's role.
func (p *plan) claim() {
	x := &p.sender
	if p.isFromRun() {
		if p.noteRun(); p.role != holder && p.isNewestRun() {
			p.role = newHolder
		}
		return
	}
	isNewcomer := !x.HasHeld && x.RunStart.IsZero()
	switch {
	case p.role == holder:
	case !p.startsRun() && !isNewcomer && x.Name != p.next.Successor:
	case p.runIsAlive():
		p.role = successor
	default:
		p.role = newHolder
	}
}

// isFromRun is false for a delivery that a command has sent.
func (p *plan) isFromRun() bool { return p.delivery.Heartbeat != nil || p.delivery.RunAgeMs != nil }

// noteReportedRun records the start of a holder's run that only a command has told of. It counts as
// later than the runs met before it, unless its own clock says otherwise, and as earlier than any met after.
func (p *plan) noteReportedRun() {
	i := slices.IndexFunc(p.essential, func(r report.Report) bool { return r.Kind == report.KindRunStarted })
	if i < 0 || p.isFromRun() || !p.role.holds() || !p.runStarted && p.role != newHolder {
		return
	}
	start := p.next.afterKnownRuns()
	if at := p.essential[i].At; at.UnixMilli() > 0 && at.Before(start) {
		start = at
	}
	p.sender.RunStart = later(p.sender.RunStart, start)
}

// startsRun reports whether the delivery opens a run that the receiver has not heard of.
func (p *plan) startsRun() bool {
	known := max(p.stored.Seq, p.stored.SnapshotSeq)
	return slices.ContainsFunc(slices.Concat(p.delivery.Reports, p.delivery.Snapshot.GetReports()), func(r *wire.Report) bool {
		return r.Seq > known && r.Kind == string(report.KindRunStarted)
	})
}

// afterKnownRuns is a start for a run of unknown age: later than every run met so far, and no more than that.
func (rec *record) afterKnownRuns() time.Time {
	latest := time.UnixMilli(0)
	for _, other := range rec.Sandboxes {
		latest = later(latest, other.RunStart)
	}
	return latest.Add(time.Millisecond)
}

// noteRun records the sender's run in its incarnation.
func (p *plan) noteRun() {
	x, d := &p.sender, p.delivery
	age := time.Duration(d.GetRunAgeMs()) * time.Millisecond
	start := p.now.Add(-age)
	if d.RunAgeMs == nil {
		start = later(start, p.next.afterKnownRuns())
	}
	// A run keeps its start when it moves to a new incarnation, as after damage to its folder.
	same := slices.IndexFunc(p.next.Sandboxes, func(s sandbox) bool { return s.Runner == d.Runner && d.Runner != "" })
	switch {
	case x.Runner == d.Runner && d.Runner != "":
		if x.startedEarlier(d, p.now) {
			x.RunStart = start
		}
		x.RunAge = max(x.RunAge, age)
		return
	case same >= 0:
		start = p.next.Sandboxes[same].RunStart
	case d.RunAgeMs == nil && x.Runner == "" && !x.RunStart.IsZero() && !p.startsRun():
		// The first release gives no age, and this is the run that is on record.
		start = x.RunStart
	case d.RunAgeMs != nil && start.Before(x.RunStart) && x.Runner != "" && (d.Heartbeat == nil || start.Before(x.RunStart.Add(-startPrecision))):
		// These are the last words of an earlier run in that folder.
		return
	}
	x.Runner, x.RunStart, x.RunAge = d.Runner, start, age
}

// startedEarlier reports whether a delivery of the sandbox's run shows that this began before RunStart.
// A delay on the way, or a pause of the sandbox, can only make a start seem later.
func (x *sandbox) startedEarlier(d *wire.Delivery, now time.Time) bool {
	age := time.Duration(d.GetRunAgeMs()) * time.Millisecond
	return d.RunAgeMs != nil && now.Add(-age).Before(x.RunStart.Add(-startPrecision))
}

// isNewestRun reports whether no other incarnation has had a newer run than the sender's.
func (p *plan) isNewestRun() bool {
	x, isPast := p.sender, false
	return !slices.ContainsFunc(p.next.Sandboxes, func(other sandbox) bool {
		switch {
		case other.Name == x.Name:
			isPast = true
			return false
		case other.Runner != x.Runner || x.Runner == "":
			return other.RunStart.After(x.RunStart) || other.RunStart.Equal(x.RunStart) && isPast
		case p.delivery.RunAgeMs != nil:
			return other.RunAge > x.RunAge
		default:
			return other.FirstSeen.After(x.FirstSeen)
		}
	})
}

// retireHolder closes the record of the sandbox that the sender replaces.
func (p *plan) retireHolder() {
	p.disconnect()
	if last := p.next.holder(); p.next.runIsOpen() && (last.Runner == "" || last.Runner != p.delivery.Runner) {
		p.noteLoss(last)
	}
}

// placeSender puts the sender's sandbox in the record, and keeps the holder last.
func (p *plan) placeSender() {
	rec, x := p.next, &p.sender
	if p.delivery.Heartbeat != nil && !p.role.holds() {
		x.endSilence(p.now)
	}
	unchanged := p.stored
	if unchanged.RunAge = x.RunAge; p.role != newHolder && len(p.writes) == 0 && reflect.DeepEqual(*x, unchanged) {
		// A run's age is not worth a write of its own.
		*x = p.stored
	} else {
		x.LastSeen, x.Dropped = later(x.LastSeen, p.now), false
	}
	switch {
	case p.role == newHolder:
		x.HasHeld, rec.HeldSince, rec.Successor = true, p.now, ""
		rec.Sandboxes = append(slices.DeleteFunc(rec.Sandboxes, func(other sandbox) bool { return other.Name == x.Name }), *x)
	case p.isNew:
		rec.Sandboxes = slices.Insert(rec.Sandboxes, len(rec.Sandboxes)-1, *x)
	default:
		*rec.sandbox(x.Name) = *x
	}
	if p.role == successor {
		// A run that is alive answers at once, which settles the matter.
		rec.Successor, p.wanted = x.Name, rec.Runner
	}
	p.dropEarlySandboxes()
}

// dropEarlySandboxes drops what has fallen too far behind the holder.
func (e *edit) dropEarlySandboxes() {
	rec := e.next
	for i := range len(rec.Sandboxes) - incarnationsWithReports {
		if x := &rec.Sandboxes[i]; !x.Dropped {
			x.Dropped, x.Offline, x.SealedSeq, x.SealedAt = true, nil, 0, time.Time{}
			e.writes = append(e.writes, dropSandbox(rec.id, x.Name, e.r.options.KeepReports)...)
		}
	}
	rec.Sandboxes = rec.Sandboxes[max(0, len(rec.Sandboxes)-incarnationsRemembered):]
	if rec.sandbox(rec.Successor) == nil {
		rec.Successor = ""
	}
}

// awaitsPromotion reports whether an incarnation came while the last run was falling silent, and that has now gone.
func (e *edit) awaitsPromotion() bool { return e.next.Successor != "" && !e.runIsAlive() }

func (e *edit) promoteSuccessor() error {
	p := newPlan(e, &wire.Delivery{Incarnation: e.next.Successor})
	p.role = newHolder
	return p.carryOut()
}
