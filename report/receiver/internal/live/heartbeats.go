package live

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

const (
	// A guest sends a heartbeat every 5 s, so these make about ten minutes of samples.
	maxSamples    = 120
	sampleSpacing = 4 * time.Second
)

// heartbeats is what is known of a connected guest's.
type heartbeats struct {
	// aliveUntil is when its silence will have lasted too long, and silent means that a tick has found so.
	aliveUntil time.Time
	silent     bool
	// heardUntil is when its latest heartbeat stops confirming its status.
	heardUntil time.Time
	latest     report.Heartbeat
	// seen is the time of the latest, and saved that of the latest in the update log.
	seen, saved time.Time
	// unsaved means that this replica has heard one that it has yet to put in the log.
	unsaved bool
	samples []cluster.Sample
	// storing counts the heartbeats that wait on the database.
	storing int
	// forgiven means that this silence has already had its grace for the loss of a replica.
	forgiven bool
}

// confirm takes in a sign of life.
func (h *heartbeats) confirm(until, seen time.Time) {
	h.aliveUntil, h.heardUntil, h.seen = until, until, record.Later(h.seen, seen)
	h.silent, h.forgiven = false, false
}

// keepAlive postpones the loss of a guest that is not yet silent.
func (h *heartbeats) keepAlive(until time.Time) { h.aliveUntil = record.Later(h.aliveUntil, until) }

// addSample records memory use. An early heartbeat can only raise the latest sample, so that
// a busy guest does not push its own history out, and the drop after a kill does not hide the peak.
func (h *heartbeats) addSample(at time.Time, memory *report.Memory) {
	switch n := len(h.samples); {
	case memory == nil:
	case n > 0 && at.Sub(record.Instant(h.samples[n-1].At)) < sampleSpacing:
		if memory.UsedBytes >= h.samples[n-1].UsedBytes {
			h.samples[n-1].Memory = *memory
		}
	default:
		h.samples = record.AppendCapped(h.samples, cluster.Sample{At: at.UnixMilli(), Memory: *memory}, maxSamples)
	}
}

// Samples returns the recent memory use of the sandbox that owns the record's id, oldest first.
func (t *Table) Samples(rec *record.Record) []cluster.Sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.guests[rec.ID]
	if g == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.samples), func(s cluster.Sample) bool { return s.At < rec.OwnedSince.UnixMilli() })
}

// TryHear takes in a heartbeat with no use of the database, if the guest is connected and
// changesNothing accepts its cached record. It returns that record, or else nil.
func (t *Table) TryHear(id string, heartbeat report.Heartbeat, changesNothing func(*record.Record) bool) *record.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.guests[id]
	rec := g.cached()
	if rec == nil || !rec.Connected || g.silent || !changesNothing(rec) {
		return nil
	}
	t.hear(g, time.Now(), heartbeat)
	return rec
}

// hear takes in a heartbeat that came to this replica. The caller holds t.mu.
func (t *Table) hear(g *guest, at time.Time, heartbeat report.Heartbeat) {
	t.takeHeartbeat(g, at.UTC(), heartbeat)
	g.unsaved = true
}

// takeHeartbeat takes in a heartbeat that came to any replica. The caller holds t.mu.
func (t *Table) takeHeartbeat(g *guest, seen time.Time, heartbeat report.Heartbeat) {
	now, turn := time.Now(), g.latest.Turn
	wasUnconfirmed := g.silent || !now.Before(g.heardUntil)
	if !seen.Before(g.seen) {
		g.latest = heartbeat
		g.addSample(seen, heartbeat.Memory)
	}
	g.confirm(now.Add(t.timing.OfflineAfter), seen)
	if wasUnconfirmed || !sameTurn(turn, g.latest.Turn) {
		t.publish(g.id)
	} else {
		// A new memory figure is of no interest to those who watch the whole fleet.
		t.changed.fire(g.id)
	}
}

func sameTurn(a, b *report.Turn) bool {
	return a == b || a != nil && b != nil && *a == *b
}
