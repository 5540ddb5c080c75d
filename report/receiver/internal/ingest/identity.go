package ingest

import (
	"reflect"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// This file decides which incarnation owns a guest's id, and so gives its status.
// docs/explanation/hub.md states the rules.

const (
	// Reports are kept for a guest's latest few incarnations, and names for many
	// more, since a forgotten one that spoke again might pass for a replacement.
	incarnationsWithReports = 8
	incarnationsRemembered  = 256
)

// role is what a delivery makes of its incarnation.
type role uint8

const (
	// superseded has been replaced. Its reports are stored, and change no status.
	superseded role = iota
	// successor has come without a run, while a run is alive. It gets the id if that run sends no more heartbeats.
	successor
	// newOwner takes the id with this delivery, and owner had it before.
	newOwner
	owner
)

func (r role) owns() bool { return r == owner || r == newOwner }

// runIsAlive reports whether the owner's run is open, and has been heard lately.
func (e *edit) runIsAlive() bool { return e.next.Connected && e.next.RunIsOpen() }

// correctRunStarts moves the starts that lie in the future. After the clock has been set back, a new run must still be the newer.
func (e *edit) correctRunStarts() {
	for i := range e.next.Sandboxes {
		if sandbox := &e.next.Sandboxes[i]; sandbox.RunStart.After(e.now.Add(time.Second)) {
			sandbox.RunStart = e.now.Add(-time.Since(e.editor.started))
		}
	}
}

// chooseRole decides the sender's role.
func (p *plan) chooseRole() {
	if p.isFromRun() {
		p.recordRun()
		if p.role != owner && p.isNewestRun() {
			p.role = newOwner
		}
		return
	}
	isNewcomer := !p.sender.WasOwner && p.sender.RunStart.IsZero()
	switch {
	case p.role == owner:
	case !p.startsRun() && !isNewcomer && p.sender.Name != p.next.Successor:
	case p.runIsAlive():
		p.role = successor
	default:
		p.role = newOwner
	}
}

// isFromRun is false for a delivery that a command has sent.
func (p *plan) isFromRun() bool { return p.delivery.Heartbeat != nil || p.delivery.RunAgeMs != nil }

// recordReportedRun records the start of an owner's run that only a command has told of. It counts as
// later than the runs met before it, unless its own clock says otherwise, and as earlier than any met after.
func (p *plan) recordReportedRun() {
	i := slices.IndexFunc(p.essential, func(r report.Report) bool { return r.Kind == report.KindRunStarted })
	if i < 0 || p.isFromRun() || !p.role.owns() || !p.runStarted && p.role != newOwner {
		return
	}
	start := afterKnownRuns(p.next)
	if at := p.essential[i].At; at.UnixMilli() > 0 && at.Before(start) {
		start = at
	}
	p.sender.RunStart = record.Later(p.sender.RunStart, start)
}

// startsRun reports whether the delivery opens a run that the receiver has not heard of.
func (p *plan) startsRun() bool {
	known := max(p.stored.Seq, p.stored.SnapshotSeq)
	return slices.ContainsFunc(slices.Concat(p.delivery.Reports, p.delivery.Snapshot.GetReports()), func(r *wire.Report) bool {
		return r.Seq > known && r.Kind == string(report.KindRunStarted)
	})
}

// afterKnownRuns returns the earliest start that is later than every run met so far.
func afterKnownRuns(rec *record.Record) time.Time {
	latest := time.UnixMilli(0)
	for _, other := range rec.Sandboxes {
		latest = record.Later(latest, other.RunStart)
	}
	return latest.Add(time.Millisecond)
}

// recordRun records the sender's run in its incarnation.
func (p *plan) recordRun() {
	sender, d := &p.sender, p.delivery
	age := time.Duration(d.GetRunAgeMs()) * time.Millisecond
	start := p.now.Add(-age)
	same := slices.IndexFunc(p.next.Sandboxes, func(s record.Sandbox) bool { return s.Runner == d.Runner && d.Runner != "" })
	// A heartbeat that seems only slightly older is a new run's, since a delay can make a start seem later.
	isEarlierRun := start.Before(sender.RunStart) && (d.Heartbeat == nil || sender.StartedEarlier(d.GetRunAgeMs(), p.now))
	switch {
	case sender.Runner == d.Runner && d.Runner != "":
		if sender.StartedEarlier(d.GetRunAgeMs(), p.now) {
			sender.RunStart = start
		}
		sender.RunAge = max(sender.RunAge, age)
		return
	case same >= 0:
		// A run keeps its start when it moves to a new incarnation, as after damage to its folder.
		start = p.next.Sandboxes[same].RunStart
	case isEarlierRun && sender.Runner != "":
		// This is a late delivery of an earlier run in that folder.
		return
	}
	sender.Runner, sender.RunStart, sender.RunAge = d.Runner, start, age
}

// isNewestRun reports whether no other incarnation has had a newer run than the sender's.
// Of two runs with the same start, the newer is the one whose sandbox is later in the record.
func (p *plan) isNewestRun() bool {
	sender, listedLater := p.sender, false
	for _, other := range p.next.Sandboxes {
		var isNewer bool
		switch {
		case other.Name == sender.Name:
			listedLater = true
		case other.Runner == sender.Runner && sender.Runner != "":
			// One run has been in both, and is now in the one where it was older.
			isNewer = other.RunAge > sender.RunAge
		default:
			isNewer = other.RunStart.After(sender.RunStart) || other.RunStart.Equal(sender.RunStart) && listedLater
		}
		if isNewer {
			return false
		}
	}
	return true
}

// retireOwner closes the record of the sandbox that the sender replaces.
func (p *plan) retireOwner() {
	wasConnected := p.next.Connected
	p.disconnect()
	if last := p.next.Owner(); p.next.RunIsOpen() && (last.Runner == "" || last.Runner != p.delivery.Runner) {
		p.endReplacedRun()
		p.recordLoss(last, wasConnected)
		// If it lives, it can say so at once.
		p.wanted = last.Runner
	}
}

// hearReplaced takes in the heartbeat of a sandbox that does not own the id.
func (p *plan) hearReplaced() {
	sandbox, offlineAfter := &p.sender, p.editor.OfflineAfter
	if last := len(sandbox.Offline) - 1; sandbox.IsOffline() && sandbox.Offline[last].Presumed && p.now.Sub(sandbox.Offline[last].From) < 2*offlineAfter {
		p.rows.RemoveFailure(sandbox.Name, rowOfLoss(sandbox.Offline[last].From))
		sandbox.Offline = sandbox.Offline[:last]
	}
	sandbox.EndSilence(p.now)
	// The margin spares most heartbeats a write.
	if sandbox.AliveUntil.Before(p.now.Add(offlineAfter)) {
		sandbox.AliveUntil = p.now.Add(offlineAfter * 3 / 2)
	}
}

// placeSender puts the sender's sandbox in the record, and keeps the owner last.
func (p *plan) placeSender() {
	rec, sandbox := p.next, &p.sender
	if p.delivery.Heartbeat != nil && !p.role.owns() {
		p.hearReplaced()
	}
	unchanged := p.stored
	unchanged.RunAge = sandbox.RunAge
	if p.role != newOwner && p.rows.IsEmpty() && reflect.DeepEqual(*sandbox, unchanged) {
		// A run's age is not worth a write of its own.
		*sandbox = p.stored
	} else {
		sandbox.LastSeen, sandbox.Dropped = record.Later(sandbox.LastSeen, p.now), false
	}
	switch {
	case p.role == newOwner:
		sandbox.WasOwner, sandbox.AliveUntil, rec.OwnedSince, rec.Successor = true, time.Time{}, p.now, ""
		rec.Sandboxes = append(slices.DeleteFunc(rec.Sandboxes, func(other record.Sandbox) bool { return other.Name == sandbox.Name }), *sandbox)
	case p.isNew:
		rec.Sandboxes = slices.Insert(rec.Sandboxes, len(rec.Sandboxes)-1, *sandbox)
	default:
		*rec.Sandbox(sandbox.Name) = *sandbox
	}
	if p.role == successor {
		// A run that is alive answers at once, which settles the matter.
		rec.Successor, p.wanted = sandbox.Name, rec.Runner
	}
	p.dropOldSandboxes()
}

// dropOldSandboxes deletes the reports, and in the end the names, of the oldest sandboxes.
func (e *edit) dropOldSandboxes() {
	rec, first := e.next, protectedSandboxes(e.next)
	for i := first; i < len(rec.Sandboxes)-incarnationsWithReports; i++ {
		if sandbox := &rec.Sandboxes[i]; !sandbox.Dropped {
			sandbox.Dropped, sandbox.Offline, sandbox.SealedSeq, sandbox.SealedAt = true, nil, 0, time.Time{}
			sandbox.Labels = nil
			e.rows.DropSandbox(sandbox.Name, e.editor.KeepReports)
		}
	}
	rec.Sandboxes = slices.Delete(rec.Sandboxes, first, first+max(0, len(rec.Sandboxes)-incarnationsRemembered))
	if rec.Sandbox(rec.Successor) == nil {
		rec.Successor = ""
	}
}

// awaitsPromotion reports whether a successor waits, and the run that it waited for has gone silent.
func (e *edit) awaitsPromotion() bool { return e.next.Successor != "" && !e.runIsAlive() }

func (e *edit) promoteSuccessor() error {
	p := newPlan(e, &wire.Delivery{Incarnation: e.next.Successor})
	p.role = newOwner
	return p.carryOut()
}
