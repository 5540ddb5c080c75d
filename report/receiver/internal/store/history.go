package store

import (
	"context"
	"fmt"

	"github.com/clawguest/clawguest/report"
)

// This file counts the fleet's failures. Times are in milliseconds.

// Window is a time that is divided into buckets.
type Window struct {
	Since, Until int64
	// Origin is the start of the first bucket, and is not after Since. Each is Width long.
	Origin, Width int64
}

// Tally counts failures of one cause that lie in one bucket.
type Tally struct {
	Class         report.Class
	Reason        string
	Bucket, Count int
	// First and Last are times of failures of the cause. Together, the cause's tallies have its earliest and its latest.
	First, Last int64
	// Guest is set only by [Store.TallyByGuest].
	Guest string
}

// tallyQuery steps through an index from one cause to the next, and counts a range of that index for each bucket.
// GROUP BY would sort every failure, which takes many times as long.
const tallyQuery = `
	WITH RECURSIVE classes (class) AS (
		SELECT min(class) FROM clawguest_failures
		UNION ALL SELECT (SELECT min(class) FROM clawguest_failures f WHERE f.class > c.class) FROM classes c WHERE class IS NOT NULL
	), causes (class, reason) AS (
		SELECT class, (SELECT min(reason) FROM clawguest_failures f WHERE f.class = c.class) FROM classes c
		UNION ALL SELECT class, (SELECT min(reason) FROM clawguest_failures f WHERE f.class = c.class AND f.reason > c.reason) FROM causes c WHERE reason IS NOT NULL
	), buckets (class, reason, low, latest) AS (
		SELECT class, reason,
			(SELECT min(at) FROM clawguest_failures f WHERE f.class = c.class AND f.reason = c.reason AND at >= $1),
			(SELECT max(at) FROM clawguest_failures f WHERE f.class = c.class AND f.reason = c.reason AND at <= $2) FROM causes c
		UNION ALL SELECT class, reason,
			(SELECT min(at) FROM clawguest_failures f WHERE f.class = b.class AND f.reason = b.reason AND at >= low - (low - $3) % $4 + $4),
			latest FROM buckets b WHERE low <= latest
	)
	SELECT class, reason, low, latest, (SELECT count(*) FROM clawguest_failures f WHERE f.class = b.class AND f.reason = b.reason AND at >= low
		AND at < CASE WHEN low - (low - $3) % $4 + $4 > latest THEN latest + 1 ELSE low - (low - $3) % $4 + $4 END)
	FROM buckets b WHERE low <= latest ORDER BY class, reason`

// Tally calls take for each cause and bucket that has failures, in order of cause. take must not use the store.
func (s *Store) Tally(ctx context.Context, w Window, take func(Tally)) error {
	var t Tally
	err := s.db.Query(ctx, sqlf(tallyQuery, w.Since, w.Until, w.Origin, w.Width), []any{&t.Class, &t.Reason, &t.First, &t.Last, &t.Count}, func() error {
		t.Bucket = int((t.First - w.Origin) / w.Width)
		take(t)
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot count the failures: %w", err)
	}
	return nil
}

// GuestsWith counts the guests that have had a failure of that cause.
func (s *Store) GuestsWith(ctx context.Context, class report.Class, reason string, w Window) (guests int, err error) {
	// The sum keeps the planner on the index that is in order of guest, and so needs no sort.
	q := sqlf(`SELECT count(*) FROM (SELECT DISTINCT guest FROM clawguest_failures
		WHERE class = $1 AND reason = $2 AND at + 0 BETWEEN $3 AND $4) AS guests`, string(class), reason, w.Since, w.Until)
	if err := s.db.Query(ctx, q, []any{&guests}, func() error { return nil }); err != nil {
		return 0, fmt.Errorf("cannot count the guests that have failed: %w", err)
	}
	return guests, nil
}

// TallyByGuest is [Store.Tally] with tallies for each guest, in order of cause and then of guest. It reads
// every failure, a part at a time, and take may use the database.
func (s *Store) TallyByGuest(ctx context.Context, w Window, take func(Tally)) error {
	const partSize = 5000
	t := Tally{First: -1}
	for {
		var part []Tally
		q := sqlf(`SELECT class, reason, guest, at, count(*) FROM clawguest_failures WHERE (class, reason, guest, at) > ($1, $2, $3, $4)
			AND at + 0 BETWEEN $5 AND $6 GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4 LIMIT $7`, string(t.Class), t.Reason, t.Guest, t.First, w.Since, w.Until, partSize)
		err := s.db.Query(ctx, q, []any{&t.Class, &t.Reason, &t.Guest, &t.First, &t.Count}, func() error {
			t.Last, t.Bucket = t.First, int((t.First-w.Origin)/w.Width)
			part = append(part, t)
			return nil
		})
		if err != nil {
			return fmt.Errorf("cannot read the failures: %w", err)
		}
		for _, t := range part {
			take(t)
		}
		if len(part) < partSize {
			return nil
		}
	}
}
