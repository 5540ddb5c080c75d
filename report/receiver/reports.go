package receiver

import (
	"context"
	"fmt"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// loadStatus gives the plan the status of the sender's incarnation. Only the holder's is in memory.
func (p *plan) loadStatus(s *store) (err error) {
	switch id, name := p.guest.id, p.incarnation.Name; {
	case p.role == holder:
		p.marked = p.guest.essential
		p.essential = slices.Clip(p.marked)
	case !p.isNew:
		if p.marked, err = s.essentialReports(id, name); err == nil && len(p.marked) == 0 {
			// Version 1 of the tables marked the holder's alone.
			p.taken, err = s.reports(context.Background(), id, name, 0, allReports)
			p.taken = report.Essential(p.taken, nil)
		}
		if p.essential = slices.Concat(p.marked, p.taken); len(p.essential) == 0 && p.role == newHolder {
			// Its reports have been dropped, so the guest must send them again.
			p.incarnation.Seq, p.incarnation.snapshotSeq = 0, 0
		}
	}
	p.fold = foldOf(p.essential)
	p.noteStep()
	return err
}

func (p *plan) takeReports() {
	if p.delivery.After > p.incarnation.Seq {
		// The receiver lacks what the sender takes for stored, so the sender must go back.
		return
	}
	for _, message := range p.delivery.Reports {
		if message.Seq <= p.incarnation.Seq {
			continue
		}
		if !p.withinRate(&p.guest.reportRate, 1) {
			return
		}
		p.taken = append(p.taken, p.take(message))
		p.incarnation.Seq = message.Seq
	}
}

// take returns what is to be stored for a new report: itself, or a notice of its refusal.
func (p *plan) take(message *wire.Report) report.Report {
	r := wire.ToReport(p.incarnation.Name, message)
	reason := oversize(message)
	// A report that a snapshot has overtaken is only history.
	if reason == "" && r.Seq > p.incarnation.snapshotSeq && !p.advance(r) {
		reason = fmt.Sprintf("the guest's status would hold more than %d facts", p.options.MaxFacts)
	}
	if reason != "" {
		p.receipt.Refusals = append(p.receipt.Refusals, &wire.Refusal{Seq: r.Seq, Reason: reason})
		return refusalNotice(r, reason)
	}
	if r.Kind == report.KindCommand && r.Command != nil {
		p.recordOutcome(*r.Command)
	}
	return r
}

// takeSnapshot replaces the status with the sender's own. The reports in it that are
// new are first applied to the old status, to find the changes on the way.
func (p *plan) takeSnapshot() {
	snapshot, known := p.delivery.Snapshot, max(p.incarnation.Seq, p.incarnation.snapshotSeq)
	if snapshot == nil || snapshot.Seq < known {
		return
	}
	var reports []report.Report
	for _, message := range snapshot.Reports {
		if oversize(message) == "" {
			reports = append(reports, wire.ToReport(p.incarnation.Name, message))
		}
	}
	for _, r := range reports {
		if r.Seq > known && p.advance(r) && r.Kind == report.KindCommand && r.Command != nil {
			p.recordOutcome(*r.Command)
		}
	}
	p.fold, p.essential = &report.Fold{}, nil
	for _, r := range reports {
		if p.foldIn(r) && !hasSeq(p.marked, r.Seq) && !hasSeq(p.taken, r.Seq) {
			p.taken = append(p.taken, r)
		}
	}
	p.noteStep()
	p.incarnation.snapshotSeq, p.tookSnapshot = snapshot.Seq, true
}

func hasSeq(reports []report.Report, seq uint64) bool {
	return slices.ContainsFunc(reports, func(r report.Report) bool { return r.Seq == seq })
}

// advance is foldIn for a report that is news.
func (p *plan) advance(r report.Report) bool {
	if !p.foldIn(r) {
		return false
	}
	p.runStarted = p.runStarted || r.Kind == report.KindRunStarted
	if r.Kind != report.KindNotice && r.Kind != report.KindWarning && r.Kind != report.KindWarningCleared {
		p.noteStep()
	}
	return true
}

// foldIn applies r to the status, unless that would make it too large.
func (p *plan) foldIn(r report.Report) bool {
	before := p.fold.Size()
	p.fold.Apply(r)
	if p.fold.Size() > max(before, p.options.MaxFacts) && !aboutTheRun(r) {
		p.fold = foldOf(p.essential)
		return false
	}
	p.essential = append(p.essential, r)
	return true
}

// planReports stores the reports, and moves the marks that keep retention away from
// those that the status rests on.
func (p *plan) planReports() error {
	if p.fold == nil {
		return nil
	}
	id := p.guest.id
	needed := make(map[uint64]bool, len(p.essential))
	for _, r := range p.essential {
		needed[r.Seq] = true
	}
	for _, r := range p.marked {
		if !needed[r.Seq] {
			p.writes = append(p.writes, releaseReport(id, r))
		}
	}
	for _, r := range p.taken {
		insert, err := addReport(id, r, needed[r.Seq], p.now)
		if err != nil {
			return err
		}
		p.writes = append(p.writes, insert)
	}
	// Counting rows is the costly part, so it is done once in a while.
	keep := p.options.KeepReports
	if every := uint64(keep/16 + 1); p.incarnation.Seq/every != p.stored.Seq/every || p.tookSnapshot {
		p.writes = append(p.writes, trimReports(id, p.incarnation.Name, keep))
	}
	if latest := p.guest.current().ordinal; len(p.taken) > 0 && latest-p.incarnation.ordinal >= incarnationsWithReports {
		p.writes = append(p.writes, dropEarlyReports(id, latest))
	}
	return nil
}
