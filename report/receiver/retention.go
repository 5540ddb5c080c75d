package receiver

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/sqlstore"
)

// bite bounds what one step of tidying drops, so that it never holds up guests for long.
const bite = 2000

// tidy drops what has aged out. After an error, the next round tries again.
func (r *Receiver) tidy() {
	if r.shared == nil {
		_ = r.dropExpired()
	} else {
		_ = r.shared.Alone(r.life, "tidy", r.dropExpired)
	}
}

func (r *Receiver) dropExpired() error {
	began := time.Now()
	cutoff := began.Add(-r.options.KeepFor)
	statements := []statement{
		// The last row stays, since the next is numbered after it.
		sqlf(`DELETE FROM clawguest_bulletins WHERE at < $1 AND number < (SELECT max(number) FROM clawguest_bulletins)`, began.Add(-keepBulletinsFor).UnixMilli()),
		sqlf(`DELETE FROM clawguest_reports WHERE (guest, incarnation, seq) IN
			(SELECT guest, incarnation, seq FROM clawguest_reports WHERE essential = 0 AND received < $1 LIMIT $2)`, cutoff.UnixMilli(), bite),
		sqlf(`DELETE FROM clawguest_failures WHERE (guest, incarnation, seq) IN
			(SELECT guest, incarnation, seq FROM clawguest_failures WHERE at < $1 LIMIT $2)`, cutoff.UnixMilli(), bite),
	}
	for more := true; more && time.Since(began) < sqlstore.JobTimeout/2; {
		dropped, err := sqlstore.Run(r.life, r.store, statements...)
		if err != nil {
			return err
		}
		ids, err := r.ids(r.life, sqlf(`SELECT id FROM clawguest_guests WHERE connected = 0 AND last_seen < $1 LIMIT $2`, cutoff.UnixMilli(), bite))
		if err == nil {
			err = each(ids, func(id string) error { return r.expire(id, cutoff) })
		}
		if err != nil {
			return err
		}
		more = dropped >= bite || len(ids) == bite
	}
	return nil
}

// expire forgets a guest, unless it has just spoken.
func (r *Receiver) expire(id string, cutoff time.Time) error {
	defer r.evict(id)
	return r.update(r.life, id, func(e *edit) error {
		if !e.next.Connected && e.next.holder().LastSeen.Before(cutoff) {
			e.forget()
		}
		return nil
	})
}

// Forget removes all that is stored of a guest. If it still runs, or returns later, it
// fills its record again from its journal.
func (r *Receiver) Forget(ctx context.Context, id string) error {
	return r.updateKnown(ctx, id, func(e *edit) error {
		e.forget()
		return nil
	})
}

func (e *edit) forget() {
	e.next = &record{id: e.next.id, fold: foldOf(nil)}
	for _, table := range []string{"reports", "failures", "postmortems", "news"} {
		e.writes = append(e.writes, sqlf(`DELETE FROM clawguest_`+table+` WHERE guest = $1`, e.next.id))
	}
}

// trimHistory bounds a sandbox's reports in number and in bytes. It spares those that the status
// rests on, and the first failure of each class, among which is the sandbox's first cause.
func trimHistory(id, incarnation string, keep int) []statement {
	const maxClasses = 64
	return []statement{
		sqlf(`DELETE FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND essential = 0
			AND seq <= (SELECT max(seq) FROM (
				SELECT seq, count(*) OVER newer AS reports, sum(length(body)) OVER newer AS bytes
				FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 WINDOW newer AS (ORDER BY seq DESC)
			) AS sums WHERE reports > $3 OR bytes > $4)
			AND seq NOT IN (SELECT min(seq) FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND class != ''
				GROUP BY class ORDER BY 1 LIMIT $5)`, id, incarnation, keep, maxHistoryBytes, maxClasses),
		trimFailures(id, keep),
	}
}

// trimFailures bounds one guest's share of the fleet's history.
func trimFailures(id string, keep int) statement {
	return sqlf(`DELETE FROM clawguest_failures WHERE guest = $1 AND (incarnation, seq) IN (SELECT incarnation, seq FROM (
		SELECT incarnation, seq, row_number() OVER (ORDER BY at + 0 DESC, seq DESC) AS place FROM clawguest_failures WHERE guest = $1
	) AS places WHERE place > $2)`, id, max(keep, 100))
}

// dropSandbox leaves only its failures, which still count in the fleet's history.
func dropSandbox(id, incarnation string, keep int) []statement {
	return []statement{
		sqlf(`DELETE FROM clawguest_reports WHERE guest = $1 AND incarnation = $2`, id, incarnation),
		sqlf(`DELETE FROM clawguest_postmortems WHERE guest = $1 AND incarnation = $2`, id, incarnation),
		sqlf(`UPDATE clawguest_failures SET memory = NULL WHERE guest = $1 AND incarnation = $2`, id, incarnation),
		trimFailures(id, keep),
	}
}
