package ingest

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// This file keeps endings true as the guest goes on: a run may turn out to live, say more, or be followed by another.

const (
	// maxInFlight is how long after an ending a heartbeat that was sent before it may still arrive.
	maxInFlight = 5 * time.Second
	// maxGracePeriod is how long a run may go on after the platform has set out to end it.
	maxGracePeriod = 10 * time.Minute
)

// checkEndingAgainstHeartbeat suspends the ending of a run that proves to be alive, and makes it void once the
// run has outlived it. A heartbeat that was already on its way proves nothing, and is dropped from the delivery.
func (p *plan) checkEndingAgainstHeartbeat() error {
	ending := p.sendersEnding()
	if ending == nil || ending.State == record.Void || p.delivery.Heartbeat == nil {
		return nil
	}
	sinceTold := p.now.Sub(ending.ToldAt)
	sentAt := p.sender.RunStart.Add(time.Duration(p.delivery.GetRunAgeMs()) * time.Millisecond)
	wasOnItsWay := p.delivery.RunAgeMs != nil && sinceTold < maxInFlight && sentAt.Before(ending.ToldAt.Add(2*record.StartPrecision))
	if wasOnItsWay && ending.State == record.InEffect && ending.Reason != record.ReasonReplaced {
		p.delivery = proto.CloneOf(p.delivery)
		p.delivery.Heartbeat = nil
		return nil
	}
	if wasOnItsWay && p.role != newOwner {
		return nil
	}
	ending.Cause, ending.Explains, ending.AnnounceAt, ending.State = nil, nil, time.Time{}, record.Waiting
	patience := maxInFlight
	switch {
	case ending.InDoubt, ending.Reason == record.ReasonReplaced, ending.Reason == record.ReasonNodeLost:
		patience = 0
	case ending.Reason == record.ReasonEvicted, ending.Reason == record.ReasonDeadline, ending.Reason == record.ReasonDeleted:
		patience = maxGracePeriod
	}
	if sinceTold < patience {
		return nil
	}
	ending.State = record.Void
	if !ending.InDoubt {
		return nil
	}
	// The claim was about a container before this run's, whose guest never reported.
	earlier := record.Ending{Claim: ending.Claim, State: record.InEffect, ToldAt: p.now}
	ending.Key = ""
	_, err := p.endUnreportedRun(earlier, p.sender.Labels, true)
	return err
}

// sendersEnding returns the ending of the run that the delivery comes from, or nil.
func (p *plan) sendersEnding() (latest *record.Ending) {
	if p.delivery.Runner != p.stored.Runner && p.stored.Runner != "" || p.startsRun() {
		return nil
	}
	if p.role == owner {
		return p.next.EndingOf(p.next.OwnersRun())
	}
	for i, ending := range p.next.Endings {
		if ending.Run.Incarnation == p.sender.Name && (latest == nil || ending.Run.Seq > latest.Run.Seq) {
			latest = &p.next.Endings[i]
		}
	}
	return latest
}

// settleSendersEnding weighs the ending of the sender's run against the reports that it has now.
func (p *plan) settleSendersEnding() {
	if ending := p.next.EndingOf(record.RunOf(p.sender.Name, p.essential)); ending != nil {
		p.settle(ending, p.essential)
	}
}

// closeEarlierRun is called before a new run's first report is folded in. The run before it can say no more.
func (p *plan) closeEarlierRun() {
	p.earlier = record.RunOf(p.sender.Name, p.essential)
	if ending := p.next.EndingOf(p.earlier); ending != nil {
		if ending.State == record.Waiting && ending.Reason != record.ReasonReplaced {
			ending.State = record.InEffect
			p.recordStep()
		}
		p.settle(ending, p.essential)
	}
}

// followEndings is called after r has been folded in.
func (p *plan) followEndings(r report.Report) {
	if r.Kind == report.KindRunStarted {
		p.claimPlaceholdersEnding(r)
	}
	if r.Failure == nil || len(p.next.Endings) == 0 {
		return
	}
	p.settleSendersEnding()
	for _, earlier := range []record.Run{p.earlier, p.before.OwnersRun()} {
		if ending := p.next.EndingOf(earlier); ending != nil && p.runStarted {
			p.explainFinding(ending, r)
		}
	}
}

