package receiver

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// edit is a change to one guest. It is worked out aside, written, and only then applied,
// so that memory never gets ahead of the database.
type edit struct {
	r     *Receiver
	ctx   context.Context
	guest *guest
	// before is how the guest stood, and next is the record as it will be.
	before reading
	next   *record
	now    time.Time
	// graceUntil is the receiver's, and isFull says that it has no room for another living guest.
	graceUntil time.Time
	isFull     bool

	// writes go with the record, and hasNews says that news is among them.
	writes  []statement
	hasNews bool
	// heartbeat is the holder's, if the edit comes of one.
	heartbeat *report.Heartbeat
	// wanted names a runner that should send a heartbeat at once.
	wanted string
	// afterwards are called once the edit is stored.
	afterwards []func()
}

// maxTries bounds how often an edit starts again because another replica came first.
const maxTries = 8

// update makes an edit with change, and stores it. change may be called more than once.
func (r *Receiver) update(ctx context.Context, id string, change func(*edit) error) error {
	r.mu.Lock()
	g := r.resident(id)
	g.users++
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		g.users--
	}()
	select {
	case g.turn <- struct{}{}:
		defer func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			g.editedAt = time.Time{}
			<-g.turn
		}()
	case <-ctx.Done():
		return ctx.Err()
	}
	for tries := 1; ; tries++ {
		reportRate, snapshotRate := g.reportRate, g.snapshotRate
		err := r.tryEdit(ctx, g, tries > 1, change)
		if err != nil {
			g.reportRate, g.snapshotRate = reportRate, snapshotRate
		}
		if !errors.Is(err, errOvertaken) || tries == maxTries {
			return err
		}
	}
}

// updateKnown is update for an operator's request. It gives [ErrUnknownGuest] for a guest that is not on record.
func (r *Receiver) updateKnown(ctx context.Context, id string, change func(*edit) error) error {
	if wire.CheckName(id) != nil {
		return ErrUnknownGuest
	}
	return r.update(ctx, id, func(e *edit) error {
		if !e.next.known() {
			return ErrUnknownGuest
		}
		return change(e)
	})
}

func (r *Receiver) tryEdit(ctx context.Context, g *guest, reload bool, change func(*edit) error) error {
	r.mu.Lock()
	rec, known := g.fresh(), g.version
	r.mu.Unlock()
	if reload = reload || rec == nil; reload {
		records, err := r.load(ctx, g.id)
		if err != nil {
			return err
		}
		rec = records[0]
	}
	e := r.newEdit(ctx, g, rec, known, reload)
	err := change(e)
	if err == nil && e.next.known() {
		err = e.conclude()
	}
	changed := err == nil && (len(e.writes) > 0 || !reflect.DeepEqual(e.next, rec))
	switch {
	case !changed && !reload && r.shared != nil:
		// Only a write would have shown whether the record in memory is still the latest.
		return errOvertaken
	case changed:
		err = e.write()
	}
	if err == nil {
		e.apply(changed)
	}
	return err
}

func (r *Receiver) newEdit(ctx context.Context, g *guest, rec *record, known int64, loaded bool) *edit {
	r.mu.Lock()
	defer r.mu.Unlock()
	if loaded {
		r.install(g, rec, known)
	}
	e := &edit{
		r: r, ctx: ctx, guest: g, before: r.readingOf(rec), next: rec.clone(), now: time.Now().UTC(),
		graceUntil: r.clock.graceUntil, isFull: r.living >= r.options.MaxGuests,
	}
	g.editedAt = e.now
	if e.before.presence.LastSeen = e.before.seen; !e.before.presence.Alive && rec.Connected {
		e.disconnect()
	}
	return e
}

// disconnect ends the holder's heartbeats, and keeps the time of the last.
func (e *edit) disconnect() {
	if holder := e.next.holder(); e.next.Connected {
		e.next.Connected, holder.LastSeen = false, later(holder.LastSeen, e.before.presence.LastSeen)
	}
}

