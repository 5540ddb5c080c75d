package receiver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// loadStatus gives the plan the status of the sender's incarnation. Only the holder's is in the record.
func (p *plan) loadStatus() (err error) {
	switch id, name := p.next.id, p.sender.Name; {
	case p.role == holder:
		p.marked = p.next.essential
		p.essential = slices.Clip(p.marked)
	case !p.isNew:
		if p.marked, err = p.r.reportsWhere(p.ctx, id, name, essentialOnly); err == nil && len(p.marked) == 0 {
			// Version 1 of the tables marked the holder's alone.
			p.taken, err = p.r.reportsWhere(p.ctx, id, name, everyReport)
			p.taken = report.Essential(p.taken, nil)
		}
		if p.essential = slices.Concat(p.marked, p.taken); len(p.essential) == 0 && p.role == newHolder {
			// Its reports have been dropped, so the guest must send them again.
			p.sender.Seq, p.sender.SnapshotSeq = 0, 0
		}
	}
	p.fold = foldOf(p.essential)
	p.noteStep()
	return err
}

func (p *plan) takeReports() {
	if p.delivery.After > p.sender.Seq {
		// The receiver lacks what the sender takes for stored, so the sender must go back.
		return
	}
	for _, message := range p.delivery.Reports {
		if message.Seq <= p.sender.Seq {
			continue
		}
		if !p.withinRate(&p.guest.reportRate, cost(proto.Size(message))) {
			return
		}
		p.taken = append(p.taken, p.take(message))
		p.sender.Seq = message.Seq
	}
}

// take returns what is to be stored for a new report: itself, or a notice of its refusal.
func (p *plan) take(message *wire.Report) report.Report {
	r, reason := p.decode(message)
	// A report that a snapshot has overtaken is only history.
	if reason == "" && r.Seq > p.sender.SnapshotSeq {
		reason = p.advance(r)
	}
	if reason != "" {
		p.receipt.Refusals = append(p.receipt.Refusals, &wire.Refusal{Seq: r.Seq, Reason: reason})
		return refusalNotice(r, reason)
	}
	p.recordOutcome(r)
	p.noteFailure(r)
	p.afterwards = append(p.afterwards, func() { p.r.metrics.noteReport(r) })
	return r
}

// decode also says which limit on size the report breaks, if any.
func (p *plan) decode(message *wire.Report) (r report.Report, reason string) {
	if reason = oversize(message, p.r.options.MaxFacts); reason != "" {
		message = &wire.Report{Seq: message.Seq, At: message.At}
	}
	return clipLists(wire.ToReport(p.sender.Name, message)), reason
}

// takeSnapshot replaces the status with the sender's own. The reports in it that are
// new are first applied to the old status, to find the changes on the way.
func (p *plan) takeSnapshot() {
	snapshot, known := p.delivery.Snapshot, max(p.sender.Seq, p.sender.SnapshotSeq)
	if snapshot == nil || snapshot.Seq < known {
		return
	}
	var reports []report.Report
	for _, message := range snapshot.Reports {
		if r, reason := p.decode(message); reason == "" {
			reports = append(reports, r)
		}
	}
	for _, r := range reports {
		if r.Seq > known && p.advance(r) == "" {
			p.recordOutcome(r)
		}
	}
	p.fold, p.essential = &report.Fold{}, nil
	for _, r := range reports {
		if p.foldIn(r) == "" && !hasSeq(p.marked, r.Seq) && !hasSeq(p.taken, r.Seq) {
			p.taken = append(p.taken, r)
		}
	}
	p.noteStep()
	p.sender.SnapshotSeq, p.tookSnapshot = snapshot.Seq, true
}

func hasSeq(reports []report.Report, seq uint64) bool {
	return slices.ContainsFunc(reports, func(r report.Report) bool { return r.Seq == seq })
}

