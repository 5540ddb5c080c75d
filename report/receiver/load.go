package receiver

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

// load rebuilds memory from the database, before anything else runs.
func (r *Receiver) load(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.loadGuests, r.loadIncarnations, r.loadEssential, r.loadCommands} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	r.ids = slices.Sorted(maps.Keys(r.guests))
	now := time.Now()
	for _, id := range r.ids {
		g := r.guests[id]
		g.fold, g.queued = foldOf(g.essential), g.announced
		// The silence was the receiver's own, except for a guest that was offline before it.
		if g.announced.Status != report.StatusOffline {
			g.aliveUntil = now.Add(r.options.Grace)
		}
		r.publish(g, now)
	}
	return nil
}

func (r *Receiver) loadGuests(ctx context.Context) error {
	var id, announced string
	var lastSeen int64
	q := sqlf(`SELECT id, last_seen, announced FROM clawguest_guests`)
	return r.store.query(ctx, q, []any{&id, &lastSeen, &announced}, func() error {
		g := newGuest(id)
		g.lastSeen, g.lastSeenSaved = instant(lastSeen), instant(lastSeen)
		r.guests[id] = g
		if err := json.Unmarshal([]byte(announced), &g.announced); err != nil {
			return fmt.Errorf("the row of %q in clawguest_guests is damaged: %w", id, err)
		}
		return nil
	})
}

// The joins below pass over the rows of a guest that someone deleted by hand.

func (r *Receiver) loadIncarnations(ctx context.Context) error {
	var id string
	var i Incarnation
	var firstSeen int64
	q := sqlf(`SELECT guest, name, ordinal, first_seen, seq FROM clawguest_incarnations
		JOIN clawguest_guests ON id = guest ORDER BY ordinal`)
	return r.store.query(ctx, q, []any{&id, &i.Name, &i.ordinal, &firstSeen, &i.Seq}, func() error {
		i.FirstSeen = instant(firstSeen)
		r.guests[id].incarnations = append(r.guests[id].incarnations, i)
		return nil
	})
}

func (r *Receiver) loadEssential(ctx context.Context) error {
	var id, body string
	var received int64
	q := sqlf(`SELECT guest, received, body FROM clawguest_reports
		JOIN clawguest_guests ON id = guest WHERE essential = 1 ORDER BY guest, incarnation, seq`)
	return r.store.query(ctx, q, []any{&id, &received, &body}, func() error {
		stored, err := parseReport(id, body)
		if g := r.guests[id]; err == nil && stored.Incarnation == g.current().Name {
			g.essential = append(g.essential, stored)
			if instant(received).After(g.lastSeen) {
				g.lastSeen = instant(received)
			}
		}
		return err
	})
}

func (r *Receiver) loadCommands(ctx context.Context) error {
	var id string
	var c Command
	var issued, deliverBy, answerBy int64
	q := sqlf(`SELECT guest, c.id, runner, action, state, message, issued, deliver_by, answer_by FROM clawguest_commands c
		JOIN clawguest_guests g ON g.id = guest ORDER BY number`)
	return r.store.query(ctx, q, []any{&id, &c.ID, &c.runner, &c.Action, &c.State, &c.Message, &issued, &deliverBy, &answerBy}, func() error {
		c.IssuedAt, c.deliverBy, c.answerBy = instant(issued), instant(deliverBy), instant(answerBy)
		r.guests[id].commands = append(r.guests[id].commands, c)
		return nil
	})
}

func (s *store) reports(ctx context.Context, id, incarnation string, after uint64, limit int) ([]report.Report, error) {
	var body string
	reports := []report.Report{}
	q := sqlf(`SELECT body FROM clawguest_reports WHERE guest = ? AND incarnation = ? AND seq > ? ORDER BY seq LIMIT ?`, id, incarnation, after, limit)
	err := s.query(ctx, q, []any{&body}, func() error {
		stored, err := parseReport(id, body)
		reports = append(reports, stored)
		return err
	})
	return reports, err
}

func parseReport(id, body string) (stored report.Report, err error) {
	if err := json.Unmarshal([]byte(body), &stored); err != nil {
		return stored, fmt.Errorf("a row of %q in clawguest_reports is damaged: %w", id, err)
	}
	return stored, nil
}

func instant(milliseconds int64) time.Time { return time.UnixMilli(milliseconds).UTC() }
