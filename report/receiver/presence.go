package receiver

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// MemorySample is the memory use that a heartbeat told of.
type MemorySample struct {
	At time.Time `json:"at"`
	report.Memory
}

const (
	// A guest beats every 5 s, so these make about ten minutes of samples.
	maxSamples    = 120
	sampleSpacing = 4 * time.Second
)

// presence is what heartbeats tell of a connected guest. They come too often to be written to
// its record, so they are kept in memory, and reach the database in bulletins.
type presence struct {
	// aliveUntil is when its silence will have lasted too long, and silent means that a tick has found so.
	aliveUntil time.Time
	silent     bool
	// heardUntil is when its last heartbeat stops confirming its status.
	heardUntil time.Time
	// seen is the time of that heartbeat. Readers are given posted, the latest that is on
	// disk, so that what they see never goes backwards.
	seen, posted time.Time
	heartbeat    report.Heartbeat
	samples      []sample
	// storing counts the heartbeats that wait on the database.
	storing int
	// forgiven means that this silence has had its grace for the loss of a replica.
	forgiven bool
}

// sample is a [MemorySample] in less room.
type sample struct {
	At int64
	report.Memory
}

// live takes in a sign of life.
func (p *presence) live(until, seen time.Time) {
	p.aliveUntil, p.heardUntil, p.seen = until, until, later(p.seen, seen)
	p.silent, p.forgiven = false, false
}

// keepAlive postpones the loss of a guest that is not yet silent.
func (p *presence) keepAlive(until time.Time) { p.aliveUntil = later(p.aliveUntil, until) }

// addSample records memory use. An early heartbeat updates the latest sample, so
// that a busy guest does not push its own history out.
func (p *presence) addSample(at time.Time, memory *report.Memory) {
	switch n := len(p.samples); {
	case memory == nil:
	case n > 0 && at.Sub(instant(p.samples[n-1].At)) < sampleSpacing:
		p.samples[n-1].Memory = *memory
	default:
		p.samples = capped.Append(p.samples, sample{at.UnixMilli(), *memory}, maxSamples)
	}
}

// unpostedSamples returns those that have come since the last post, except the latest heartbeat's.
func (p *presence) unpostedSamples() []sample {
	earlier := p.samples[:max(0, len(p.samples)-1)]
	if i := slices.IndexFunc(earlier, func(s sample) bool { return s.At > p.posted.UnixMilli() }); i >= 0 {
		return slices.Clone(earlier[i:])
	}
	return nil
}

// samplesOf returns those of the sandbox that holds the id, oldest first.
func (r *Receiver) samplesOf(rec *record) (samples []MemorySample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.guests[rec.id]; g != nil {
		for _, s := range g.samples {
			if s.At >= rec.HeldSince.UnixMilli() {
				samples = append(samples, MemorySample{instant(s.At), s.Memory})
			}
		}
	}
	return samples
}

// hear takes in a heartbeat that came to this replica at that time. The caller holds r.mu.
func (r *Receiver) hear(g *guest, at time.Time, heartbeat report.Heartbeat) {
	r.takeHeartbeat(g, at.UTC(), heartbeat)
	b := r.unpostedFor(g.id)
	b.Version, b.Connected, b.Seen, b.Heartbeat = g.version, true, g.seen.UnixMicro(), heartbeat
}

// takeHeartbeat takes in one that any replica has heard. The caller holds r.mu.
func (r *Receiver) takeHeartbeat(g *guest, seen time.Time, heartbeat report.Heartbeat) {
	now, turn := time.Now(), g.heartbeat.Turn
	confirms := g.silent || !now.Before(g.heardUntil)
	if !seen.Before(g.seen) {
		g.heartbeat = heartbeat
		g.addSample(seen, heartbeat.Memory)
	}
	g.live(now.Add(r.options.OfflineAfter), seen)
	if confirms || !sameTurn(turn, g.heartbeat.Turn) {
		r.publish(g.id)
	} else {
		g.changed.fire()
	}
}

func sameTurn(a, b *report.Turn) bool {
	return a == b || a != nil && b != nil && *a == *b
}

// hearQuickly takes in a heartbeat that changes nothing on record, as nearly all do, with no use
// of the database. It returns nil for any other delivery.
func (r *Receiver) hearQuickly(id string, d *wire.Delivery) *wire.Receipt {
	if d.Heartbeat == nil || len(d.Reports) > 0 || d.Snapshot != nil || d.SealedPostmortem != nil || d.More {
		return nil
	}
	heartbeat := wire.ToHeartbeat(d.Heartbeat)
	r.mu.Lock()
	defer r.mu.Unlock()
	g, now := r.guests[id], time.Now()
	rec := g.fresh()
	if rec == nil || !rec.Connected || g.silent || r.isCutOff(now) {
		return nil
	}
	x := rec.holder()
	isSameRun := d.Incarnation == x.Name && d.After == x.Seq && d.Runner == rec.Runner && d.Runner == x.Runner && !x.startedEarlier(d, now)
	isSettled := rec.Successor == "" && rec.CatchingUpUntil.IsZero() && !slices.ContainsFunc(rec.Commands, func(c command) bool { return c.awaitsHandOver(d.Runner, now) })
	if !isSameRun || !isSettled {
		return nil
	}
	r.hear(g, now, heartbeat)
	return &wire.Receipt{Incarnation: x.Name, Acked: x.Seq, SnapshotSeq: new(x.SnapshotSeq)}
}

// beginStoring counts a heartbeat from its arrival, however long its delivery takes to
// store, and whether or not that works. Call the result with the outcome.
func (r *Receiver) beginStoring(id string, d *wire.Delivery) (done func(error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.guests[id]
	if g == nil || d.Heartbeat == nil || g.record != nil && d.Incarnation != g.record.holder().Name && d.Runner != g.record.holder().Runner {
		return func(error) {}
	}
	g.storing++
	return func(err error) {
		if err != nil {
			r.excuse(id)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		g.storing--
	}
}

// excuse gives time to a guest that was turned away for a fault of the hub's.
func (r *Receiver) excuse(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.guests[id]; g != nil && g.connected {
		g.keepAlive(time.Now().Add(r.options.Grace))
		if r.shared != nil {
			r.unpostedFor(id).Excused = true
		}
	}
}
