package receiver

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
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
// Every failure must then be read, so pass nil where all are visible.
func (r *Receiver) Failures(ctx context.Context, since time.Time, visible func(id string) bool) (History, error) {
	c := r.newCounter(since)
	if visible != nil {
		guest, counts := "", false
		err := r.store.TallyByGuest(ctx, c.window, func(t store.Tally) {
			if t.Guest != guest {
				guest, counts = t.Guest, visible(t.Guest)
			}
			if counts {
				c.add(t)
			}
		})
		return c.finish(), err
	}
	err := r.store.Tally(ctx, c.window, c.add)
	history := c.finish()
	for i := 0; i < len(history.Failures) && err == nil; i++ {
		s := &history.Failures[i]
		s.Guests, err = r.store.GuestsWith(ctx, s.Class, s.Reason, c.window)
	}
	return history, err
}

// Trend is the part of a [History] that a plot needs. It is quicker to get, and does not change with every call.
type Trend struct {
	Since         time.Time     `json:"since"`
	BucketSeconds int           `json:"bucket_seconds"`
	Total         int           `json:"total"`
	Failures      []TrendSeries `json:"failures"`
}

// TrendSeries has the fields of [Series] that a plot needs.
type TrendSeries struct {
	Class   report.Class `json:"class"`
	Reason  string       `json:"reason"`
	Count   int          `json:"count"`
	Buckets []int        `json:"buckets"`
}

// Trend is [Receiver.Failures] for a caller that asks often.
func (r *Receiver) Trend(ctx context.Context, since time.Time) (Trend, error) {
	c := r.newCounter(since)
	err := r.store.Tally(ctx, c.window, c.add)
	history := c.finish()
	trend := Trend{Since: history.Since, BucketSeconds: history.BucketSeconds, Total: history.Total, Failures: []TrendSeries{}}
	for _, s := range history.Failures {
		trend.Failures = append(trend.Failures, TrendSeries{s.Class, s.Reason, s.Count, s.Buckets})
	}
	return trend, err
}

// counter makes a history of tallies that come in order of cause. It keeps only the commonest causes in memory.
type counter struct {
	window  store.Window
	history History
	// last is the tally that was added last.
	last store.Tally
}

func (r *Receiver) newCounter(since time.Time) *counter {
	until := time.Now().UTC()
	since = record.Earlier(record.Later(since.UTC(), until.Add(-r.options.KeepFor)), until)
	bucket := bucketFor(until.Sub(since))
	origin := since.Truncate(bucket)
	return &counter{
		window:  store.Window{Since: since.UnixMilli(), Until: until.UnixMilli(), Origin: origin.UnixMilli(), Width: bucket.Milliseconds()},
		history: History{Since: origin, Until: until, BucketSeconds: int(bucket.Seconds()), Failures: []Series{}},
	}
}

func (c *counter) add(t store.Tally) {
	h, first := &c.history, record.Instant(t.First)
	isNewCause := len(h.Failures) == 0 || t.Class != c.last.Class || t.Reason != c.last.Reason
	if isNewCause {
		if len(h.Failures) == 2*maxCauses {
			c.finish()
		}
		buckets := make([]int, (c.window.Until-c.window.Origin)/c.window.Width+1)
		h.Failures = append(h.Failures, Series{Cause: Cause{Class: t.Class, Reason: t.Reason}, First: first, Buckets: buckets})
	}
	s := &h.Failures[len(h.Failures)-1]
	if isNewCause || t.Guest != c.last.Guest {
		s.Guests++
	}
	s.Count, s.First, s.Last = s.Count+t.Count, record.Earlier(s.First, first), record.Later(s.Last, record.Instant(t.Last))
	s.Buckets[t.Bucket] += t.Count
	h.Total, c.last = h.Total+t.Count, t
}

// finish sorts the causes so far, and drops all but the commonest.
func (c *counter) finish() History {
	h := &c.history
	slices.SortFunc(h.Failures, func(a, b Series) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Reason, b.Reason))
	})
	h.Failures = h.Failures[:min(len(h.Failures), maxCauses)]
	return *h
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
