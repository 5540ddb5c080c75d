package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
	"github.com/clawguest/clawguest/report/wire"
)

// edit is one attempt to change one guest.
type edit struct {
	editor *Editor
	ctx    context.Context
	now    time.Time
	// before is how the guest stood, and next is the record as it will be.
	before live.Start
	next   *record.Record
	// rates are the guest's limiters as they will be.
	rates live.Rates
	// rows are stored together with the record.
	rows *store.Rows
	// heartbeat is the owner's, if the edit comes of one.
	heartbeat *report.Heartbeat
	// wanted names a runner that should send a heartbeat at once.
	wanted string
	// afterwards are called once the edit is stored.
	afterwards []func()
}

// update makes an edit with change, and stores it. If another replica comes first, change is called again.
func (ed *Editor) update(ctx context.Context, id string, change func(*edit) error) error {
	lease, err := ed.Table.Acquire(ctx, id)
	if err != nil {
		return err
	}
	defer lease.Release()
	for try := range store.MaxTries {
		err = ed.tryUpdate(ctx, lease, try > 0, change)
		if !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	if errors.Is(err, store.ErrUnencodable) {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return err
}

// updateKnown is update for an operator's request. It returns [ErrUnknownGuest] for a guest that has not reported.
func (ed *Editor) updateKnown(ctx context.Context, id string, change func(*edit) error) error {
	if wire.CheckName(id) != nil {
		return ErrUnknownGuest
	}
	return ed.update(ctx, id, func(e *edit) error {
		if !e.next.Known() {
			return ErrUnknownGuest
		}
		return change(e)
	})
}

func (ed *Editor) tryUpdate(ctx context.Context, lease *live.Lease, reload bool, change func(*edit) error) error {
	start, err := lease.Begin(ctx, reload)
	if err != nil {
		return err
	}
	e := &edit{editor: ed, ctx: ctx, now: start.Now.UTC(), before: start, next: start.Clone(), rates: *lease.Rates(), rows: store.RowsOf(start.ID)}
	e.before.Presence.LastSeen = start.Seen
	if !start.Presence.Alive {
		e.disconnect()
	}

	err = change(e)
	if err == nil && e.next.Known() {
		err = e.conclude()
	}
	changed := err == nil && (!e.rows.IsEmpty() || !reflect.DeepEqual(e.next, start.Record))
	if !changed && start.Cached && ed.Store.Shared() {
		// Only a write would have shown whether the cached record is still the latest.
		return store.ErrConflict
	}
	if err != nil {
		return err
	}

	result := live.Result{Heartbeat: e.heartbeat, Wanted: e.wanted}
	if changed {
		if err := e.save(); err != nil {
			// A commit that gave an error may still have reached the disk.
			lease.Invalidate()
			ed.NoteWrite(e.update())
			return err
		}
		result.Saved = e.next
	}
	*lease.Rates() = e.rates
	lease.Finish(start, result)
	if changed {
		ed.NoteWrite(e.update())
		ed.Peers.Share(e.update())
	}
	for _, do := range e.afterwards {
		do()
	}
	return nil
}

func (e *edit) save() error {
	rec := e.next
	// A version is never used twice, even for a guest that was forgotten in between.
	rec.Version = max(e.before.Version+1, e.now.UnixMicro())
	if e.heartbeat != nil {
		rec.HeardAt, rec.Owner().LastSeen = e.now, record.Later(rec.Owner().LastSeen, e.now)
	}
	e.rows.Add(e.editor.Peers.Notification(e.update())...)
	return e.editor.Store.Save(e.before.Record, rec, e.rows)
}

// update describes the edit's write to other replicas.
func (e *edit) update() cluster.Update {
	return cluster.Update{
		ID: e.next.ID, Version: e.next.Version, Connected: e.next.Connected, Heard: e.heartbeat != nil,
		Wanted: e.wanted, Due: e.next.Listing.Due, HasNews: e.rows.HasChange(),
	}
}

// disconnect ends the owner's heartbeats, and keeps the time of the last.
func (e *edit) disconnect() {
	if owner := e.next.Owner(); e.next.Connected {
		e.next.Connected, owner.LastSeen = false, record.Later(owner.LastSeen, e.before.Presence.LastSeen)
	}
}

// status returns the guest's status as the edit has left it so far.
func (e *edit) status() report.Document {
	presence := e.before.Presence
	presence.Alive = e.next.Connected
	if e.heartbeat != nil {
		presence.Heartbeat, presence.LastSeen = *e.heartbeat, e.now
	}
	return e.next.Document(presence)
}

// conclude works out what follows from the record and the time: a loss, the listing, and a change to announce.
func (e *edit) conclude() error {
	if !e.next.Connected {
		e.confirmOwnersEnding()
	}
	if err := e.announceReplacedRuns(false); err != nil {
		return err
	}
	rec, doc := e.next, e.status()
	if !rec.FirstHeartbeatBy.IsZero() {
		rec.FirstHeartbeatBy = record.Later(rec.FirstHeartbeatBy, e.before.GraceUntil.UTC())
	}
	for _, deadline := range []*time.Time{&rec.CatchingUpUntil, &rec.FirstHeartbeatBy} {
		if !e.now.Before(*deadline) {
			*deadline = time.Time{}
		}
	}
	offline := doc.Status == report.StatusOffline
	uncertain := !rec.CatchingUpUntil.IsZero() || offline && (!rec.FirstHeartbeatBy.IsZero() || rec.Successor != "")
	switch {
	case !offline:
		rec.Owner().EndSilence(e.now)
	case !uncertain:
		e.recordLoss(rec.Owner(), false)
	}
	e.askAboutRestarts()
	changed := record.HeadlineOf(doc) != rec.Queued
	rec.HeldBack = changed && uncertain
	var err error
	switch {
	case uncertain:
	case changed:
		err = e.queue(doc)
	case e.followIncident(doc):
		err = e.addChange(doc)
	}
	e.updateListing(doc)
	return err
}

// updateListing also drops the acknowledgements of problems that have gone.
func (e *edit) updateListing(doc report.Document) {
	rec, problems := e.next, e.next.Problems(doc)
	if len(rec.Acknowledged) > 0 {
		rec.Acknowledged = slices.DeleteFunc(slices.Clone(rec.Acknowledged), func(key string) bool { return !slices.Contains(problems, key) })
	}
	l := record.Listing{Group: record.Group{Status: doc.Status}, Words: record.SearchWords(doc), Labels: record.JoinLabels(doc.Labels)}
	deadlines := e.deadlines()
	// This leaves out the heartbeats in memory, so that one changes no listing.
	lastSeen := rec.Owner().LastSeen
	ended := doc.Terminal || doc.Status == report.StatusOffline
	mayLapse, lapse := ended && !rec.Connected, lastSeen.Add(e.editor.AttentionFor)
	switch {
	case len(rec.Acknowledged) < len(problems) && (!mayLapse || e.now.Before(lapse)):
		l.Tier = record.TierAttention
		if mayLapse {
			deadlines = append(deadlines, lapse)
		}
	case ended:
		l.Tier, l.Since = record.TierEnded, lastSeen.UnixMilli()
	case len(problems) > 0:
		l.Tier = record.TierAcknowledged
	case doc.Status == report.StatusStarting:
		l.Tier = record.TierStarting
	case doc.Status == report.StatusRunning:
		l.Tier = record.TierRunning
	default:
		l.Tier = record.TierIdle
	}
	if f := doc.Failure; f != nil {
		l.Class, l.Reason, l.Since = cmp.Or(record.Label(f.Class), "unknown"), record.Label(f.Reason), lastSeen.UnixMilli()
		// A clock that runs ahead must not pin a guest to the top.
		if doc.Status != report.StatusOffline && f.At.Before(lastSeen) && !f.At.IsZero() {
			l.Since = f.At.UnixMilli()
		}
	}
	if loop := rec.Loop(doc); loop != nil {
		// The row stays in its place, and under its cause, between the crashes.
		if doc.Failure == nil {
			l.Class, l.Reason = record.Label(loop.Class), record.Label(loop.Reason)
			doc.Conditions = []report.Failure{*loop}
		}
		l.Since, l.Words = record.Earlier(rec.Incident.Crashes.First, lastSeen).UnixMilli(), record.SearchWords(doc)+" crash loop"
	}
	if len(deadlines) > 0 {
		l.Due = slices.MinFunc(deadlines, time.Time.Compare).UnixMilli() + 1
	}
	rec.Listing = l
}

// deadlines lists the times at which the record must be edited again.
func (e *edit) deadlines() []time.Time {
	rec := e.next
	times := []time.Time{rec.CatchingUpUntil, rec.FirstHeartbeatBy}
	if e.awaitsPromotion() {
		times = append(times, e.now)
	}
	if settlesAt := rec.Incident.Crashes.SettlesAt; settlesAt.After(e.now) {
		times = append(times, settlesAt)
	}
	for _, ending := range rec.Endings {
		times = append(times, ending.AnnounceAt)
	}
	for _, c := range rec.Commands {
		if c.AsOf(e.now, rec.Runner).IsOpen() {
			times = append(times, c.Deadline(e.now))
		}
	}
	return slices.DeleteFunc(times, time.Time.IsZero)
}
