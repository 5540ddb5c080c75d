package receiver

import (
	"cmp"
	"context"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// guest is what a receiver has in memory of an id that is connected or in use. Receiver.mu guards its fields.
type guest struct {
	id string
	// turn is held for the length of an edit, so that overlapping senders take turns. Its
	// holder owns the limiters. users counts those who hold it or wait for it.
	turn                     chan struct{}
	users                    int
	reportRate, snapshotRate rateLimiter
	// editedAt is the time of the edit in progress, if there is one.
	editedAt time.Time

	// version is the latest that this receiver has heard of, and connected is what that says.
	version   int64
	connected bool
	// learned is the latest version that another replica has told of.
	learned int64
	// record is the last one that was read or written, if any. stale means that there may be a newer.
	record *record
	stale  bool

	presence

	changed signal
	// heartbeatWanted fires when a runner should send one now. wantedFrom names it, until it has been told.
	heartbeatWanted signal
	wantedFrom      string
}

// fresh returns the guest's record if no newer is known of, and otherwise nil. g may be nil.
func (g *guest) fresh() *record {
	if g == nil || g.stale {
		return nil
	}
	return g.record
}

// resident returns the guest, which it brings into memory if need be. The caller holds r.mu.
func (r *Receiver) resident(id string) *guest {
	g := r.guests[id]
	if g == nil {
		g = &guest{id: id, turn: make(chan struct{}, 1)}
		r.guests[id] = g
	}
	return g
}

// setConnected gives a guest that has just connected its time to be heard. The caller holds r.mu.
func (r *Receiver) setConnected(g *guest, connected bool) {
	if g.connected == connected {
		return
	}
	r.living += flag(connected) - flag(g.connected)
	g.connected, g.silent, g.heardUntil, g.heartbeat = connected, false, time.Time{}, report.Heartbeat{}
	g.aliveUntil = later(time.Now().Add(r.options.OfflineAfter), r.clock.graceUntil)
}

// install takes in a record that was read or written when the guest's version was known.
// It may be a lower one, as after the database has been restored. The caller holds r.mu.
func (r *Receiver) install(g *guest, rec *record, known int64) {
	if g.version != known && rec.version < g.version {
		return
	}
	g.record, g.version, g.stale = rec, rec.version, false
	r.setConnected(g, rec.Connected)
	if r.shared != nil && rec.Connected && rec.HeardAt.After(later(g.seen, r.started)) {
		// Another replica has heard it, and has yet to post that.
		g.live(time.Now().Add(r.options.OfflineAfter), rec.HeardAt)
	}
}

// evictIfIdle frees the memory of a guest that is not connected. One that has used up
// some of its rate stays until that has come back. The caller holds r.mu.
func (r *Receiver) evictIfIdle(g *guest, now time.Time) {
	if !g.connected && g.users == 0 && g.reportRate.isFull(now) && g.snapshotRate.isFull(now) {
		delete(r.guests, g.id)
		g.changed.fire()
		g.heartbeatWanted.fire()
	}
}

// evict spares a job that goes through many guests from holding them all until the next tick.
func (r *Receiver) evict(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.guests[id]; g != nil {
		r.evictIfIdle(g, time.Now())
	}
}

// reading is a guest's record together with its presence, at one moment.
type reading struct {
	*record
	now      time.Time
	presence report.Presence
	// heard means that a heartbeat has come lately. A guest may be alive without, after a restart of the hub.
	heard bool
	// seen and editedAt are the guest's.
	seen, editedAt time.Time
}

func (s reading) status() report.Document { return s.document(s.presence) }

// readingOf adds a guest's presence to its record. The caller holds r.mu.
func (r *Receiver) readingOf(rec *record) reading {
	s := reading{record: rec, now: time.Now(), presence: report.Presence{Alive: rec.Connected}}
	if g := r.guests[rec.id]; g != nil && rec.Connected {
		s.presence = report.Presence{Alive: !g.silent, LastSeen: g.posted, Heartbeat: g.heartbeat}
		s.heard, s.seen, s.editedAt = !g.silent && s.now.Before(g.heardUntil), g.seen, g.editedAt
	}
	return s
}

// read returns how guests stand, leaving out those that are not on record. A replica always
// asks the database, so that it never shows less than another has shown.
func (r *Receiver) read(ctx context.Context, ids ...string) ([]reading, error) {
	if err := r.follow(ctx); err != nil {
		return nil, err
	}
	return r.fetch(ctx, ids...)
}

// fetch is read for a caller that does not need the other replicas' latest heartbeats.
func (r *Receiver) fetch(ctx context.Context, ids ...string) ([]reading, error) {
	records, versions := map[string]*record{}, map[string]int64{}
	var missing []string
	r.mu.Lock()
	for _, id := range ids {
		g := r.guests[id]
		if records[id] = g.fresh(); (records[id] == nil || r.shared != nil) && wire.CheckName(id) == nil {
			missing = append(missing, id)
		}
		if g != nil {
			versions[id] = g.version
		}
	}
	r.mu.Unlock()
	loaded, err := r.load(ctx, missing...)
	if err != nil {
		return nil, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range loaded {
		records[rec.id] = rec
		if g := r.guests[rec.id]; g != nil {
			r.install(g, rec, versions[rec.id])
		}
	}
	var readings []reading
	for _, id := range ids {
		if rec := records[id]; rec != nil && rec.known() {
			readings = append(readings, r.readingOf(rec))
		}
	}
	return readings, nil
}

// readOne gives [ErrUnknownGuest] for a guest that is not on record.
func (r *Receiver) readOne(ctx context.Context, id string) (reading, error) {
	readings, err := r.read(ctx, id)
	if len(readings) == 0 {
		return reading{}, cmp.Or(err, ErrUnknownGuest)
	}
	return readings[0], nil
}
