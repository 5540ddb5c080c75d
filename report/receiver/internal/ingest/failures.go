package ingest

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// This file adds to the fleet's history: a row for each failure that was raised, and for each loss.

// recordLoss records that the owner has gone silent in a run, unless that is known. presumed says that it was only replaced.
func (e *edit) recordLoss(sandbox *record.Sandbox, presumed bool) {
	if sandbox.IsOffline() {
		return
	}
	sandbox.BeginSilence(presumed)
	loss := report.Failure{Class: report.GuestLost, At: sandbox.LastSeen}
	e.addFailure(sandbox.Name, rowOfLoss(sandbox.LastSeen), loss, e.editor.Table.Samples(e.before.Record))
}

// rowOfLoss returns the seq that the fleet's history gives to a silence which began at that time.
func rowOfLoss(from time.Time) int64 { return -from.UnixMicro() }

// recordFailure records the failure that r raises, if any.
func (p *plan) recordFailure(r report.Report) {
	if r.Kind != report.KindFailure || r.Failure == nil {
		return
	}
	failure := failureOf(r)
	if sameFailure(&failure, p.carriedFailure()) || p.next.IsExplained(failure) {
		return
	}
	// A backlog keeps its own times, unless the guest's clock is ahead, or was never set.
	if failure.At.After(p.now) || failure.At.Before(p.now.Add(-p.editor.KeepFor)) {
		failure.At = p.now
	}
	p.addFailure(p.sender.Name, int64(r.Seq), failure, p.memoryCurve(failure))
}

// memoryCurve returns the memory use that led to a failure. For a death or a lack of memory, the
// heartbeats fill in what the failure does not carry: the whole curve, or the limit.
func (p *plan) memoryCurve(failure report.Failure) []cluster.Sample {
	var curve []cluster.Sample
	if evidence := failure.Evidence; evidence.PostMortem != nil {
		for _, s := range evidence.PostMortem.Memory {
			memory := report.Memory{UsedBytes: s.UsedBytes, LimitBytes: evidence.LimitBytes}
			curve = append(curve, cluster.Sample{At: failure.At.UnixMilli() - s.BeforeMS, Memory: memory})
		}
	}
	info, _ := failure.Class.Info()
	if p.role != owner || info.Status != report.StatusStopped && !record.IsAboutMemory(failure.Class) {
		return curve
	}
	heard := p.editor.Table.Samples(p.before.Record)
	if len(curve) == 0 {
		return heard
	}
	if last := &curve[len(curve)-1]; last.LimitBytes == 0 && len(heard) > 0 {
		last.LimitBytes = heard[len(heard)-1].LimitBytes
	}
	return curve
}

func (e *edit) addFailure(incarnation string, seq int64, f report.Failure, curve []cluster.Sample) {
	e.rows.AddFailure(incarnation, seq, f, curve)
	e.afterwards = append(e.afterwards, func() { e.editor.Observer.FailureRaised(f.Class) })
}
