package store

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

const insertFailure = `INSERT INTO clawguest_failures VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`

// AddFailure adds to the fleet's history. seq is that of the failure's report, or below 0 for a loss.
// The memory curve is stored as a [wire.PostMortem], with the limit of its last sample beside it.
func (r *Rows) AddFailure(incarnation string, seq int64, f report.Failure, samples []cluster.Sample) {
	var curve wire.PostMortem
	var limit int64
	for _, s := range samples {
		curve.Memory = append(curve.Memory, &wire.MemorySample{BeforeMs: f.At.UnixMilli() - s.At, UsedBytes: s.UsedBytes})
		limit = s.LimitBytes
	}
	encoded, _ := proto.Marshal(&curve) // It holds only numbers.
	r.Add(sqlf(insertFailure, r.guest, incarnation, seq, f.At.UnixMilli(), record.Label(f.Class), record.Label(f.Reason), limit, encoded))
}

// RemoveFailure takes a failure out of the fleet's history, for a better account of the same event.
func (r *Rows) RemoveFailure(incarnation string, seq int64) {
	r.Add(sqlf(`DELETE FROM clawguest_failures WHERE guest = $1 AND incarnation = $2 AND seq = $3`, r.guest, incarnation, seq))
}

// Curve is the memory use that led to a failure, oldest first.
type Curve struct {
	Class   report.Class
	At      time.Time
	Samples []cluster.Sample
}

// LatestCurve returns that of a sandbox's latest failure that has one, or nil.
func (s *Store) LatestCurve(ctx context.Context, id, incarnation string) (*Curve, error) {
	var curve *Curve
	var class report.Class
	var at, limit int64
	var encoded []byte
	// Ordering by a sum keeps the planner from walking the whole fleet's index of times.
	q := sqlf(`SELECT class, at, memory_limit, memory FROM clawguest_failures WHERE guest = $1 AND incarnation = $2 AND length(memory) > 0
		ORDER BY at + 0 DESC, seq DESC LIMIT 1`, id, incarnation)
	err := s.db.Query(ctx, q, []any{&class, &at, &limit, &encoded}, func() error {
		var stored wire.PostMortem
		err := proto.Unmarshal(encoded, &stored)
		curve = &Curve{Class: class, At: record.Instant(at)}
		for _, sample := range stored.Memory {
			// No true curve is a day long, and JSON cannot hold every time.
			const day = 24 * 60 * 60 * 1000
			before := min(max(sample.BeforeMs, -day), day)
			curve.Samples = append(curve.Samples, cluster.Sample{At: at - before, Memory: report.Memory{UsedBytes: sample.UsedBytes, LimitBytes: limit}})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the memory curve of %q: %w", id, err)
	}
	return curve, nil
}
