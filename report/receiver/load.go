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
	for _, step := range []func(context.Context) error{r.loadGuests, r.loadIncarnations, r.loadEssential, r.loadCommands, r.loadNews} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	r.ids = slices.Sorted(maps.Keys(r.guests))
	now := time.Now()
	r.awakeAt = now
	for _, id := range r.ids {
		g := r.guests[id]
		g.fold = foldOf(g.essential)
		// The silence was the receiver's own, except for a guest that was offline before it.
		if g.queued.Status != report.StatusOffline {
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
		g.queued = g.announced
		return nil
	})
}

// The joins below pass over the rows of a guest that someone deleted by hand.

func (r *Receiver) loadIncarnations(ctx context.Context) error {
	var id string
	var i Incarnation
	var firstSeen, runStart int64
	q := sqlf(`SELECT guest, name, ordinal, first_seen, seq, has_held, snapshot_seq, runner, run_start FROM clawguest_incarnations
		JOIN clawguest_guests ON id = guest ORDER BY ordinal`)
	fields := []any{&id, &i.Name, &i.ordinal, &firstSeen, &i.Seq, &i.hasHeld, &i.snapshotSeq, &i.runner, &runStart}
	return r.store.query(ctx, q, fields, func() error {
		i.FirstSeen, i.runStart = instant(firstSeen), time.Time{}
		if runStart != 0 {
			// If the clock has been set back, a new run must still be the newer.
			i.runStart = instant(min(runStart, time.Now().UnixMilli()))
		}
		r.guests[id].incarnations = append(r.guests[id].incarnations, i)
		return nil
	})
}

func (r *Receiver) loadEssential(ctx context.Context) error {
	var id, body string
	var received int64
	q := sqlf(`SELECT guest, received, body FROM clawguest_reports
		JOIN clawguest_guests ON id = guest WHERE essential = 1 AND incarnation =
			(SELECT name FROM clawguest_incarnations i WHERE i.guest = id ORDER BY ordinal DESC LIMIT 1)
		ORDER BY guest, incarnation, seq`)
	return r.store.query(ctx, q, []any{&id, &received, &body}, func() error {
		stored, err := parseReport(id, body)
		if g := r.guests[id]; err == nil {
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

func (r *Receiver) loadNews(ctx context.Context) error {
	var id, body string
	var number int64
	q := sqlf(`SELECT guest, number, body FROM clawguest_news JOIN clawguest_guests ON id = guest ORDER BY number`)
	return r.store.query(ctx, q, []any{&id, &number, &body}, func() error {
		item := &news{guest: r.guests[id], number: number}
		if err := json.Unmarshal([]byte(body), &item.doc); err != nil {
			return fmt.Errorf("a row of %q in clawguest_news is damaged: %w", id, err)
		}
		r.lastNews.Store(number)
		r.enqueue(item)
		return nil
	})
}

// allReports is the limit that SQLite takes for none.
const allReports = -1

func (s *store) reports(ctx context.Context, id, incarnation string, after uint64, limit int) ([]report.Report, error) {
	return s.queryReports(ctx, id,
		sqlf(`SELECT body FROM clawguest_reports WHERE guest = ? AND incarnation = ? AND seq > ? ORDER BY seq LIMIT ?`, id, incarnation, after, limit))
}

func (s *store) essentialReports(id, incarnation string) ([]report.Report, error) {
	return s.queryReports(context.Background(), id,
		sqlf(`SELECT body FROM clawguest_reports WHERE guest = ? AND incarnation = ? AND essential = 1 ORDER BY seq`, id, incarnation))
}

func (s *store) queryReports(ctx context.Context, id string, q statement) ([]report.Report, error) {
	var body string
	reports := []report.Report{}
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
