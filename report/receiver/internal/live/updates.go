package live

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Unsaved returns the heartbeats that this replica has heard, and has yet to put in the update log.
func (t *Table) Unsaved() (updates []cluster.Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.guests {
		if g.unsaved {
			updates = append(updates, cluster.Update{
				ID: g.id, Version: g.version, Connected: true, Seen: g.seen.UnixMicro(), Heartbeat: g.latest, Earlier: g.unsavedSamples(),
			})
		}
	}
	return updates
}

// unsavedSamples returns the samples that the update log lacks, except that of the latest heartbeat.
func (h *heartbeats) unsavedSamples() []cluster.Sample {
	earlier := h.samples[:max(0, len(h.samples)-1)]
	if i := slices.IndexFunc(earlier, func(s cluster.Sample) bool { return s.At > h.saved.UnixMilli() }); i >= 0 {
		return slices.Clone(earlier[i:])
	}
	return nil
}

// MarkSaved records that a result of [Table.Unsaved] is in the update log.
func (t *Table) MarkSaved(updates []cluster.Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range updates {
		if g := t.guests[u.ID]; g != nil {
			g.saved = record.Later(g.saved, seenAt(u))
			g.unsaved = g.unsaved && g.seen.UnixMicro() > u.Seen
		}
	}
}

func seenAt(u cluster.Update) time.Time { return time.UnixMicro(u.Seen).UTC() }

// AnyUnsaved reports whether one of the guests has had a heartbeat that is in neither its record nor the update log.
func (t *Table) AnyUnsaved(ids []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(ids, func(id string) bool {
		g := t.guests[id]
		if g == nil || !g.unsaved {
			return false
		}
		return g.record == nil || g.seen.UnixMicro() > g.record.Owner().LastSeen.UnixMicro()
	})
}

// Restore takes in a row of the update log as the receiver starts.
func (t *Table) Restore(updates []cluster.Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range updates {
		g, seen := t.guests[u.ID], seenAt(u)
		if g == nil || u.Seen == 0 || !seen.After(g.seen) {
			continue
		}
		g.seen, g.saved = seen, seen
		for _, s := range u.Earlier {
			g.addSample(record.Instant(s.At), &s.Memory)
		}
		g.addSample(seen, u.Heartbeat.Memory)
		if t.source.Shared() {
			// The replica that heard it may still be running, so the heartbeat still confirms the status.
			g.latest, g.heardUntil = u.Heartbeat, seen.Add(t.timing.OfflineAfter)
		}
	}
}

// Learn takes in another replica's update. It reports whether that told of a write for the first time.
func (t *Table) Learn(u cluster.Update) (newWrite bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.learn(u)
}

func (t *Table) learn(u cluster.Update) (newWrite bool) {
	g := t.entry(u.ID)
	if u.Version > g.version {
		g.version, g.stale = u.Version, true
		t.setConnected(g, u.Connected)
	}
	// A reader may have fetched the record first, so g.version does not show whether this is a repeat.
	newWrite = u.Version > g.learned
	if newWrite {
		g.learned = u.Version
		if u.Wanted != "" {
			t.requestHeartbeat(g, u.Wanted)
		}
		if u.Heard && g.connected {
			g.confirm(time.Now().Add(t.timing.OfflineAfter), g.seen)
		}
		t.publish(u.ID)
	}
	if u.Seen != 0 && g.connected {
		t.takeHeartbeat(g, seenAt(u), u.Heartbeat)
		g.saved = record.Later(g.saved, seenAt(u))
	}
	if u.Excused {
		g.keepAlive(time.Now().Add(t.timing.Grace))
	}
	return newWrite
}

// Reconcile takes in the versions of all guests that the database has as connected, and stops trusting any other cached record.
func (t *Table) Reconcile(connected map[string]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, version := range connected {
		t.learn(cluster.Update{ID: id, Version: version, Connected: true})
	}
	for id, g := range t.guests {
		g.stale = g.stale || g.version != connected[id]
	}
}
