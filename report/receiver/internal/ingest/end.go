package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// This file takes in a platform's word on how a run ended.

// EndRequest has the fields of package receiver's Ending.
type EndRequest struct {
	record.Claim
	Incarnation string
	Labels      map[string]string
	Create      bool
}

// End gives a run its ending, and reports whether that was new. isLatest says that the run was the guest's latest.
func (ed *Editor) End(ctx context.Context, id string, request EndRequest) (changed, isLatest bool, err error) {
	err = ed.update(ctx, id, func(e *edit) (err error) {
		if !e.next.Known() && !request.Create {
			return ErrUnknownGuest
		}
		isLatest = request.Incarnation == "" || request.Incarnation == e.next.Owner().Name
		changed, err = e.end(request)
		return err
	})
	return changed && err == nil, isLatest, err
}

func (e *edit) end(request EndRequest) (changed bool, err error) {
	rec, claim := e.next, request.Claim
	if request.Incarnation != "" && rec.Sandbox(request.Incarnation) == nil {
		return false, fmt.Errorf("%w: it has had no incarnation %q", ErrChanged, request.Incarnation)
	}
	// A watcher repeats every ending when it starts, so a repeat must cost no reading of reports.
	told := slices.IndexFunc(rec.Endings, func(other record.Ending) bool { return other.Key == claim.Key && claim.Key != "" })
	if told >= 0 && !replaces(claim, rec.Endings[told]) {
		return false, nil
	}
	runs, err := e.loadRuns()
	if err != nil {
		return false, err
	}
	candidates := slices.DeleteFunc(slices.Clone(runs), func(run *runReports) bool {
		return request.Incarnation != "" && run.Incarnation != request.Incarnation || told >= 0 && run.Run != rec.Endings[told].Run
	})
	run, inDoubt := e.findRun(claim, candidates)
	ending := record.Ending{Claim: claim, State: record.InEffect, ToldAt: e.now, InDoubt: inDoubt}
	switch {
	case run == nil && (told >= 0 || request.Incarnation != "" || !request.Create):
		return false, nil
	case run == nil:
		return e.endUnreportedRun(ending, request.Labels, len(runs) > 0 && runs[0].beganAfter(claim))
	case !run.exitedAt.IsZero() && claim.FinishedAt.After(run.exitedAt.Add(unrelatedAfter)):
		return false, nil
	}
	if other := rec.EndingOf(run.Run); other != nil && !replaces(claim, *other) {
		return false, nil
	}
	if !inDoubt {
		rec.Sandbox(run.Incarnation).AddLabels(request.Labels)
	}
	return true, e.endRun(run, ending)
}

// replaces reports whether a claim tells more than the ending that its run has already.
func replaces(claim record.Claim, other record.Ending) bool {
	switch {
	case claim.Key != "" && claim.Key == other.Key && claim.Reason == other.Reason:
		return other.Unconfirmed && !claim.Unconfirmed
	case other.State != record.InEffect:
		return true
	case claim.Reason == record.ReasonDeleted && other.Reason == record.ReasonExited:
		// A deletion can be why the guest was sent SIGTERM. It is not why a sandbox had ended by itself.
		return other.Cause == nil && !other.IsClean() || other.Class == report.Terminated
	default:
		return claim.Exactness() > other.Exactness()
	}
}

// endUnreportedRun records the end of a sandbox whose guest has not reported, under a name of the receiver's making.
// isPast says that a newer run has reported.
func (e *edit) endUnreportedRun(ending record.Ending, labels map[string]string, isPast bool) (changed bool, err error) {
	isForgotten := !ending.FinishedAt.IsZero() && e.now.Sub(ending.FinishedAt) > e.editor.KeepFor
	if isForgotten || ending.Reason == record.ReasonDeleted || ending.IsClean() && isPast {
		return false, nil
	}
	rec := e.next
	sandbox := record.Sandbox{Name: "unreported-" + rand.Text()[:10], FirstSeen: e.now, LastSeen: e.now, WasOwner: true, Placeholder: true}
	sandbox.AddLabels(labels)
	if isPast {
		rec.Sandboxes = slices.Insert(rec.Sandboxes, len(rec.Sandboxes)-1, sandbox)
	} else {
		e.disconnect()
		rec.Sandboxes, rec.Fold, rec.Essential = append(rec.Sandboxes, sandbox), &report.Fold{}, nil
		rec.OwnedSince, rec.Successor, rec.Runner = e.now, "", ""
	}
	e.dropOldSandboxes()
	ending.InDoubt = false
	return true, e.endRun(newRunReports(sandbox.Name, nil), ending)
}

