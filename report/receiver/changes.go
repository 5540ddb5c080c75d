package receiver

import (
	"context"
	"hash/crc32"
	"slices"
)

// maxRecent is how many changes the feed remembers at least.
const maxRecent = 10_000

// feed tells watchers of changes. Receiver.mu guards it.
type feed struct {
	// version counts changes to the fleet. It starts at the time in microseconds, so it rises across restarts.
	version uint64
	// recent has the ids of the latest changes, the last of which made version.
	recent  []string
	changed signal
	// absent has the signals of guests that are not in memory. Many ids share each.
	absent [256]signal
}

func (f *feed) absentSignal(id string) *signal {
	return &f.absent[crc32.ChecksumIEEE([]byte(id))%uint32(len(f.absent))]
}

// Changes lists the guests that have changed since a version, in order of id. It
// also gives the version to ask with next, and a channel that is closed at the
// next change. Version 0 gives every guest, as does one that is too old to
// tell. A heartbeat that brings only a new memory figure is no change here.
func (r *Receiver) Changes(since uint64) (ids []string, version uint64, next <-chan struct{}) {
	r.mu.Lock()
	f := &r.feed
	version, next = f.version, f.changed.next()
	missed := version - since
	tooOld := since > version || missed > uint64(len(f.recent))
	if !tooOld {
		ids = slices.Clone(f.recent[len(f.recent)-int(missed):])
	}
	r.mu.Unlock()
	if !tooOld {
		slices.Sort(ids)
		return slices.Compact(ids), version, next
	}
	ids, err := r.ids(context.Background(), sqlf(`SELECT id FROM clawguest_guests ORDER BY id`))
	if err != nil {
		r.logRead(err)
		return nil, since, next
	}
	return ids, version, next
}

// Watch returns a channel that is closed when anything about one guest may have
// changed, its heartbeats and commands included. Call it before reading the guest.
// With an empty id it watches the fleet, as [Receiver.Changes] does.
func (r *Receiver) Watch(id string) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id == "" {
		return r.feed.changed.next()
	}
	if g := r.guests[id]; g != nil {
		return g.changed.next()
	}
	return r.feed.absentSignal(id).next()
}

// publish tells watchers that a guest has changed. The caller holds r.mu.
func (r *Receiver) publish(id string) {
	f := &r.feed
	if len(f.recent) == 2*maxRecent {
		f.recent = slices.Delete(f.recent, 0, maxRecent)
	}
	f.version, f.recent = f.version+1, append(f.recent, id)
	f.changed.fire()
	f.absentSignal(id).fire()
	if g := r.guests[id]; g != nil {
		g.changed.fire()
	}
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
