package receiver

import (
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

	// ordinal orders a guest's incarnations. The holder's is the highest.
	ordinal int64
	hasHeld bool
	// snapshotSeq is the seq of the last snapshot. It is above Seq while a backlog arrives.
	snapshotSeq uint64
	// runner names its latest run, and runStart is when that began, by the receiver's clock.
	runner   string
	runStart time.Time
	// runAge is the highest age that the runner has given. It is not stored.
	runAge time.Duration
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
func (g *guest) runIsAlive(now time.Time) bool {
	if !now.Before(g.aliveUntil) {
		return false
	}
	doc := g.fold.Document(g.id, report.Presence{Alive: true})
	return doc.Run != nil && !doc.Terminal && doc.Status != report.StatusIdle
}

// claim settles the sender's role.
func (p *plan) claim() {
	x := &p.incarnation
	if p.isFromRun() {
		if p.noteRun(); p.role != holder && p.isNewestRun() {
			p.role = newHolder
		}
		return
	}
	isNewcomer := !x.hasHeld && x.runStart.IsZero()
	switch {
	case p.role == holder:
	case !p.startsRun() && !isNewcomer && x.Name != p.guest.successor:
	case p.before.runIsAlive:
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
	start := p.guest.afterKnownRuns()
	if at := p.essential[i].At; at.UnixMilli() > 0 && at.Before(start) {
		start = at
	}
	p.incarnation.runStart = later(p.incarnation.runStart, start)
}

// startsRun reports whether the delivery opens a run that the receiver has not heard of.
func (p *plan) startsRun() bool {
	known := max(p.stored.Seq, p.stored.snapshotSeq)
	return slices.ContainsFunc(slices.Concat(p.delivery.Reports, p.delivery.Snapshot.GetReports()), func(r *wire.Report) bool {
		return r.Seq > known && r.Kind == string(report.KindRunStarted)
	})
}

// afterKnownRuns is a start for a run of unknown age: later than every run met so far, and no more than that.
func (g *guest) afterKnownRuns() time.Time {
	latest := time.UnixMilli(0)
	for _, other := range g.incarnations {
		latest = later(latest, other.runStart)
	}
	return latest.Add(time.Millisecond)
}

// noteRun records the sender's run in its incarnation.
func (p *plan) noteRun() {
	x, d := &p.incarnation, p.delivery
	age := time.Duration(d.GetRunAgeMs()) * time.Millisecond
	start := p.now.Add(-age)
	if d.RunAgeMs == nil {
		start = later(start, p.guest.afterKnownRuns())
	}
	// A run keeps its start when it moves to a new incarnation, as after damage to its folder.
	same := slices.IndexFunc(p.guest.incarnations, func(i Incarnation) bool { return i.runner == d.Runner && d.Runner != "" })
	switch {
	case x.runner == d.Runner && d.Runner != "":
		// A delay on the way, or a pause of the sandbox, can only make a start seem later.
		if start.Before(x.runStart.Add(-startPrecision)) {
			x.runStart = start
		}
		x.runAge = max(x.runAge, age)
		return
	case same >= 0:
		start = p.guest.incarnations[same].runStart
	case d.RunAgeMs == nil && x.runner == "" && !x.runStart.IsZero() && !p.startsRun():
		// The first release gives no age, and this is the run that is on record.
		start = x.runStart
	case d.RunAgeMs != nil && start.Before(x.runStart) && x.runner != "" && (d.Heartbeat == nil || start.Before(x.runStart.Add(-startPrecision))):
		// These are the last words of an earlier run in that folder.
		return
	}
	x.runner, x.runStart, x.runAge = d.Runner, start, age
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// isNewestRun reports whether no other incarnation has had a newer run than the sender's.
func (p *plan) isNewestRun() bool {
	x := p.incarnation
	return !slices.ContainsFunc(p.guest.incarnations, func(other Incarnation) bool {
		switch {
		case other.Name == x.Name:
			return false
		case other.runner != x.runner || x.runner == "":
			return other.runStart.After(x.runStart) || other.runStart.Equal(x.runStart) && !p.isNew && other.ordinal > x.ordinal
		case p.delivery.RunAgeMs != nil:
			return other.runAge > x.runAge
		default:
			return other.FirstSeen.After(x.FirstSeen)
		}
	})
}

// planIncarnation stores the sender's incarnation, and keeps the holder last in the order.
func (p *plan) planIncarnation() {
	x, id, last := &p.incarnation, p.guest.id, p.guest.current()
	switch {
	case p.role == newHolder:
		x.ordinal, x.hasHeld = last.ordinal+1, true
	case p.isNew:
		x.ordinal = last.ordinal
		last.ordinal++
		p.writes = append(p.writes, saveIncarnation(id, last))
	}
	if p.stored.runAge = x.runAge; *x != p.stored {
		p.writes = append(p.writes, saveIncarnation(id, *x))
	}
	if x.ordinal != p.stored.ordinal {
		p.writes = append(p.writes, makeRoomForIncarnation(id, max(x.ordinal, last.ordinal), p.now)...)
	}
}

// applyRole is planIncarnation's counterpart in memory. The caller holds Receiver.mu.
func (p *plan) applyRole() {
	g, x := p.guest, p.incarnation
	switch i, last := g.incarnationIndex(x.Name), len(g.incarnations)-1; {
	case p.role == newHolder:
		g.incarnations = append(slices.DeleteFunc(g.incarnations, func(other Incarnation) bool { return other.Name == x.Name }), x)
		g.successor = ""
	case p.isNew:
		g.incarnations[last].ordinal++
		g.incarnations = slices.Insert(g.incarnations, last, x)
	default:
		g.incarnations[i] = x
	}
	g.incarnations = g.incarnations[max(0, len(g.incarnations)-incarnationsRemembered):]
	if p.role == successor {
		g.successor = x.Name
		// A run that is alive answers at once, which settles the matter.
		g.requestHeartbeat(g.runner)
	}
}

// promoteSuccessor gives the id to the incarnation that came while the last run was
// falling silent. After a failed write, the next tick tries again.
func (r *Receiver) promoteSuccessor(g *guest) {
	g.writing.Lock()
	defer g.writing.Unlock()
	r.mu.Lock()
	name := g.successor
	r.mu.Unlock()
	p := r.newPlan(g, &wire.Delivery{Incarnation: name})
	if !g.forgotten && !p.isNew && !p.before.runIsAlive {
		p.role = newHolder
		_ = r.carryOut(p) // the store logs a write that fails
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if g.promoting = false; p.isNew && g.successor == name {
		g.successor = ""
		r.publish(g, r.now())
	}
}
