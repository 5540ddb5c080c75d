package live

import (
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Silence counts against a guest only while the hub was there to hear it, and able to answer.

// BeginGrace gives every guest time to return, since the silence before a start was the hub's own.
func (t *Table) BeginGrace() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tickedAt = time.Now()
	t.graceUntil = t.tickedAt.Add(t.timing.Grace)
	for _, g := range t.guests {
		g.aliveUntil = t.graceUntil
	}
}

// MarkSilent marks the connected guests whose heartbeats have stopped, and evicts idle ones. It is called
// at every tick, so a long gap between calls means that the hub itself was paused or in trouble.
// peerLost means that a replica has stopped, whose guests need time to find another.
func (t *Table) MarkSilent(peerLost bool) (anySilent bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	gap, grace := now.Sub(t.tickedAt), now.Add(t.timing.Grace)
	t.tickedAt = now
	if gap > t.timing.Late || peerLost {
		t.graceUntil = grace
	}
	for _, g := range t.guests {
		switch {
		case !g.connected:
			t.evictIfIdle(g, now)
			continue
		case g.storing > 0:
			g.keepAlive(now.Add(t.timing.OfflineAfter))
		case gap > t.timing.Late:
			// A guest that got no answer is also backing off, for about as long again.
			g.keepAlive(record.Earlier(g.aliveUntil.Add(2*gap), grace))
		}
		if peerLost && !g.forgiven {
			g.forgiven = true
			g.keepAlive(grace)
		}
		if !g.silent && !now.Before(g.aliveUntil) {
			g.silent = true
			t.publish(g.id)
		}
		anySilent = anySilent || g.silent
	}
	return anySilent
}

// Silent lists the guests that are marked as silent, and whose records do not say so yet.
func (t *Table) Silent() (ids []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, g := range t.guests {
		if g.silent {
			ids = append(ids, id)
		}
	}
	return ids
}

// HoldAlive keeps a guest from being marked as silent while a heartbeat of its owner's waits on the database,
// until release is called. It returns nil if the heartbeat, by its incarnation and runner, is another sandbox's.
func (t *Table) HoldAlive(id, incarnation, runner string) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.guests[id]
	if g == nil || g.record != nil && incarnation != g.record.Owner().Name && runner != g.record.Owner().Runner {
		return nil
	}
	g.storing++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		g.storing--
	}
}

// Excuse gives time to a guest that was turned away for a fault of the hub's. It reports whether the guest is connected.
func (t *Table) Excuse(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.guests[id]
	if g == nil || !g.connected {
		return false
	}
	g.keepAlive(time.Now().Add(t.timing.Grace))
	return true
}
