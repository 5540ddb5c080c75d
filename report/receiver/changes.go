package receiver

import (
	"time"

	"github.com/clawguest/clawguest/report"
)

// Changes lists the guests that have changed since a version, in order of id. It
// also gives the version to ask with next, and a channel that is closed at the
// next change. Version 0 gives every guest. A heartbeat that brings only a new
// memory figure is no change here.
func (r *Receiver) Changes(since uint64) (ids []string, version uint64, next <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if since > r.version {
		// The caller's version is from before a restart.
		since = 0
	}
	for _, id := range r.ids {
		if r.guests[id].version > since {
			ids = append(ids, id)
		}
	}
	return ids, r.version, r.changed.next()
}

// Watch returns a channel that is closed when anything about one guest may have
// changed, its heartbeats and commands included. Call it before reading the guest.
func (r *Receiver) Watch(id string) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g, ok := r.known(id); ok {
		return g.changed.next()
	}
	return r.changed.next()
}

// signal wakes all who wait for it, and costs nothing while nobody does.
type signal struct{ waiters chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *signal) fire() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

// publish tells watchers that g has changed, and queues news if there is any. The
// caller holds r.mu.
func (r *Receiver) publish(g *guest, now time.Time) {
	g.shown = g.timeState(now)
	r.version++
	g.version = r.version
	g.changed.fire()
	r.changed.fire()

	doc := g.document(now)
	lossInDoubt := doc.Status == report.StatusOffline && (g.shown.awaitingFirstHeartbeat || g.successor != "")
	isNews := headlineOf(doc) != g.queued
	if g.heldBack = isNews && (g.shown.catchingUp || lossInDoubt); isNews && !g.heldBack {
		r.enqueue(&news{guest: g, doc: doc})
	}
}
