package receiver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// This file keeps clawguest_failures: a row for each failure that was raised, and for each loss.

// Period is a time in which a sandbox was offline.
type Period struct {
	// From is when it was last heard. To is the zero time if it has not come back.
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}

// maxPeriods is how many of a sandbox's times offline are kept.
const maxPeriods = 16

func (x *sandbox) isOffline() bool {
	return len(x.Offline) > 0 && x.Offline[len(x.Offline)-1].To.IsZero()
}

func (x *sandbox) endSilence(now time.Time) {
	if x.isOffline() {
		x.Offline = slices.Clone(x.Offline)
		x.Offline[len(x.Offline)-1].To = now
	}
}

// noteLoss records that the holder has gone silent in a run, unless that is known.
func (e *edit) noteLoss(x *sandbox) {
	if x.isOffline() {
		return
	}
	x.Offline = capped.Append(slices.Clone(x.Offline), Period{From: x.LastSeen}, maxPeriods)
	e.addFailure(x.Name, -x.LastSeen.UnixMicro(), report.Failure{Class: report.GuestLost, At: x.LastSeen}, e.r.samplesOf(e.before.record))
}

// noteFailure records the failure that r raises, if any.
func (p *plan) noteFailure(r report.Report) {
	if r.Kind != report.KindFailure || r.Failure == nil {
		return
	}
	failure := *r.Failure
	if failure.At = cmp.Or(failure.At, r.At); sameFailure(&failure, p.carriedFailure()) {
		return
	}
	// A backlog keeps its own times, unless the guest's clock is ahead, or was never set.
	if failure.At.After(p.now) || failure.At.Before(p.now.Add(-p.r.options.KeepFor)) {
		failure.At = p.now
	}
	var samples []MemorySample
	if evidence := failure.Evidence; evidence.PostMortem != nil {
		for _, s := range evidence.PostMortem.Memory {
			at := failure.At.Add(-time.Duration(s.BeforeMS) * time.Millisecond)
			samples = append(samples, MemorySample{at, report.Memory{UsedBytes: s.UsedBytes, LimitBytes: evidence.LimitBytes}})
		}
	}
	if info, _ := failure.Class.Info(); p.role == holder && (info.Status == report.StatusStopped || isAboutMemory(failure.Class)) {
		// A guest of the first release sends no curve, and one that does gives the limit only where it matters.
		if heard := p.r.samplesOf(p.before.record); len(samples) == 0 {
			samples = heard
		} else if last := &samples[len(samples)-1]; last.LimitBytes == 0 && len(heard) > 0 {
			last.LimitBytes = heard[len(heard)-1].LimitBytes
		}
	}
	p.addFailure(p.sender.Name, int64(r.Seq), failure, samples)
}

const insertFailure = `INSERT INTO clawguest_failures VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`

// addFailure stores the curve as a [wire.PostMortem], with the limit of its last sample beside it.
func (e *edit) addFailure(incarnation string, seq int64, f report.Failure, samples []MemorySample) {
	var curve wire.PostMortem
	var limit int64
	for _, s := range samples {
		curve.Memory, limit = append(curve.Memory, &wire.MemorySample{BeforeMs: f.At.UnixMilli() - s.At.UnixMilli(), UsedBytes: s.UsedBytes}), s.LimitBytes
	}
	encoded, _ := proto.Marshal(&curve) // It holds only numbers.
	e.writes = append(e.writes, sqlf(insertFailure, e.next.id, incarnation, seq, f.At.UnixMilli(), label(f.Class), label(f.Reason), limit, encoded))
	e.afterwards = append(e.afterwards, func() { e.r.metrics.noteFailure(f.Class) })
}

// Curve is the memory use that led to a failure.
type Curve struct {
	Class report.Class `json:"class"`
	At    time.Time    `json:"at"`
	// Samples has the oldest first.
	Samples []MemorySample `json:"samples"`
}

