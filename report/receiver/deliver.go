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
	// Reports are kept for a guest's latest few incarnations, and names for many
	// more, since a forgotten one that spoke again would pass for a replacement.
	incarnationsWithReports = 8
	incarnationsRemembered  = 256
)

// Deliver is for transports. It takes in a delivery from a guest that
// [Receiver.Admit] has let in, and returns once what the receipt acknowledges is on disk.
func (r *Receiver) Deliver(id string, delivery *wire.Delivery) (*wire.Receipt, error) {
	if r.closed() {
		return nil, ErrClosed
	}
	if err := checkDelivery(delivery); err != nil {
		return nil, err
	}
	g, err := r.lockForWriting(id)
	if err != nil {
		r.options.Logger.Error("cannot take a new guest", "guest", id, "error", err)
		return nil, err
	}
	defer g.writing.Unlock()

	p := r.newPlan(g, delivery)
	if !p.findIncarnation() {
		return p.receipt, nil
	}
	if err := p.takeReports(); err != nil {
		return nil, err
	}
	if p.isCurrent && delivery.Heartbeat != nil {
		p.handOver(delivery.Runner)
	}
	if err := r.store.write(p.writes...); err != nil {
		return nil, fmt.Errorf("cannot store the delivery: %w", err)
	}
	r.apply(p)
	return p.receipt, nil
}

// plan is what one delivery changes. It is worked out aside, written, and only
// then applied, so that memory never gets ahead of the disk.
type plan struct {
	options  *Options
	guest    *guest
	delivery *wire.Delivery
	now      time.Time

	incarnation      Incarnation
	isNew, isCurrent bool
	essential        []report.Report
	// fold is nil while the status is unchanged.
	fold       *report.Fold
	commands   []Command
	runStarted bool

	writes  []statement
	receipt *wire.Receipt
}

func (r *Receiver) newPlan(g *guest, delivery *wire.Delivery) *plan {
	return &plan{
		options: &r.options, guest: g, delivery: delivery, now: time.Now(),
		commands: slices.Clone(g.commands), receipt: &wire.Receipt{Incarnation: delivery.Incarnation},
	}
}

// withinRate spends one report's allowance, or tells the guest when to come back.
func (p *plan) withinRate() bool {
	wait := p.guest.allowance.take(p.now, p.options.Rate, p.options.Burst)
	if wait > 0 {
		p.receipt.RetryAfterMs = uint32(max(wait, minRetryAfter).Milliseconds())
	}
	return wait == 0
}

// findIncarnation makes the one that the receiver met last the current one. That
// needs no clock, and leaves an earlier one no way back.
func (p *plan) findIncarnation() (ok bool) {
	g := p.guest
	if i := g.incarnationIndex(p.delivery.Incarnation); i >= 0 {
		p.incarnation, p.isCurrent = g.incarnations[i], i == len(g.incarnations)-1
		if p.isCurrent {
			p.essential = slices.Clip(g.essential)
		}
		p.receipt.Acked, p.receipt.Superseded = p.incarnation.Seq, !p.isCurrent
		return true
	}
	if !p.withinRate() {
		return false
	}
	p.incarnation = Incarnation{Name: p.delivery.Incarnation, FirstSeen: p.now.UTC(), ordinal: g.current().ordinal + 1}
	p.isNew, p.isCurrent, p.fold = true, true, &report.Fold{}
	p.writes = addIncarnation(g.id, p.incarnation)
	return true
}

func (p *plan) takeReports() error {
	if p.delivery.After > p.incarnation.Seq {
		// The receiver lacks what the sender takes for stored, so the sender must go back.
		return nil
	}
	var taken []report.Report
	for _, message := range p.delivery.Reports {
		if message.Seq <= p.incarnation.Seq {
			continue
		}
		if !p.withinRate() {
			break
		}
		taken = append(taken, p.take(message))
		p.incarnation.Seq = message.Seq
	}
	if len(taken) == 0 {
		return nil
	}
	p.receipt.Acked = p.incarnation.Seq
	return p.planWrites(taken)
}

