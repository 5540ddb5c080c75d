package store

import (
	"context"

	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// CopyOutbox copies from another store what has been announced of the guest, and what waits to be.
func (r *Rows) CopyOutbox(ctx context.Context, from *Store) error {
	var text string
	err := from.db.Query(ctx, sqlf(`SELECT announced FROM clawguest_guests WHERE id = $1`, r.guest), []any{&text}, func() error {
		r.Add(sqlf(`UPDATE clawguest_guests SET announced = $1 WHERE id = $2`, text, r.guest))
		return nil
	})
	if err != nil {
		return err
	}
	return from.db.Query(ctx, sqlf(`SELECT body FROM clawguest_news WHERE guest = $1 ORDER BY number`, r.guest), []any{&text}, func() error {
		r.addChange(text)
		return nil
	})
}

// CopyHistory copies the guest's reports, failures and post-mortems from another store. A sandbox's status
// must rest on the reports of one store alone, and sourceWins says whether that is the other.
func (r *Rows) CopyHistory(ctx context.Context, from *Store, sourceWins func(incarnation string) bool) error {
	if err := r.copyReports(ctx, from, sourceWins); err != nil {
		return err
	}
	var incarnation, class, reason string
	var seq, at, limit int64
	var data []byte
	q := sqlf(`SELECT incarnation, seq, at, class, reason, memory_limit, memory FROM clawguest_failures WHERE guest = $1`, r.guest)
	err := from.db.Query(ctx, q, []any{&incarnation, &seq, &at, &class, &reason, &limit, &data}, func() error {
		r.Add(sqlf(insertFailure, r.guest, incarnation, seq, at, record.Label(class), record.Label(reason), limit, data))
		return nil
	})
	if err != nil {
		return err
	}
	q = sqlf(`SELECT incarnation, age_file FROM clawguest_postmortems WHERE guest = $1`, r.guest)
	return from.db.Query(ctx, q, []any{&incarnation, &data}, func() error {
		if sourceWins(incarnation) {
			r.SavePostMortem(incarnation, data)
		}
		return nil
	})
}

func (r *Rows) copyReports(ctx context.Context, from *Store, sourceWins func(incarnation string) bool) error {
	var incarnation, body, class string
	var seq, received, essential int64
	released := map[string]bool{}
	q := sqlf(`SELECT incarnation, seq, received, essential, body, class FROM clawguest_reports WHERE guest = $1`, r.guest)
	return from.db.Query(ctx, q, []any{&incarnation, &seq, &received, &essential, &body, &class}, func() error {
		if !sourceWins(incarnation) {
			r.Add(sqlf(insertReport+`DO NOTHING`, r.guest, incarnation, seq, received, 0, body, record.Label(class)))
			return nil
		}
		if !released[incarnation] {
			released[incarnation] = true
			r.Add(sqlf(`UPDATE clawguest_reports SET essential = 0 WHERE guest = $1 AND incarnation = $2 AND essential = 1`, r.guest, incarnation))
		}
		r.Add(sqlf(insertReport+replaceReport, r.guest, incarnation, seq, received, essential, body, record.Label(class)))
		return nil
	})
}
