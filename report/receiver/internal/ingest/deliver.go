package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// CatchUp is how long announcements wait for the rest of a backlog.
	CatchUp = 5 * time.Second
	// minRetryAfter makes a guest that is over its rate come back with a batch.
	minRetryAfter = 200 * time.Millisecond
)

// Deliver takes in a delivery that has passed [Check], and returns once what the receipt acknowledges is on disk.
func (ed *Editor) Deliver(id string, d *wire.Delivery, from Sender) (*wire.Receipt, error) {
	if isEmpty(d) && d.SealedPostmortem == nil {
		return ed.greet(id, d, from)
	}
	if receipt := ed.tryPlainHeartbeat(id, d, from); receipt != nil {
		return receipt, nil
	}
	// A heartbeat counts from its arrival, however long its delivery takes to store, and even if that fails.
	var release func()
	if d.Heartbeat != nil {
		release = ed.Table.HoldAlive(id, d.Incarnation, d.Runner)
	}
	var p *plan
	err := ed.update(context.Background(), id, func(e *edit) error {
		p = newPlan(e, d)
		p.from = from
		p.sender.AddLabels(from.Labels)
		return p.takeDelivery()
	})
	if release != nil {
		if err != nil && !IsIntrusion(err) {
			ed.Excuse(id)
		}
		release()
	}
	if err != nil {
		return nil, err
	}
	return p.finishReceipt(), nil
}

// isEmpty reports whether a delivery says nothing about the guest's status.
func isEmpty(d *wire.Delivery) bool {
	return len(d.Reports) == 0 && d.Heartbeat == nil && d.Snapshot == nil
}

// greet says how far an incarnation is stored.
func (ed *Editor) greet(id string, d *wire.Delivery, from Sender) (*wire.Receipt, error) {
	views, err := ed.Table.Read(context.Background(), id)
	if err != nil {
		ed.Excuse(id)
		return nil, err
	}
	incarnation := d.Incarnation
	receipt := &wire.Receipt{Incarnation: incarnation, SnapshotSeq: proto.Uint64(0)}
	for _, v := range views {
		if err := from.checkNames(v.Record, d); err != nil {
			return nil, err
		}
		if sandbox := v.Sandbox(incarnation); sandbox != nil {
			receipt.Acked, receipt.SnapshotSeq = sandbox.Seq, proto.Uint64(sandbox.SnapshotSeq)
			receipt.Superseded = incarnation != v.Owner().Name && incarnation != v.Successor
		}
	}
	return receipt, nil
}

// tryPlainHeartbeat takes in a heartbeat that changes nothing in the record, as nearly all do, with
// no use of the database. It returns nil for any other delivery.
func (ed *Editor) tryPlainHeartbeat(id string, d *wire.Delivery, from Sender) *wire.Receipt {
	if d.Heartbeat == nil || len(d.Reports) > 0 || d.Snapshot != nil || d.SealedPostmortem != nil || d.More {
		return nil
	}
	now := time.Now()
	rec := ed.Table.TryHear(id, wire.ToHeartbeat(d.Heartbeat), func(rec *record.Record) bool {
		owner := rec.Owner()
		isSameRun := d.Incarnation == owner.Name && d.After == owner.Seq && d.Runner == rec.Runner && d.Runner == owner.Runner
		hasCommand := slices.ContainsFunc(rec.Commands, func(c record.Command) bool { return c.AwaitsHandOver(d.Runner, now) || c.AwaitsProof(d.Runner, now) })
		return isSameRun && !owner.StartedEarlier(d.GetRunAgeMs(), now) && rec.Successor == "" && rec.CatchingUpUntil.IsZero() && !hasCommand &&
			from.checkNames(rec, d) == nil && owner.HasLabels(from.Labels) && !rec.HasWaitingEnding(owner.Name)
	})
	if rec == nil {
		return nil
	}
	owner := rec.Owner()
	return &wire.Receipt{Incarnation: owner.Name, Acked: owner.Seq, SnapshotSeq: proto.Uint64(owner.SnapshotSeq)}
}

// plan is the edit that one delivery makes.
type plan struct {
	*edit
	delivery *wire.Delivery
	from     Sender
	receipt  *wire.Receipt

	// sender is the delivery's sandbox as it will be, and stored is that sandbox as it was.
	sender, stored record.Sandbox
	isNew          bool
	role           role

	// fold and essential are the sender's status. fold is nil until they are loaded.
	fold      *report.Fold
	essential []report.Report
	// marked lists the reports that the database has as essential, and taken those to be stored.
	marked, taken []report.Report
	// steps are the statuses that the reports lead through.
	steps                    []report.Document
	runStarted, tookSnapshot bool
	// earlier is the run that the sender's latest has followed, if that happened in this delivery.
	earlier record.Run
}

func newPlan(e *edit, delivery *wire.Delivery) *plan {
	e.correctRunStarts()
	p := &plan{edit: e, delivery: delivery, receipt: &wire.Receipt{Incarnation: delivery.Incarnation}}
	if sandbox := e.next.Sandbox(delivery.Incarnation); sandbox != nil {
		p.sender, p.stored = *sandbox, *sandbox
	} else {
		p.sender, p.isNew = record.Sandbox{Name: delivery.Incarnation, FirstSeen: e.now}, true
	}
	if delivery.Incarnation == e.next.Owner().Name {
		p.role = owner
	}
	return p
}