// curve returns that of a sandbox's latest failure that has one, or nil.
func (r *Receiver) curve(ctx context.Context, id, incarnation string) (curve *Curve, err error) {
	var class report.Class
	var at, limit int64
	var encoded []byte
	q := sqlf(`SELECT class, at, memory_limit, memory FROM clawguest_failures WHERE guest = $1 AND incarnation = $2 AND length(memory) > 0
		ORDER BY at + 0 DESC, seq DESC LIMIT 1`, id, incarnation) // The sum keeps the planner from walking the whole fleet's index of times.
	err = r.store.Query(ctx, q, []any{&class, &at, &limit, &encoded}, func() error {
		var stored wire.PostMortem
		err := proto.Unmarshal(encoded, &stored)
		curve = &Curve{Class: class, At: instant(at)}
		for _, s := range stored.Memory {
			// No curve is a day long, and JSON cannot hold every time.
			const day = 24 * 60 * 60 * 1000
			curve.Samples = append(curve.Samples, MemorySample{instant(at - min(max(s.BeforeMs, -day), day)), report.Memory{UsedBytes: s.UsedBytes, LimitBytes: limit}})
		}
		return err
	})
	return curve, err
}

// History is the fleet's failures over a time.
type History struct {
	// Since is the start of the first bucket, and each is BucketSeconds long.
	Since         time.Time `json:"since"`
	Until         time.Time `json:"until"`
	BucketSeconds int       `json:"bucket_seconds"`
	Total         int       `json:"total"`
	// Failures has the 100 commonest causes, the commonest first.
	Failures []Series `json:"failures"`
}

// Series counts the failures of one cause.
type Series struct {
	Cause
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Buckets divides Count by time, the oldest first.
	Buckets []int `json:"buckets"`
}

// Failures counts the failures that have been raised since a time, by class and reason. A guest
// that went offline counts as [report.GuestLost]. If visible is not nil, it chooses the guests that count.
func (r *Receiver) Failures(ctx context.Context, since time.Time, visible func(id string) bool) (History, error) {
	until := time.Now().UTC()
	since = earlier(later(since.UTC(), until.Add(-r.options.KeepFor)), until)
	bucket := bucketFor(until.Sub(since))
	history := History{Since: since.Truncate(bucket), Until: until, BucketSeconds: int(bucket.Seconds()), Failures: []Series{}}

	type occurrence struct {
		at    int64
		cause Cause
	}
	var id string
	var row occurrence
	byGuest := map[string][]occurrence{}
	q := sqlf(`SELECT guest, at, class, reason FROM clawguest_failures WHERE at >= $1 AND at <= $2`, since.UnixMilli(), until.UnixMilli())
	err := r.store.Query(ctx, q, []any{&id, &row.at, &row.cause.Class, &row.cause.Reason}, func() error {
		byGuest[id] = append(byGuest[id], row)
		return nil
	})
	if err != nil {
		return History{}, fmt.Errorf("cannot read the failures: %w", err)
	}

	all := map[Cause]*Series{}
	for id, occurrences := range byGuest {
		if visible != nil && !visible(id) {
			continue
		}
		counted := map[Cause]bool{}
		for _, o := range occurrences {
			s, at := all[o.cause], instant(o.at)
			if s == nil {
				s = &Series{Cause: o.cause, First: at, Buckets: make([]int, until.Sub(history.Since)/bucket+1)}
				all[o.cause] = s
			}
			s.Guests, counted[o.cause] = s.Guests+flag(!counted[o.cause]), true
			s.Count, s.First, s.Last = s.Count+1, earlier(s.First, at), later(s.Last, at)
			s.Buckets[at.Sub(history.Since)/bucket]++
		}
		history.Total += len(occurrences)
	}
	sorted := slices.SortedFunc(maps.Values(all), func(a, b *Series) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Reason, b.Reason))
	})
	for _, s := range sorted[:min(len(sorted), maxCauses)] {
		history.Failures = append(history.Failures, *s)
	}
	return history, nil
}

// bucketFor returns the shortest round time that divides span into at most 100 buckets.
func bucketFor(span time.Duration) time.Duration {
	const maxBuckets, day = 100, 24 * time.Hour
	for _, bucket := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour} {
		if span <= (maxBuckets-2)*bucket {
			return bucket
		}
	}
	return (span/(maxBuckets-2)/day + 1) * day
}
