package receiver

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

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
	since = record.Earlier(record.Later(since.UTC(), until.Add(-r.options.KeepFor)), until)
	bucket := bucketFor(until.Sub(since))
	history := History{Since: since.Truncate(bucket), Until: until, BucketSeconds: int(bucket.Seconds()), Failures: []Series{}}

	byGuest, err := r.store.FailuresByGuest(ctx, since, until)
	if err != nil {
		return History{}, err
	}
	all := map[Cause]*Series{}
	for id, failures := range byGuest {
		if visible != nil && !visible(id) {
			continue
		}
		counted := map[Cause]bool{}
		for _, failure := range failures {
			cause, at := Cause{Class: failure.Class, Reason: failure.Reason}, record.Instant(failure.At)
			s := all[cause]
			if s == nil {
				s = &Series{Cause: cause, First: at, Buckets: make([]int, until.Sub(history.Since)/bucket+1)}
				all[cause] = s
			}
			if !counted[cause] {
				counted[cause] = true
				s.Guests++
			}
			s.Count, s.First, s.Last = s.Count+1, record.Earlier(s.First, at), record.Later(s.Last, at)
			s.Buckets[at.Sub(history.Since)/bucket]++
		}
		history.Total += len(failures)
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
