package receiver

import (
	"slices"
	"time"
)

// tidy drops what has aged out. The store logs a write that fails, and the next
// round tries again.
func (r *Receiver) tidy() {
	cutoff := time.Now().Add(-r.options.KeepFor)
	if r.saveLastSeen() != nil || r.store.write(dropHistory(cutoff)) != nil {
		return
	}
	var silent []*guest
	r.mu.Lock()
	for _, g := range r.guests {
		if g.silentSince(cutoff) {
			silent = append(silent, g)
		}
	}
	r.mu.Unlock()
	for _, g := range silent {
		if r.closed() || r.forget(g, cutoff) != nil {
			return
		}
	}
}

func (g *guest) silentSince(cutoff time.Time) bool {
	return g.lastSeen.Before(cutoff) && !time.Now().Before(g.aliveUntil)
}

// forget removes a guest, unless it has just spoken. If it returns later, it fills
// its record again from its journal.
func (r *Receiver) forget(g *guest, cutoff time.Time) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	r.mu.Lock()
	silent := g.silentSince(cutoff)
	r.mu.Unlock()
	if !silent {
		return nil
	}
	if err := r.store.write(dropGuest(g.id)...); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	g.forgotten = true
	delete(r.guests, g.id)
	at, _ := slices.BinarySearch(r.ids, g.id)
	r.ids = slices.Delete(r.ids, at, at+1)
	g.changed.fire()
	g.heartbeatWanted.fire()
	return nil
}

// saveLastSeen writes now and then what would cost too much at every heartbeat.
func (r *Receiver) saveLastSeen() error {
	var statements []statement
	r.mu.Lock()
	for _, g := range r.guests {
		if !g.lastSeen.Equal(g.lastSeenSaved) {
			g.lastSeenSaved = g.lastSeen
			statements = append(statements, saveSeen(g.id, g.lastSeen))
		}
	}
	r.mu.Unlock()
	return r.store.write(statements...)
}
