package receiver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// catchUp is how long announcements wait for the rest of a backlog.
	catchUp = 5 * time.Second
	// minRetryAfter makes a guest that is over its rate come back with a batch.
	minRetryAfter = 200 * time.Millisecond
)

// Deliver is for transports. It takes in a delivery from a guest that
// [Receiver.Admit] has let in, and returns once what the receipt acknowledges is on disk.
func (r *Receiver) Deliver(id string, delivery *wire.Delivery) (receipt *wire.Receipt, err error) {
	if r.closed() {
		return nil, ErrClosed
	}
	if err := checkDelivery(delivery); err != nil {
		return nil, err
	}
	if receipt := r.hearQuickly(id, delivery); receipt != nil {
		r.metrics.heartbeats.Inc()
		return receipt, nil
	}
	if err := r.checkNotCutOff(); err != nil {
		return nil, err
	}
	if len(delivery.Reports) == 0 && delivery.Heartbeat == nil && delivery.Snapshot == nil && delivery.SealedPostmortem == nil {
		return r.greet(id, delivery.Incarnation)
	}
	began, stored := time.Now(), r.beginStoring(id, delivery)
	err = r.update(context.Background(), id, func(e *edit) error {
		p := newPlan(e, delivery)
		receipt = p.receipt
		defer p.finishReceipt()
		return p.takeDelivery()
	})
	stored(err)
	r.metrics.noteDelivery(delivery, time.Since(began), err)
	switch {
	case errors.Is(err, ErrFull):
		r.logRefusal(id, "refused a guest, since the hub has as many living ones as it allows; raise --max-guests")
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("cannot store the delivery: %w", err)
	default:
		return receipt, nil
	}
}

// greet says how far an incarnation is stored.
func (r *Receiver) greet(id, name string) (*wire.Receipt, error) {
	receipt := &wire.Receipt{Incarnation: name, SnapshotSeq: new(uint64)}
	readings, err := r.fetch(context.Background(), id)
	if err != nil {
		r.excuse(id)
		return nil, err
	}
	for _, s := range readings {
		if x := s.sandbox(name); x != nil {
			receipt.Acked, *receipt.SnapshotSeq = x.Seq, x.SnapshotSeq
			receipt.Superseded = name != s.holder().Name && name != s.Successor
		}
	}
	return receipt, nil
}

// plan is the edit that one delivery makes.
type plan struct {
	*edit
	delivery *wire.Delivery
	receipt  *wire.Receipt

	// sender is the delivery's sandbox as it will be, and stored as it was.
	sender, stored sandbox
	isNew          bool
	role           role

	// fold and essential are the sender's. fold is nil until they are loaded.
	fold      *report.Fold
	essential []report.Report
	// marked lists the reports that the database has as essential, and taken those to be stored.
	marked, taken []report.Report
	// steps are the statuses that the reports lead through.
	steps                    []report.Document
	runStarted, tookSnapshot bool
}

func newPlan(e *edit, delivery *wire.Delivery) *plan {
	e.correctRunStarts()
	p := &plan{edit: e, delivery: delivery, receipt: &wire.Receipt{Incarnation: delivery.Incarnation}}
	if x := e.next.sandbox(delivery.Incarnation); x != nil {
		p.sender, p.stored = *x, *x
	} else {
		p.sender, p.isNew = sandbox{Incarnation: Incarnation{Name: delivery.Incarnation, FirstSeen: e.now}}, true
	}
	if delivery.Incarnation == e.next.holder().Name {
		p.role = holder
	}
	return p
}