// take returns what is to be stored for a new report: itself, or a notice of its refusal.
func (p *plan) take(message *wire.Report) report.Report {
	r := wire.ToReport(p.incarnation.Name, message)
	reason := oversize(message)
	if reason == "" && p.isCurrent && !p.foldIn(r) {
		reason = fmt.Sprintf("the guest's status would hold more than %d facts", p.options.MaxFacts)
	}
	if reason != "" {
		p.receipt.Refusals = append(p.receipt.Refusals, &wire.Refusal{Seq: r.Seq, Reason: reason})
		return refusalNotice(r, reason)
	}
	if r.Kind == report.KindCommand && r.Command != nil {
		p.recordOutcome(*r.Command)
	}
	p.runStarted = p.runStarted || r.Kind == report.KindRunStarted
	return r
}

// foldIn applies r to the status, unless that would make it too large.
func (p *plan) foldIn(r report.Report) bool {
	if p.fold == nil {
		p.fold = foldOf(p.essential)
	}
	before := p.fold.Size()
	p.fold.Apply(r)
	if p.fold.Size() > max(before, p.options.MaxFacts) && !aboutTheRun(r) {
		p.fold = foldOf(p.essential)
		return false
	}
	p.essential = append(p.essential, r)
	return true
}

// planWrites stores the reports, and moves the marks that keep retention away from
// those that the status rests on.
func (p *plan) planWrites(taken []report.Report) error {
	id := p.guest.id
	candidates := p.essential
	p.essential = report.Essential(candidates, nil)
	needed := make(map[uint64]bool, len(p.essential))
	for _, r := range p.essential {
		needed[r.Seq] = true
	}
	for _, r := range candidates {
		if r.Seq < taken[0].Seq && !needed[r.Seq] {
			p.writes = append(p.writes, releaseReport(id, r))
		}
	}
	for _, r := range taken {
		insert, err := addReport(id, r, needed[r.Seq], p.now)
		if err != nil {
			return err
		}
		p.writes = append(p.writes, insert)
	}
	p.writes = append(p.writes, saveCursor(id, p.incarnation))
	// Counting rows is the costly part, so it is done once in a while.
	keep := p.options.KeepReports
	if every := uint64(keep/16 + 1); p.incarnation.Seq/every != (taken[0].Seq-1)/every {
		p.writes = append(p.writes, trimReports(id, p.incarnation.Name, keep))
	}
	if p.guest.current().ordinal-p.incarnation.ordinal >= incarnationsWithReports {
		p.writes = append(p.writes, dropEarlyReports(id, p.guest.current()))
	}
	return nil
}

// apply makes memory reflect a plan that has been written.
func (r *Receiver) apply(p *plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, now := p.guest, time.Now()
	g.commands = p.commands
	if p.isNew {
		g.incarnations = append(g.incarnations[max(0, len(g.incarnations)+1-incarnationsRemembered):], p.incarnation)
		g.aliveUntil, g.heardUntil, g.heartbeat, g.samples = time.Time{}, time.Time{}, report.Heartbeat{}, nil
	} else {
		g.incarnations[g.incarnationIndex(p.incarnation.Name)] = p.incarnation
	}
	turn := g.heartbeat.Turn
	if p.isCurrent {
		p.applyToCurrent(now)
	}
	if len(p.writes) > 0 || g.timeState(now) != g.shown || !sameTurn(turn, g.heartbeat.Turn) {
		r.publish(g, now)
	} else {
		g.changed.fire()
	}
}

func (p *plan) applyToCurrent(now time.Time) {
	g, d := p.guest, p.delivery
	g.lastSeen = now
	if p.fold != nil {
		g.fold, g.essential = p.fold, p.essential
	}
	// A run's start may arrive by way of a gate, ahead of the run's first heartbeat.
	if p.runStarted || d.Heartbeat != nil {
		g.aliveUntil = now.Add(p.options.OfflineAfter)
		g.heartbeat = wire.ToHeartbeat(d.Heartbeat)
	}
	if d.Heartbeat != nil && d.Runner != "" {
		g.runner, g.heardUntil = d.Runner, g.aliveUntil
	}
	if memory := g.heartbeat.Memory; d.Heartbeat != nil && memory != nil {
		g.sample(now, *memory)
	}
	g.catchingUpUntil = time.Time{}
	if d.More || d.After > p.incarnation.Seq || p.receipt.RetryAfterMs > 0 {
		g.catchingUpUntil = now.Add(catchUp)
	}
}

func sameTurn(a, b *report.Turn) bool {
	return a == b || a != nil && b != nil && *a == *b
}
