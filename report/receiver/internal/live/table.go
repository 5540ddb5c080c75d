// Package live is a receiver's memory of the guests that are connected or being edited: a cache of
// their records, and what their heartbeats say. A guest that has ended takes no memory.
package live

import (
	"context"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// Source is the database behind a [Table].
type Source interface {
	Load(ctx context.Context, ids ...string) ([]*record.Record, error)
	// Shared reports whether other replicas write records too, so that a cached one may be out of date.
	Shared() bool
}

// Table has the guests that are in memory. It is safe for concurrent use.
type Table struct {
	source  Source
	timing  cluster.Timing
	started time.Time

	// changed and wanted wake those who wait for a guest's change, and for a request for its heartbeat.
	changed, wanted signals

	// mu guards the fields below, and those of every guest. It is never held across a database call.
	mu     sync.Mutex
	guests map[string]*guest
	// connected counts the guests that are.
	connected int
	// tickedAt is the time of the last call of MarkSilent.
	tickedAt time.Time
	// graceUntil ends the time that guests have to return, after trouble at the hub.
	graceUntil time.Time
}

type guest struct {
	id string
	// lock is full while a [Lease] is held. users counts those who hold one or wait for one.
	lock  chan struct{}
	users int
	// rates belongs to the Lease while there is one.
	rates Rates
	// editedAt is the time of the edit in progress, if there is one.
	editedAt time.Time

	// version is the latest that this receiver knows of, and connected is that version's.
	version   int64
	connected bool
	// learned is the latest version that another replica has told of.
	learned int64
	// record is the last one that was read or written, if any. stale means that there may be a newer.
	record *record.Record
	stale  bool

	heartbeats
	// wantedFrom names a runner that should send a heartbeat now, until it has been told.
	wantedFrom string
}

// New returns an empty table.
func New(source Source, timing cluster.Timing) *Table {
	return &Table{source: source, timing: timing, started: time.Now(), guests: map[string]*guest{}}
}

// cached returns the guest's record, or nil if it may be out of date. g may be nil.
func (g *guest) cached() *record.Record {
	if g == nil || g.stale {
		return nil
	}
	return g.record
}

// entry returns a guest, which it adds if need be. The caller holds t.mu.
func (t *Table) entry(id string) *guest {
	g := t.guests[id]
	if g == nil {
		g = &guest{id: id, lock: make(chan struct{}, 1)}
		t.guests[id] = g
	}
	return g
}

// setConnected also gives a guest that has just connected its time to be heard. The caller holds t.mu.
func (t *Table) setConnected(g *guest, connected bool) {
	switch {
	case g.connected == connected:
		return
	case connected:
		t.connected++
	default:
		t.connected--
	}
	g.connected, g.silent, g.unsaved, g.heardUntil, g.latest = connected, false, false, time.Time{}, report.Heartbeat{}
	g.aliveUntil = record.Later(time.Now().Add(t.timing.OfflineAfter), t.graceUntil)
}

// cache keeps a record whose reading or writing began when the guest was at versionBefore. If nothing newer
// has come since, even a lower version is kept, because the database may have been restored. The caller holds t.mu.
func (t *Table) cache(g *guest, rec *record.Record, versionBefore int64) {
	if g.version != versionBefore && rec.Version < g.version {
		return
	}
	g.record, g.version, g.stale = rec, rec.Version, false
	t.setConnected(g, rec.Connected)
	if t.source.Shared() && rec.Connected && rec.HeardAt.After(record.Later(g.seen, t.started)) {
		// Another replica has heard the guest, and has yet to post that.
		g.confirm(time.Now().Add(t.timing.OfflineAfter), rec.HeardAt)
	}
}

// Evict frees a guest's memory if it is idle. A job that goes through many guests calls it, so
// that they do not all stay until the next tick.
func (t *Table) Evict(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g := t.guests[id]; g != nil {
		t.evictIfIdle(g, time.Now())
	}
}

// evictIfIdle keeps a guest that has used some of its rate until that has come back. The caller holds t.mu.
func (t *Table) evictIfIdle(g *guest, now time.Time) {
	if !g.connected && g.users == 0 && g.rates.Reports.isFull(now) && g.rates.Snapshots.isFull(now) {
		delete(t.guests, g.id)
	}
}

// Counts are the sizes of a table.
type Counts struct {
	InMemory, Connected int
	// Unconfirmed counts the connected guests that count as alive with no recent heartbeat.
	Unconfirmed int
}

// Count returns the table's sizes.
func (t *Table) Count() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts, now := Counts{InMemory: len(t.guests), Connected: t.connected}, time.Now()
	for _, g := range t.guests {
		if g.connected && !g.silent && !now.Before(g.heardUntil) {
			counts.Unconfirmed++
		}
	}
	return counts
}

// View is a guest's record together with its heartbeats, at one moment.
type View struct {
	*record.Record
	Now time.Time
	// Presence.LastSeen is the last heartbeat that is on disk, so it never goes backwards. Seen is the very last.
	Presence report.Presence
	Seen     time.Time
	// Heard means that a heartbeat has come lately. After a restart of the hub, a guest is alive without one.
	Heard bool
	// EditedAt is the time of the edit in progress, if there is one.
	EditedAt time.Time
}

// Status returns the guest's status.
func (v View) Status() report.Document { return v.Document(v.Presence) }

// CannotHear says why the guest takes no commands now, and is empty if it does.
func (v View) CannotHear() string {
	switch doc := v.Status(); {
	case record.HasExited(v.Essential):
		return "clawguest run has exited"
	case v.HasEnded():
		return "the platform has ended the run"
	case v.Heard && v.Runner != "":
		return ""
	case doc.Run == nil:
		return "clawguest run has not been started in this sandbox"
	case doc.Status == report.StatusOffline:
		return "the guest is offline"
	default:
		return "the guest is not connected"
	}
}

// view adds a guest's heartbeats to its record. The caller holds t.mu.
func (t *Table) view(rec *record.Record) View {
	v := View{Record: rec, Now: time.Now(), Presence: report.Presence{Alive: rec.Connected}}
	if g := t.guests[rec.ID]; g != nil && rec.Connected {
		v.Presence = report.Presence{Alive: !g.silent, LastSeen: g.saved, Heartbeat: g.latest}
		v.Heard, v.Seen, v.EditedAt = !g.silent && v.Now.Before(g.heardUntil), g.seen, g.editedAt
	}
	return v
}

// Read returns the views of those guests that have reported. A replica always asks the database,
// so that it never shows less than another has shown.
func (t *Table) Read(ctx context.Context, ids ...string) ([]View, error) {
	records, versions := map[string]*record.Record{}, map[string]int64{}
	var missing []string
	t.mu.Lock()
	for _, id := range ids {
		g := t.guests[id]
		records[id] = g.cached()
		if (records[id] == nil || t.source.Shared()) && wire.CheckName(id) == nil {
			missing = append(missing, id)
		}
		if g != nil {
			versions[id] = g.version
		}
	}
	t.mu.Unlock()
	loaded, err := t.source.Load(ctx, missing...)
	if err != nil {
		return nil, err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, rec := range loaded {
		records[rec.ID] = rec
		if g := t.guests[rec.ID]; g != nil {
			t.cache(g, rec, versions[rec.ID])
		}
	}
	var views []View
	for _, id := range ids {
		if rec := records[id]; rec != nil && rec.Known() {
			views = append(views, t.view(rec))
		}
	}
	return views, nil
}