func (p *plan) takeDelivery() error {
	if err := p.checkSender(); err != nil {
		return err
	}
	d, limit := p.delivery, p.editor.MaxGuests
	// A run that has been let in once may always come back.
	isNewRun := d.Heartbeat != nil && !p.before.Connected && d.Runner != p.next.Runner
	if isNewRun && p.before.Living >= limit {
		return fmt.Errorf("%w: it has %d living guests, which is its limit", ErrFull, limit)
	}
	if p.isNew && isEmpty(d) {
		// This is a post-mortem of an unknown sandbox, so there is no failure for it to go with.
		p.receipt.SealedPostmortemSeq = d.SealedPostmortem.GetSeq()
		return nil
	}
	if p.isNew && !p.charge(&p.rates.Reports, 1) {
		return nil
	}
	if d.Snapshot != nil && !p.charge(&p.rates.Snapshots, max(len(d.Snapshot.Reports), cost(proto.Size(d.Snapshot)))) {
		return nil
	}
	p.chooseRole()
	if p.role == newOwner && p.mustLeaveOwner() {
		p.role = superseded
	}
	if err := p.checkEndingAgainstHeartbeat(); err != nil {
		return err
	}
	return p.carryOut()
}

// charge takes that many reports from a limiter. If it is empty, the receipt tells the guest when to come back.
func (p *plan) charge(limiter *live.RateLimiter, reports int) (allowed bool) {
	wait := limiter.Take(p.before.Now, reports, p.editor.Rate, p.editor.Burst)
	if wait > 0 {
		p.receipt.RetryAfterMs = uint32(max(wait, minRetryAfter).Milliseconds())
	}
	return wait == 0
}

func (p *plan) finishReceipt() *wire.Receipt {
	p.receipt.Acked, p.receipt.SnapshotSeq = p.sender.Seq, proto.Uint64(p.sender.SnapshotSeq)
	p.receipt.Superseded = p.role == superseded && p.next.Sandbox(p.sender.Name) != nil
	return p.receipt
}

// carryOut completes a plan whose role has been chosen.
func (p *plan) carryOut() error {
	if err := p.confirmReplacedOwnersEnding(); err != nil {
		return err
	}
	if len(p.delivery.Reports) > 0 || p.delivery.Snapshot != nil || p.role == newOwner {
		if err := p.loadStatus(); err != nil {
			return err
		}
		p.takeReports()
		p.takeSnapshot()
		p.settleSendersEnding()
		p.essential = report.Essential(p.essential, nil)
		p.recordReportedRun()
		if err := p.storeReports(); err != nil {
			return err
		}
	}
	p.takePostMortem()
	if p.role == newOwner {
		p.retireOwner()
	}
	p.placeSender()
	if !p.role.owns() {
		return nil
	}
	p.takeStatus()
	if p.delivery.Heartbeat != nil {
		p.handOver()
		if !p.statusLags() {
			p.finishProvenRestarts()
		}
	}
	for _, doc := range p.changes() {
		if err := p.queue(doc); err != nil {
			return err
		}
	}
	return nil
}

// takePostMortem keeps the delivery's sealed post-mortem, if it is its sandbox's latest and not too large.
func (p *plan) takePostMortem() {
	sealed := p.delivery.SealedPostmortem
	size := len(sealed.GetAgeFile())
	if sealed.GetSeq() > p.sender.SealedSeq && size > 0 && size <= wire.MaxSealedBytes {
		if !p.charge(&p.rates.Reports, cost(size)) {
			return
		}
		p.sender.SealedSeq, p.sender.SealedAt = sealed.Seq, p.now
		p.rows.SavePostMortem(p.sender.Name, sealed.AgeFile)
	}
	p.receipt.SealedPostmortemSeq = sealed.GetSeq()
}

// statusLags reports whether more reports must come before the status is the guest's present one.
func (p *plan) statusLags() bool {
	backlog := p.delivery.More || p.delivery.After > p.sender.Seq || p.receipt.RetryAfterMs > 0 && len(p.delivery.Reports) > 0
	return backlog && !p.tookSnapshot && p.sender.SnapshotSeq <= p.sender.Seq
}

// takeStatus makes the owner's delivery the guest's status.
func (p *plan) takeStatus() {
	rec, d := p.next, p.delivery
	if p.fold != nil {
		rec.Fold, rec.Essential = p.fold, p.essential
	}
	// Only a heartbeat is a sign of life.
	switch {
	case d.Heartbeat != nil:
		rec.Connected, rec.Runner, rec.FirstHeartbeatBy, rec.Successor = true, d.Runner, time.Time{}, ""
		heartbeat := wire.ToHeartbeat(d.Heartbeat)
		p.heartbeat = &heartbeat
	case p.runStarted, p.role == newOwner:
		// A command's delivery may come just before the run's first.
		p.disconnect()
		rec.Runner, rec.FirstHeartbeatBy = "", p.now.Add(p.editor.OfflineAfter)
	}
	if record.HasExited(rec.Essential) {
		p.disconnect()
		rec.FirstHeartbeatBy, p.heartbeat = time.Time{}, nil
	}
	rec.CatchingUpUntil = time.Time{}
	if p.statusLags() {
		rec.CatchingUpUntil = p.now.Add(CatchUp)
	}
}
