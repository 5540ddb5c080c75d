package receiver

import (
	"fmt"
	"slices"
	"time"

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
	if len(delivery.Reports) == 0 && delivery.Heartbeat == nil && delivery.Snapshot == nil {
		return r.greet(id, delivery.Incarnation), nil
	}
	stored := r.beginStoring(id, delivery)
	defer func() { stored(err) }()
	g, err := r.lockForWriting(id)
	if err != nil {
		r.options.Logger.Error("cannot take a new guest", "guest", id, "error", err)
		return nil, err
	}
	defer g.writing.Unlock()

	p := r.newPlan(g, delivery)
	if !p.withinRates() {
		return p.finishReceipt(), nil
	}
	p.claim()
	if err := r.carryOut(p); err != nil {
		return nil, fmt.Errorf("cannot store the delivery: %w", err)
	}
	return p.finishReceipt(), nil
}

// greet says how far an incarnation is stored.
func (r *Receiver) greet(id, name string) *wire.Receipt {
	receipt := &wire.Receipt{Incarnation: name, SnapshotSeq: new(uint64)}
	view(r, id, func(g *guest) bool {
		i := g.incarnationIndex(name)
		if i >= 0 {
			receipt.Acked, *receipt.SnapshotSeq = g.incarnations[i].Seq, g.incarnations[i].snapshotSeq
			receipt.Superseded = name != g.current().Name && name != g.successor
		}
		return i >= 0
	})
	return receipt
}

// plan is what one delivery changes. It is worked out aside, written, and only
// then applied, so that memory never gets ahead of the disk.
type plan struct {
	options  *Options
	guest    *guest
	delivery *wire.Delivery
	now      time.Time
	// before is how the guest stood when the delivery came.
	before standing

	// incarnation is the sender's as it will be, and stored as it is on disk.
	incarnation, stored Incarnation
	isNew               bool
	role                role

	// fold and essential are the sender's incarnation's. fold is nil until they are loaded.
	fold      *report.Fold
	essential []report.Report
	// marked lists the reports that the database has as essential, and taken those to be stored.
	marked, taken []report.Report
	// steps are the statuses that the reports lead through.
	steps                    []report.Document
	runStarted, tookSnapshot bool
	commands                 []Command
	news                     []*news

	writes  []statement
	receipt *wire.Receipt
}

// standing is the part of a guest that Receiver.mu guards, as a plan needs it.
type standing struct {
	// runIsAlive takes a whole status to find, so it is set only for a command's delivery, which alone needs it.
	runIsAlive bool
	queued     headline
	heldBack   bool
}

func (r *Receiver) newPlan(g *guest, delivery *wire.Delivery) *plan {
	p := &plan{
		options: &r.options, guest: g, delivery: delivery,
		commands: slices.Clone(g.commands), receipt: &wire.Receipt{Incarnation: delivery.Incarnation},
	}
	r.mu.Lock()
	p.now = r.now()
	p.before = standing{runIsAlive: !p.isFromRun() && g.runIsAlive(p.now), queued: g.queued, heldBack: g.heldBack}
	r.mu.Unlock()
	if i := g.incarnationIndex(delivery.Incarnation); i >= 0 {
		p.incarnation, p.stored = g.incarnations[i], g.incarnations[i]
	} else {
		p.incarnation, p.isNew = Incarnation{Name: delivery.Incarnation, FirstSeen: p.now.UTC()}, true
	}
	if delivery.Incarnation == g.current().Name {
		p.role = holder
	}
	return p
}

// withinRates charges for a new incarnation and for a snapshot. A snapshot has a limiter
// of its own, since the backlog that it overtakes uses up the other.
func (p *plan) withinRates() bool {
	snapshot := p.delivery.Snapshot
	return (!p.isNew || p.withinRate(&p.guest.reportRate, 1)) &&
		(snapshot == nil || p.withinRate(&p.guest.snapshotRate, max(1, len(snapshot.Reports))))
}

// withinRate charges for that many reports, or tells the guest when to come back.
func (p *plan) withinRate(limiter *rateLimiter, reports int) bool {
	wait := limiter.take(p.now, reports, p.options.Rate, p.options.Burst)
	if wait > 0 {
		p.receipt.RetryAfterMs = uint32(max(wait, minRetryAfter).Milliseconds())
	}
	return wait == 0
}

func (p *plan) finishReceipt() *wire.Receipt {
	p.receipt.Acked, p.receipt.SnapshotSeq = p.incarnation.Seq, new(p.incarnation.snapshotSeq)
	p.receipt.Superseded = p.role == superseded && p.incarnation.ordinal != 0
	return p.receipt
}

// carryOut completes a plan whose role is settled, writes it and applies it.
func (r *Receiver) carryOut(p *plan) error {
	if len(p.delivery.Reports) > 0 || p.delivery.Snapshot != nil || p.role == newHolder {
		if err := p.loadStatus(r.store); err != nil {
			return err
		}
		p.takeReports()
		p.takeSnapshot()
		p.essential = report.Essential(p.essential, nil)
		p.noteReportedRun()
	}
	p.planIncarnation()
	if err := p.planReports(); err != nil {
		return err
	}
	if p.role.holds() && p.delivery.Heartbeat != nil {
		p.handOver(p.delivery.Runner)
	}
	if err := r.planNews(p); err != nil {
		return err
	}
	if err := r.store.write(p.writes...); err != nil {
		return err
	}
	r.apply(p)
	return nil
}

// statusLags reports whether more is to come before the status is the guest's own.
func (p *plan) statusLags() bool {
	backlog := p.delivery.More || p.delivery.After > p.incarnation.Seq || p.receipt.RetryAfterMs > 0
	return backlog && !p.tookSnapshot && p.incarnation.snapshotSeq <= p.incarnation.Seq
}

// apply makes memory reflect a plan that has been written.
func (r *Receiver) apply(p *plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, now := p.guest, r.now()
	g.commands = p.commands
	turn := g.heartbeat.Turn
	p.applyRole()
	if p.role.holds() {
		p.applyToHolder(now)
	}
	for _, item := range p.news {
		r.enqueue(item)
	}
	if len(p.writes) > 0 || g.timeState(now) != g.shown || !sameTurn(turn, g.heartbeat.Turn) {
		r.publish(g, now)
	} else {
		g.changed.fire()
	}
}

func (p *plan) applyToHolder(now time.Time) {
	g, d := p.guest, p.delivery
	g.lastSeen = now
	if p.fold != nil {
		g.fold, g.essential = p.fold, p.essential
	}
	if p.role == newHolder {
		g.samples = nil
	}
	switch {
	case d.Heartbeat != nil:
		g.hear(now, now.Add(p.options.OfflineAfter), d.Runner, wire.ToHeartbeat(d.Heartbeat))
	case p.runStarted, p.role == newHolder:
		// Only a heartbeat is a sign of life. A command may be just ahead of this run's first.
		g.aliveUntil, g.heardUntil, g.heartbeat = time.Time{}, time.Time{}, report.Heartbeat{}
		g.firstHeartbeatBy = now.Add(p.options.OfflineAfter)
	}
	g.catchingUpUntil = time.Time{}
	if p.statusLags() {
		g.catchingUpUntil = now.Add(catchUp)
	}
}

func sameTurn(a, b *report.Turn) bool {
	return a == b || a != nil && b != nil && *a == *b
}