func (p *plan) takeDelivery() error {
	d := p.delivery
	switch {
	case p.isFull && d.Heartbeat != nil && !p.before.Connected && d.Runner != p.next.Runner:
		// A run that has been let in once may always come back.
		return fmt.Errorf("%w: it has %d living guests, which is its limit", ErrFull, p.r.options.MaxGuests)
	case p.isNew && len(d.Reports) == 0 && d.Heartbeat == nil && d.Snapshot == nil:
		// This is a post-mortem of a sandbox that is not on record, so it has no failure to go with.
		p.receipt.SealedPostmortemSeq = d.SealedPostmortem.GetSeq()
		return nil
	case !p.withinRates():
		return nil
	}
	p.claim()
	return p.carryOut()
}

// withinRates charges for a new incarnation and for a snapshot. A snapshot has a limiter
// of its own, since the backlog that it overtakes uses up the other.
func (p *plan) withinRates() bool {
	snapshot := p.delivery.Snapshot
	return (!p.isNew || p.withinRate(&p.guest.reportRate, 1)) &&
		(snapshot == nil || p.withinRate(&p.guest.snapshotRate, max(len(snapshot.Reports), cost(proto.Size(snapshot)))))
}

// withinRate charges for that many reports, or tells the guest when to come back.
func (p *plan) withinRate(limiter *rateLimiter, reports int) bool {
	wait := limiter.take(p.before.now, reports, p.r.options.Rate, p.r.options.Burst)
	if wait > 0 {
		p.receipt.RetryAfterMs = uint32(max(wait, minRetryAfter).Milliseconds())
	}
	return wait == 0
}

func (p *plan) finishReceipt() {
	p.receipt.Acked, p.receipt.SnapshotSeq = p.sender.Seq, new(p.sender.SnapshotSeq)
	p.receipt.Superseded = p.role == superseded && p.next.sandbox(p.sender.Name) != nil
}

// carryOut completes a plan whose role is settled.
func (p *plan) carryOut() error {
	if len(p.delivery.Reports) > 0 || p.delivery.Snapshot != nil || p.role == newHolder {
		if err := p.loadStatus(); err != nil {
			return err
		}
		p.takeReports()
		p.takeSnapshot()
		p.essential = report.Essential(p.essential, nil)
		p.noteReportedRun()
		if err := p.storeReports(); err != nil {
			return err
		}
	}
	p.takeSealed()
	if p.role == newHolder {
		p.retireHolder()
	}
	p.placeSender()
	if !p.role.holds() {
		return nil
	}
	p.takeStatus()
	if p.delivery.Heartbeat != nil {
		p.handOver()
	}
	for _, doc := range p.changes() {
		if err := p.queue(doc); err != nil {
			return err
		}
	}
	return nil
}

// statusLags reports whether more is to come before the status is the guest's own.
func (p *plan) statusLags() bool {
	backlog := p.delivery.More || p.delivery.After > p.sender.Seq || p.receipt.RetryAfterMs > 0 && len(p.delivery.Reports) > 0
	return backlog && !p.tookSnapshot && p.sender.SnapshotSeq <= p.sender.Seq
}

// takeStatus makes the holder's delivery the guest's status.
func (p *plan) takeStatus() {
	rec, d := p.next, p.delivery
	if p.fold != nil {
		rec.fold, rec.essential = p.fold, p.essential
	}
	// Only a heartbeat is a sign of life.
	switch {
	case d.Heartbeat != nil:
		rec.Connected, rec.Runner, rec.FirstHeartbeatBy, rec.Successor = true, d.Runner, time.Time{}, ""
		p.heartbeat = new(wire.ToHeartbeat(d.Heartbeat))
	case p.runStarted, p.role == newHolder:
		// A command may be just ahead of this run's first.
		p.disconnect()
		rec.Runner, rec.FirstHeartbeatBy = "", p.now.Add(p.r.options.OfflineAfter)
	}
	if hasExited(rec.essential) {
		p.disconnect()
		rec.FirstHeartbeatBy, p.heartbeat = time.Time{}, nil
	}
	if rec.CatchingUpUntil = (time.Time{}); p.statusLags() {
		rec.CatchingUpUntil = p.now.Add(catchUp)
	}
}