// endRun puts an ending in the record, in place of any that the run had. That of the latest run is announced
// as any change of status is, and that of a past run is announced here.
func (e *edit) endRun(run *runReports, ending record.Ending) error {
	rec := e.next
	ending.Run = run.Run
	stored := rec.EndingOf(run.Run)
	if stored == nil {
		rec.Endings = record.AppendCapped(rec.Endings, ending, record.MaxEndings)
		stored = &rec.Endings[len(rec.Endings)-1]
	} else {
		e.withdrawCause(stored)
		ending.Memory = stored.Memory
		*stored = ending
	}
	if run.Run != rec.OwnersRun() {
		e.settle(stored, run.reports)
		if run.next != nil {
			for _, r := range run.next.reports {
				e.explainFinding(stored, r)
			}
		}
		return e.announcePast(stored, run.reports)
	}

	if samples := e.memoryOf(run.Incarnation); len(samples) > 0 {
		stored.Memory = samples[len(samples)-1].Memory
	}
	if rec.Connected && (ending.Unconfirmed || ending.InDoubt) {
		stored.State, e.wanted = record.Waiting, rec.Runner
		return nil
	}
	e.disconnect()
	rec.CatchingUpUntil, rec.FirstHeartbeatBy = time.Time{}, time.Time{}
	e.settle(stored, run.reports)
	return nil
}

// statusOf returns the status that a run's own reports give it.
func (e *edit) statusOf(run record.Run, reports []report.Report) report.Document {
	doc := record.FoldOf(reports).Document(e.next.ID, report.Presence{MayReturn: true})
	doc.Incarnation = run.Incarnation
	return doc
}

// settle works out the cause that an ending gives a run with those reports, and keeps the fleet's history in step, with one row for one death.
func (e *edit) settle(ending *record.Ending, reports []report.Report) {
	if ending.State != record.InEffect {
		return
	}
	doc := e.statusOf(ending.Run, reports)
	cause, replaced := ending.Apply(&doc)
	if cause == nil {
		e.withdrawCause(ending)
		return
	}
	isNew := ending.Cause == nil
	ending.Cause = cause
	if replaced != nil {
		if i := slices.IndexFunc(reports, func(r report.Report) bool { return r.Failure != nil && raises(r, *replaced) }); i >= 0 {
			e.explain(ending, reports[i])
		}
	}
	if !isNew || ending.Reason == record.ReasonReplaced {
		return
	}
	incarnation, row := ending.Run.Incarnation, *cause
	row.At = record.Earlier(row.At, e.now)
	e.addFailure(incarnation, rowOf(ending), row, e.memoryOf(incarnation))
	if sandbox := e.next.Sandbox(incarnation); sandbox != nil && sandbox.IsOffline() {
		e.rows.RemoveFailure(incarnation, rowOfLoss(sandbox.Offline[len(sandbox.Offline)-1].From))
	}
}

// rowOf returns the seq of an ending's row in the fleet's history. It is far from those of losses, which are in microseconds.
func rowOf(ending *record.Ending) int64 { return -ending.ToldAt.UnixNano() }

// withdrawCause takes back the failure that an ending gave its run.
func (e *edit) withdrawCause(ending *record.Ending) {
	if ending.Cause != nil {
		e.rows.RemoveFailure(ending.Run.Incarnation, rowOf(ending))
	}
	ending.Cause, ending.Explains = nil, nil
}

// failureOf returns the failure that r raises, as a fold has it.
func failureOf(r report.Report) report.Failure {
	failure := *r.Failure
	failure.At = cmp.Or(failure.At, r.At)
	return failure
}

func raises(r report.Report, failure report.Failure) bool {
	return record.FailureKey(failureOf(r)) == record.FailureKey(failure)
}

// explain lets an ending's cause stand in for the guest's own failure in r.
func (e *edit) explain(ending *record.Ending, r report.Report) {
	const maxExplained = 4
	if key := record.FailureKey(failureOf(r)); !slices.Contains(ending.Explains, key) {
		ending.Explains = record.AppendCapped(slices.Clone(ending.Explains), key, maxExplained)
		e.rows.RemoveFailure(r.Incarnation, int64(r.Seq))
	}
}

// explainFinding does so if r, of the next run, says that the ending's run vanished.
func (e *edit) explainFinding(ending *record.Ending, r report.Report) {
	if ending.Cause != nil && r.Failure != nil && record.IsOfEarlierRun(*r.Failure) {
		e.explain(ending, r)
	}
}

// memoryOf returns a sandbox's last use of memory: from its heartbeats, or from the row that their end left in the history.
func (e *edit) memoryOf(incarnation string) []cluster.Sample {
	if samples := e.editor.Table.Samples(e.before.Record); len(samples) > 0 && incarnation == e.before.Owner().Name {
		return samples
	}
	// An ending is worth storing without its curve.
	curve, err := e.editor.Store.LatestCurve(e.ctx, e.next.ID, incarnation)
	if err != nil || curve == nil {
		return nil
	}
	return curve.Samples
}

// announcePast queues the last status of a run that is no longer the latest, if its ending gave it a cause.
// The guest's present status then differs from the last that was queued, and so follows.
func (e *edit) announcePast(ending *record.Ending, reports []report.Report) error {
	sandbox := e.next.Sandbox(ending.Run.Incarnation)
	if ending.Cause == nil || sandbox == nil {
		return nil
	}
	doc := e.statusOf(ending.Run, reports)
	doc.Labels, doc.LastSeen = e.next.Complete(e.statusOf(ending.Run, reports), sandbox, reports).Labels, sandbox.LastSeen
	ending.Apply(&doc)
	if err := e.announceEarlierFailures(doc); err != nil {
		return err
	}
	e.next.Incident.AddPast(doc)
	return e.addChange(doc)
}