// advance is foldIn for a report that is news.
func (p *plan) advance(r report.Report) (refusal string) {
	restarted := isRestart(p.essential, r)
	if refusal = p.foldIn(r); refusal != "" {
		return refusal
	}
	if restarted {
		p.afterwards = append(p.afterwards, p.r.metrics.restarts.Inc)
	}
	p.runStarted = p.runStarted || r.Kind == report.KindRunStarted
	if r.Kind != report.KindNotice && r.Kind != report.KindWarning && r.Kind != report.KindWarningCleared {
		p.noteStep()
		p.followCommands(r)
	}
	return ""
}

// foldIn applies r to the status, or says why that would make it too large.
func (p *plan) foldIn(r report.Report) (refusal string) {
	if weight(r) > lightWeight {
		p.essential = report.Essential(p.essential, nil)
		if total := weight(report.Essential(append(slices.Clip(p.essential), r), nil)...); total > maxStatusWeight && !aboutTheRun(r) {
			return fmt.Sprintf("the guest's status would take more than %d bytes", maxStatusWeight)
		}
	}
	before, limit := p.fold.Size(), p.r.options.MaxFacts
	if p.fold.Apply(r); p.fold.Size() > max(before, limit) && !aboutTheRun(r) {
		p.fold = foldOf(p.essential)
		return fmt.Sprintf("the guest's status would hold more than %d facts", limit)
	}
	p.essential = append(p.essential, r)
	return ""
}

// storeReports stores those that were taken, and moves the marks that keep retention away from
// those that the status rests on.
func (p *plan) storeReports() error {
	id, x := p.next.id, &p.sender
	needed := make(map[uint64]bool, len(p.essential))
	for _, r := range p.essential {
		needed[r.Seq] = true
	}
	for _, r := range p.marked {
		if !needed[r.Seq] {
			p.writes = append(p.writes, sqlf(`UPDATE clawguest_reports SET essential = 0 WHERE guest = $1 AND incarnation = $2 AND seq = $3`, id, x.Name, r.Seq))
		}
	}
	for _, r := range p.taken {
		body, err := json.Marshal(r)
		if err != nil {
			return fmt.Errorf("%w: report %d: %w", ErrInvalid, r.Seq, err)
		}
		var class string
		if r.Failure != nil {
			class = label(r.Failure.Class)
		}
		// A snapshot may have brought the same report before.
		p.writes = append(p.writes, sqlf(insertReport+replaceReport, id, x.Name, r.Seq, p.now.UnixMilli(), flag(needed[r.Seq]), string(body), class))
		x.Untrimmed += cost(len(body))
	}
	// Counting rows is the costly part, so it is done once in a while.
	if keep := p.r.options.KeepReports; x.Untrimmed > keep/16 || p.tookSnapshot {
		p.writes, x.Untrimmed = append(p.writes, trimHistory(id, x.Name, keep)...), 0
	}
	return nil
}

const (
	insertReport  = `INSERT INTO clawguest_reports VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (guest, incarnation, seq) `
	replaceReport = `DO UPDATE SET received = excluded.received, essential = excluded.essential, body = excluded.body, class = excluded.class`

	// These choose among a sandbox's reports.
	everyReport      = `seq > 0`
	essentialOnly    = `essential = 1`
	failuresAndCures = `(class != '' OR body LIKE '%"recovery":%')`
)

// reportsWhere returns those of a sandbox's reports that meet a condition, in order.
func (r *Receiver) reportsWhere(ctx context.Context, id, incarnation, condition string) ([]report.Report, error) {
	return r.queryReports(ctx, id, sqlf(`SELECT body FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND `+condition+` ORDER BY seq`, id, incarnation))
}

func (r *Receiver) queryReports(ctx context.Context, id string, q statement) ([]report.Report, error) {
	var body []byte
	reports := []report.Report{}
	err := r.store.Query(ctx, q, []any{&body}, func() error {
		reports = append(reports, report.Report{})
		return parse(id, "clawguest_reports", body, &reports[len(reports)-1])
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the reports of %q: %w", id, err)
	}
	return reports, nil
}
