package ingest

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// This file finds the run that a platform's claim is about. A platform knows when its container started and finished.
// The guest's reports have the times of the same machine's clock, so the receiver's clock plays no part.

const (
	// claimPrecision allows for times that were cut to whole seconds, as Kubernetes cuts them.
	claimPrecision = time.Second
	// clockSkew is how far the clock of a sandbox that is a VM may be from its machine's.
	clockSkew = 10 * time.Second
	// unrelatedAfter is how long after a run has exited the end of its sandbox can no longer be why.
	unrelatedAfter = 2 * time.Minute
)

// runReports is a run with the reports that its status rests on.
type runReports struct {
	record.Run
	reports []report.Report
	// startedAt and exitedAt are by the guest's clock, and are zero if it has not said. A sandbox with no run started with its first report.
	startedAt, exitedAt time.Time
	// next has the reports of the run that followed it, if that is known.
	next *runReports
}

func newRunReports(incarnation string, reports []report.Report) *runReports {
	run := &runReports{Run: record.RunOf(incarnation, reports), reports: reports}
	if run.Seq == 0 && len(reports) > 0 {
		run.startedAt = reports[0].At
	}
	for _, r := range reports {
		switch {
		case r.Seq < run.Seq:
		case r.Kind == report.KindRunStarted:
			run.startedAt = r.At
		case r.Kind == report.KindRunEnded:
			run.exitedAt = r.At
		}
	}
	return run
}

// beganAfter reports whether the run began once the claim's container had finished.
func (run *runReports) beganAfter(claim record.Claim) bool {
	return !claim.FinishedAt.IsZero() && (run.startedAt.After(claim.FinishedAt) || run.Seq != 0 && run.startedAt.Equal(claim.FinishedAt))
}

func (e *edit) ownersRun() *runReports { return newRunReports(e.next.Owner().Name, e.next.Essential) }

// loadRuns returns the guest's runs that still have reports, the newest first.
func (e *edit) loadRuns() ([]*runReports, error) {
	var runs []*runReports
	for _, sandbox := range e.next.Sandboxes {
		if sandbox.Dropped || !sandbox.WasOwner && sandbox.RunStart.IsZero() {
			continue
		}
		reports, err := e.editor.Store.AllReports(e.ctx, e.next.ID, sandbox.Name)
		if err != nil {
			return nil, err
		}
		begin := 0
		for i, r := range reports {
			if r.Kind == report.KindRunStarted && record.RunOf("", reports[begin:i]).Seq != 0 {
				runs, begin = append(runs, newRunReports(sandbox.Name, reports[begin:i])), i
			}
		}
		runs = append(runs, newRunReports(sandbox.Name, reports[begin:]))
	}
	if len(runs) > 0 {
		// The history may have gaps that a snapshot has filled.
		runs[len(runs)-1] = e.ownersRun()
	}
	for i, run := range runs {
		if ending := e.next.EndingOf(run.Run); ending != nil && len(run.reports) == 0 {
			run.startedAt = ending.StartedAt
		}
		if i > 0 {
			runs[i-1].next = run
		}
	}
	slices.Reverse(runs)
	return runs, nil
}

// findRun returns the run that was in the claim's container when that ended, or nil if none has reported.
// runs has the newest first. inDoubt means that the run may be the next container's.
func (e *edit) findRun(claim record.Claim, runs []*runReports) (run *runReports, inDoubt bool) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *runReports) bool { return !e.mayBeAbout(claim, run) })
	if len(runs) == 0 {
		return nil, false
	}
	// A container that is restarted at once has a new run close to its end. Its own run is the one nearer to its start.
	for len(runs) > 1 && beganNearEnd(claim, runs[0]) && isNearerToStart(claim, runs[1], runs[0]) {
		if runs[0].startedAt.Before(claim.FinishedAt) && !runs[1].exitedAt.IsZero() && claim.FinishedAt.After(runs[1].exitedAt.Add(clockSkew)) {
			// The container went on after the earlier run, so it has had both.
			break
		}
		runs = runs[1:]
	}
	run = runs[0]
	hadExited := !run.exitedAt.IsZero() && run.exitedAt.Before(claim.FinishedAt.Add(claimPrecision))
	switch sinceStart := run.startedAt.Sub(claim.StartedAt); {
	case !beganNearEnd(claim, run), hadExited, run.Seq == 0:
		return run, false
	case run.startedAt.Before(claim.FinishedAt):
		return run, !claim.StartedAt.IsZero() && sinceStart > clockSkew
	case claim.StartedAt.IsZero() || sinceStart > clockSkew:
		return nil, false
	default:
		return run, true
	}
}

// mayBeAbout is false for a run that was over before the claim's container started, or began well after it had finished.
func (e *edit) mayBeAbout(claim record.Claim, run *runReports) bool {
	other := e.next.EndingOf(run.Run)
	switch {
	case other != nil && other.State == record.InEffect && other.Key != "" && claim.Key != "" && other.Key != claim.Key:
		return false
	case run.Seq == 0:
		// A sandbox with no run has no end, so a claim can be about it only while it is the latest.
		// Its gate may have run at any time before a container that could not be started.
		return run.next == nil && (!run.beganAfter(claim) || claim.Class == report.StartFailed && claim.ExitCode == nil)
	case !claim.FinishedAt.IsZero() && run.startedAt.After(claim.FinishedAt.Add(clockSkew)):
		return false
	case !run.exitedAt.IsZero():
		return !run.exitedAt.Before(claim.StartedAt)
	default:
		return run.next == nil || run.next.Seq == 0 || !run.next.startedAt.Before(claim.StartedAt.Add(-clockSkew))
	}
}

func beganNearEnd(claim record.Claim, run *runReports) bool {
	return !claim.FinishedAt.IsZero() && run.startedAt.After(claim.FinishedAt.Add(-clockSkew))
}

func isNearerToStart(claim record.Claim, earlier, later *runReports) bool {
	if claim.StartedAt.IsZero() {
		return !later.startedAt.Before(claim.FinishedAt)
	}
	// The middle of the claimed second is the best guess at the start.
	start := claim.StartedAt.Add(claimPrecision / 2)
	return earlier.startedAt.Sub(start).Abs() < later.startedAt.Sub(start).Abs()
}