// claimPlaceholdersEnding moves an ending to the run that it was about, whose first report has arrived after it.
func (p *plan) claimPlaceholdersEnding(started report.Report) {
	i := slices.IndexFunc(p.next.Endings, func(ending record.Ending) bool {
		sandbox := p.next.Sandbox(ending.Run.Incarnation)
		return sandbox != nil && sandbox.Placeholder && !started.At.Before(ending.StartedAt) && started.At.Before(ending.FinishedAt)
	})
	if i < 0 {
		return
	}
	ending := &p.next.Endings[i]
	p.sender.AddLabels(p.next.Sandbox(ending.Run.Incarnation).Labels)
	p.withdrawCause(ending)
	ending.Run = record.Run{Incarnation: p.sender.Name, Seq: started.Seq}
	if p.delivery.Heartbeat != nil {
		ending.State = record.Waiting
	}
}

// confirmOwnersEnding puts in effect an ending that has waited for the owner's run to go silent, and returns it. It returns nil if there is none.
func (e *edit) confirmOwnersEnding() *record.Ending {
	ending := e.next.EndingOf(e.next.OwnersRun())
	if ending == nil || ending.State != record.Waiting || ending.Reason == record.ReasonReplaced {
		return nil
	}
	ending.State = record.InEffect
	e.settle(ending, e.next.Essential)
	return ending
}

// confirmReplacedOwnersEnding does so, and announces it, if another run takes the id. That comes before
// the new run's reports, which may tell less of the same end.
func (p *plan) confirmReplacedOwnersEnding() error {
	if p.role != newOwner || p.delivery.Runner != "" && p.delivery.Runner == p.next.Owner().Runner {
		return nil
	}
	if ending := p.confirmOwnersEnding(); ending != nil {
		return p.announcePast(ending, p.next.Essential)
	}
	return nil
}

// endReplacedRun gives an ending to the owner's run, which is open while the sender's takes its id. It is
// announced after a while, since the run may live on, or the platform may yet say what became of it.
func (p *plan) endReplacedRun() {
	rec, run := p.next, p.next.OwnersRun()
	saysSo := slices.ContainsFunc(p.essential, func(r report.Report) bool { return r.Failure != nil && record.IsOfEarlierRun(*r.Failure) })
	if saysSo || record.RunOf(p.sender.Name, p.essential).Seq == 0 {
		return
	}
	ending := record.Ending{Claim: record.Claim{Reason: record.ReasonReplaced}, Run: run, State: record.Waiting, ToldAt: p.now}
	if rec.Owner().IsOffline() {
		// Its loss has been announced.
		ending.State = record.InEffect
		p.settle(&ending, rec.Essential)
	} else {
		ending.AnnounceAt = p.now.Add(p.editor.OfflineAfter / 2)
	}
	others := slices.DeleteFunc(rec.Endings, func(other record.Ending) bool { return other.Run == run })
	rec.Endings = record.AppendCapped(others, ending, record.MaxEndings)
}

// announceReplacedRuns announces the end of each replaced run whose time has come, or with early of all that wait.
func (e *edit) announceReplacedRuns(early bool) error {
	for i := range e.next.Endings {
		ending := &e.next.Endings[i]
		if ending.AnnounceAt.IsZero() || !early && e.now.Before(ending.AnnounceAt) {
			continue
		}
		ending.AnnounceAt, ending.State = time.Time{}, record.Void
		reports, _, err := e.editor.Store.EssentialReports(e.ctx, e.next.ID, ending.Run.Incarnation)
		if err != nil {
			return err
		}
		if ending.Run.Incarnation == e.next.Owner().Name || record.RunOf(ending.Run.Incarnation, reports) != ending.Run {
			continue
		}
		ending.State = record.InEffect
		e.settle(ending, reports)
		if err := e.announcePast(ending, reports); err != nil {
			return err
		}
	}
	return nil
}