// status is the guest's as the edit has left it so far.
func (e *edit) status() report.Document {
	presence := e.before.presence
	if presence.Alive = e.next.Connected; e.heartbeat != nil {
		presence.Heartbeat, presence.LastSeen = *e.heartbeat, e.now
	}
	return e.next.document(presence)
}

// conclude works out what follows from the record and the time: news, a loss, and the listing.
func (e *edit) conclude() error {
	rec, doc := e.next, e.status()
	if !e.now.Before(rec.CatchingUpUntil) {
		rec.CatchingUpUntil = time.Time{}
	}
	if !rec.FirstHeartbeatBy.IsZero() {
		if rec.FirstHeartbeatBy = later(rec.FirstHeartbeatBy, e.graceUntil.UTC()); !e.now.Before(rec.FirstHeartbeatBy) {
			rec.FirstHeartbeatBy = time.Time{}
		}
	}
	offline := doc.Status == report.StatusOffline
	inDoubt := !rec.CatchingUpUntil.IsZero() || offline && (!rec.FirstHeartbeatBy.IsZero() || rec.Successor != "")
	switch {
	case !offline:
		rec.holder().endSilence(e.now)
	case !inDoubt:
		e.noteLoss(rec.holder())
	}
	e.list(doc)
	isNews := headlineOf(doc) != rec.Queued
	if rec.HeldBack = isNews && inDoubt; isNews && !inDoubt {
		return e.queue(doc)
	}
	return nil
}

func (e *edit) write() error {
	r, stored, rec := e.r, e.before.record, e.next
	// A version is never used twice, even for a guest that was forgotten in between.
	rec.version = max(stored.version+1, e.now.UnixMicro())
	if e.heartbeat != nil {
		rec.HeardAt, rec.holder().LastSeen = e.now, later(rec.holder().LastSeen, e.now)
	}
	guard, err := rec.replace(stored)
	if err != nil {
		return err
	}
	if r.shared != nil {
		e.writes = append(e.writes, r.notify(e.bulletin()))
	}
	err = r.writer.commit(&write{guest: rec.id, guard: guard, rest: e.writes, from: stored.Listing.tally, to: rec.Listing.tally})
	if err != nil {
		// A commit that gave an error may still have reached the disk.
		r.mu.Lock()
		defer r.mu.Unlock()
		e.guest.stale = true
		r.noteChange(e.bulletin())
	}
	return err
}

func (e *edit) bulletin() bulletin {
	return bulletin{
		ID: e.next.id, Version: e.next.version, Connected: e.next.Connected, Heard: e.heartbeat != nil,
		Wanted: e.wanted, Due: e.next.Listing.Due, HasNews: e.hasNews,
	}
}

// apply makes memory reflect an edit that has been written, or that needed no write.
func (e *edit) apply(written bool) {
	r, g := e.r, e.guest
	r.mu.Lock()
	if written {
		if !e.next.known() {
			g.samples = nil
		}
		stored := e.next.clone()
		if !stored.known() {
			stored.version = 0
		}
		r.install(g, stored, e.before.version)
		r.noteChange(e.bulletin())
		r.publish(g.id)
		if r.shared != nil {
			r.unpostedFor(g.id).merge(e.bulletin())
		}
	}
	if e.wanted != "" {
		g.requestHeartbeat(e.wanted)
	}
	if e.heartbeat != nil && g.connected {
		r.hear(g, e.now, *e.heartbeat)
	}
	r.mu.Unlock()
	for _, do := range e.afterwards {
		do()
	}
}

// noteChange wakes the workers that a write gives something to do. The caller holds r.mu.
func (r *Receiver) noteChange(b bulletin) {
	if b.HasNews {
		sleep.Nudge(r.hasNews)
	}
	if b.Due != 0 {
		r.clock.expect(instant(b.Due))
	}
}
