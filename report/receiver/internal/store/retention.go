package store

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/report/sqlstore"
)

const (
	// pruneBatch bounds what one call of Prune deletes, so that it never holds up guests for long.
	pruneBatch = 2000
	// keepUpdatesFor is long enough to give a new process each guest's memory curve.
	keepUpdatesFor = 10 * time.Minute
	// maxHistoryBytes bounds one sandbox's reports.
	maxHistoryBytes = 4 << 20
)

// Prune deletes some of the history from before cutoff, and lists some of the guests that have been
// silent since then. more means that another call may find more.
func (s *Store) Prune(ctx context.Context, cutoff time.Time) (expired []string, more bool, err error) {
	deleted, err := sqlstore.Run(ctx, s.db,
		// The last row of the update log stays, since the next is numbered after it.
		sqlf(`DELETE FROM clawguest_bulletins WHERE at < $1 AND number < (SELECT max(number) FROM clawguest_bulletins)`, time.Now().Add(-keepUpdatesFor).UnixMilli()),
		sqlf(`DELETE FROM clawguest_reports WHERE (guest, incarnation, seq) IN
			(SELECT guest, incarnation, seq FROM clawguest_reports WHERE essential = 0 AND received < $1 LIMIT $2)`, cutoff.UnixMilli(), pruneBatch),
		sqlf(`DELETE FROM clawguest_failures WHERE (guest, incarnation, seq) IN
			(SELECT guest, incarnation, seq FROM clawguest_failures WHERE at < $1 LIMIT $2)`, cutoff.UnixMilli(), pruneBatch))
	if err != nil {
		return nil, false, err
	}
	expired, err = s.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE connected = 0 AND last_seen < $1 LIMIT $2`, cutoff.UnixMilli(), pruneBatch))
	return expired, deleted >= pruneBatch || len(expired) == pruneBatch, err
}

// TrimHistory bounds a sandbox's reports in number and in bytes. It keeps those that the status rests
// on, and the first failure of each class, since one of those is the sandbox's first cause.
func (r *Rows) TrimHistory(incarnation string, keep int) {
	const maxClasses = 64
	r.Add(sqlf(`DELETE FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND essential = 0
		AND seq <= (SELECT max(seq) FROM (
			SELECT seq, count(*) OVER newer AS reports, sum(length(body)) OVER newer AS bytes
			FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 WINDOW newer AS (ORDER BY seq DESC)
		) AS sums WHERE reports > $3 OR bytes > $4)
		AND seq NOT IN (SELECT min(seq) FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND class != ''
			GROUP BY class ORDER BY 1 LIMIT $5)`, r.guest, incarnation, keep, maxHistoryBytes, maxClasses))
	r.trimFailures(keep)
}

// DropSandbox deletes a sandbox's rows, except its failures, which still count in the fleet's history.
func (r *Rows) DropSandbox(incarnation string, keep int) {
	r.Add(
		sqlf(`DELETE FROM clawguest_reports WHERE guest = $1 AND incarnation = $2`, r.guest, incarnation),
		sqlf(`DELETE FROM clawguest_postmortems WHERE guest = $1 AND incarnation = $2`, r.guest, incarnation),
		sqlf(`UPDATE clawguest_failures SET memory = NULL WHERE guest = $1 AND incarnation = $2`, r.guest, incarnation))
	r.trimFailures(keep)
}

// trimFailures bounds one guest's share of the fleet's history.
func (r *Rows) trimFailures(keep int) {
	r.Add(sqlf(`DELETE FROM clawguest_failures WHERE guest = $1 AND (incarnation, seq) IN (SELECT incarnation, seq FROM (
		SELECT incarnation, seq, row_number() OVER (ORDER BY at + 0 DESC, seq DESC) AS place FROM clawguest_failures WHERE guest = $1
	) AS places WHERE place > $2)`, r.guest, max(keep, 100)))
}
