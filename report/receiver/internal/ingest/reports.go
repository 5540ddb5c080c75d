package ingest

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// loadStatus gives the plan the status of the sender's incarnation. Only the owner's is in the record.
func (p *plan) loadStatus() error {
	switch {
	case p.role == owner:
		p.marked = p.next.Essential
	case !p.isNew:
		reports, marked, err := p.editor.Store.EssentialReports(p.ctx, p.next.ID, p.sender.Name)
		if err != nil {
			return err
		}
		if marked {
			p.marked = reports
		} else {
			// Storing them again marks them.
			p.taken = reports
		}
		if len(reports) == 0 && p.role == newOwner {
			// Its reports have been dropped, so the guest must send them again.
			p.sender.Seq, p.sender.SnapshotSeq = 0, 0
		}
	}
	p.essential = slices.Concat(p.marked, p.taken)
	p.fold = record.FoldOf(p.essential)
	p.recordStep()
	return nil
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
		if !p.charge(&p.rates.Reports, cost(proto.Size(message))) {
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
	p.recordFailure(r)
	p.afterwards = append(p.afterwards, func() { p.editor.Observer.ReportStored(r) })
	return r
}

// decode converts a report, and says which limit on size it breaks, if any.
func (p *plan) decode(message *wire.Report) (r report.Report, reason string) {
	reason = oversize(message, p.editor.MaxFacts)
	if reason != "" {
		message = &wire.Report{Seq: message.Seq, At: message.At}
	}
	return withoutClaims(clipLists(wire.ToReport(p.sender.Name, message))), reason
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
		if r.Seq <= known {
			continue
		}
		if refusal := p.advance(r); refusal == "" {
			p.recordOutcome(r)
		}
	}
	p.fold, p.essential = &report.Fold{}, nil
	for _, r := range reports {
		refusal := p.foldIn(r)
		if refusal == "" && !hasSeq(p.marked, r.Seq) && !hasSeq(p.taken, r.Seq) {
			p.taken = append(p.taken, r)
		}
	}
	p.recordStep()
	p.sender.SnapshotSeq, p.tookSnapshot = snapshot.Seq, true
}

func hasSeq(reports []report.Report, seq uint64) bool {
	return slices.ContainsFunc(reports, func(r report.Report) bool { return r.Seq == seq })
}

// advance folds in a report that the receiver has not had before, and acts on it.
func (p *plan) advance(r report.Report) string {
	restarted := isRestart(p.essential, r)
	if r.Kind == report.KindRunStarted {
		p.closeEarlierRun()
	}
	if refusal := p.foldIn(r); refusal != "" {
		return refusal
	}
	p.followEndings(r)
	if restarted {
		p.afterwards = append(p.afterwards, p.editor.Observer.AgentRestarted)
	}
	p.runStarted = p.runStarted || r.Kind == report.KindRunStarted
	if r.Kind != report.KindNotice && r.Kind != report.KindWarning && r.Kind != report.KindWarningCleared {
		p.recordStep()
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
	before, limit := p.fold.Size(), p.editor.MaxFacts
	p.fold.Apply(r)
	if p.fold.Size() > max(before, limit) && !aboutTheRun(r) {
		p.fold = record.FoldOf(p.essential)
		return fmt.Sprintf("the guest's status would hold more than %d facts", limit)
	}
	p.essential = append(p.essential, r)
	return ""
}

// storeReports stores the reports that were taken, and marks which of the sender's are essential now.
func (p *plan) storeReports() error {
	sender := &p.sender
	needed := make(map[uint64]bool, len(p.essential))
	for _, r := range p.essential {
		needed[r.Seq] = true
	}
	for _, r := range p.marked {
		if !needed[r.Seq] {
			p.rows.ReleaseReport(sender.Name, r.Seq)
		}
	}
	for _, r := range p.taken {
		size, err := p.rows.AddReport(sender.Name, r, p.now, needed[r.Seq])
		if err != nil {
			return err
		}
		sender.Untrimmed += cost(size)
	}
	// Trimming has to count rows, so it is done only once in a while.
	if keep := p.editor.KeepReports; sender.Untrimmed > keep/16 || p.tookSnapshot {
		p.rows.TrimHistory(sender.Name, keep)
		sender.Untrimmed = 0
	}
	return nil
}

// isRestart reports whether r counts one more start of the agent than the reports before it in its run.
func isRestart(before []report.Report, r report.Report) bool {
	ofAgent := func(r report.Report) bool { return r.Process != nil && r.Process.Name == report.Agent }
	if !ofAgent(r) {
		return false
	}
	for _, earlier := range slices.Backward(before) {
		if ofAgent(earlier) || earlier.Kind == report.KindRunStarted {
			return ofAgent(earlier) && r.Process.Restarts > earlier.Process.Restarts
		}
	}
	return false
}
