package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Load reads guests' records, in the order of ids. A guest that is not stored gets an empty one.
func (s *Store) Load(ctx context.Context, ids ...string) ([]*record.Record, error) {
	records, byID := make([]*record.Record, len(ids)), make(map[string]*record.Record, len(ids))
	for i, id := range ids {
		records[i] = record.Empty(id)
		byID[id] = records[i]
	}
	for chunk := range slices.Chunk(ids, 100) {
		// One query gives each row with its reports, so that the two agree.
		var q statement
		in := sqlstore.List(&q, chunk...)
		q.Query = `SELECT id, version, 0, record FROM clawguest_guests WHERE id IN (` + in + `) UNION ALL
			SELECT id, version, seq, body FROM clawguest_guests JOIN clawguest_reports ON guest = id AND incarnation = holder
			WHERE id IN (` + in + `) AND essential = 1 ORDER BY 3`
		var id string
		var version, seq int64
		var body []byte
		err := s.db.Query(ctx, q, []any{&id, &version, &seq, &body}, func() error {
			rec := byID[id]
			if seq == 0 {
				rec.Version = version
				return decode(id, "clawguest_guests", body, rec)
			}
			rec.Essential = append(rec.Essential, report.Report{})
			return decode(id, "clawguest_reports", body, &rec.Essential[len(rec.Essential)-1])
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the database: %w", err)
		}
	}
	for _, rec := range records {
		rec.Fold = record.FoldOf(rec.Essential)
	}
	return records, nil
}

// Sizes returns about how many bytes [Store.Load] would read for each guest.
func (s *Store) Sizes(ctx context.Context, ids []string) (map[string]int, error) {
	bytesOf := `length(CAST(%s AS BLOB))`
	if s.Shared() {
		bytesOf = `octet_length(%s)`
	}
	var q statement
	in := sqlstore.List(&q, ids...)
	q.Query = `SELECT id, ` + fmt.Sprintf(bytesOf, "record") + ` + (SELECT coalesce(sum(` + fmt.Sprintf(bytesOf, "body") + `), 0) FROM clawguest_reports
		WHERE guest = id AND incarnation = holder AND essential = 1) FROM clawguest_guests WHERE id IN (` + in + `)`
	var id string
	var size int
	sizes := map[string]int{}
	err := s.db.Query(ctx, q, []any{&id, &size}, func() error {
		sizes[id] = size
		return nil
	})
	return sizes, err
}

// Rows collects the changes to a guest's other tables that [Store.Save] commits together with its record.
type Rows struct {
	guest      string
	statements []statement
	hasChange  bool
}

// RowsOf returns an empty collection for a guest.
func RowsOf(guest string) *Rows { return &Rows{guest: guest} }

// IsEmpty reports whether nothing has been collected.
func (r *Rows) IsEmpty() bool { return len(r.statements) == 0 }

// Add collects statements.
func (r *Rows) Add(statements ...sqlstore.Statement) {
	r.statements = append(r.statements, statements...)
}

// DeleteAll deletes all of the guest's rows but its record.
func (r *Rows) DeleteAll() {
	for _, table := range []string{"reports", "failures", "postmortems", "news"} {
		r.Add(sqlf(`DELETE FROM clawguest_`+table+` WHERE guest = $1`, r.guest))
	}
}

// Save commits next and its rows in place of stored, and returns once they are on disk. An empty
// next deletes the record. If stored is no longer the latest, it writes nothing and returns [ErrConflict].
func (s *Store) Save(stored, next *record.Record, rows *Rows) error {
	guard, err := replace(stored, next)
	if err != nil {
		return err
	}
	if next.Listing.Labels != stored.Listing.Labels {
		rows.replaceLabels(record.SplitLabels(next.Listing.Labels))
	}
	return s.writer.commit(&write{guest: next.ID, guard: guard, rest: rows.statements, from: stored.Listing.Group, to: next.Listing.Group})
}

func (r *Rows) replaceLabels(labels []string) {
	r.Add(sqlf(`DELETE FROM clawguest_labels WHERE guest = $1`, r.guest))
	for _, label := range labels {
		r.Add(sqlf(`INSERT INTO clawguest_labels VALUES ($1, $2)`, label, r.guest))
	}
}

// replace returns the statement that stores next in place of stored. It changes no row if another writer came first.
func replace(stored, next *record.Record) (statement, error) {
	if !next.Known() {
		return sqlf(`DELETE FROM clawguest_guests WHERE id = $1 AND version = $2`, next.ID, stored.Version), nil
	}
	body, err := encode("the guest's record", next)
	if err != nil {
		return statement{}, err
	}
	l := next.Listing
	args := []any{
		next.ID, next.Version, body, next.Owner().Name, flag(next.Connected), next.Owner().LastSeen.UnixMilli(),
		l.Due, int(l.Tier), string(l.Status), l.Class, l.Reason, l.Since, l.Words, labelsColumn(l.Labels),
	}
	switch {
	case stored.Version == 0:
		return sqlf(`INSERT INTO clawguest_guests (id, version, record, holder, connected, last_seen, due, tier, status, class, reason, since, words, labels)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) ON CONFLICT DO NOTHING`, args...), nil
	case l == stored.Listing && next.Connected && stored.Connected:
		// This leaves the indexes alone. The column last_seen is read only for a guest that is not connected.
		return sqlf(`UPDATE clawguest_guests SET version = $2, record = $3, holder = $4 WHERE id = $1 AND version = $5`,
			append(args[:4], stored.Version)...), nil
	default:
		return sqlf(`UPDATE clawguest_guests SET version = $2, record = $3, holder = $4, connected = $5, last_seen = $6, due = $7,
			tier = $8, status = $9, class = $10, reason = $11, since = $12, words = $13, labels = $14 WHERE id = $1 AND version = $15`,
			append(args, stored.Version)...), nil
	}
}

// ConnectedVersions returns the version of each connected guest's record.
func (s *Store) ConnectedVersions(ctx context.Context) (map[string]int64, error) {
	var id string
	var version int64
	versions := map[string]int64{}
	err := s.db.Query(ctx, sqlf(`SELECT id, version FROM clawguest_guests WHERE connected = 1`), []any{&id, &version}, func() error {
		versions[id] = version
		return nil
	})
	return versions, err
}

// Due lists some of the guests whose [record.Listing].Due has come by now. next is the earliest such
// time of any guest, or horizon if that is earlier.
func (s *Store) Due(ctx context.Context, now, horizon time.Time) (ids []string, next time.Time, err error) {
	var id string
	var due int64
	next = horizon
	q := sqlf(`SELECT id, due FROM clawguest_guests WHERE due > 0 AND due < $1 ORDER BY due LIMIT 1000`, horizon.UnixMilli())
	err = s.db.Query(ctx, q, []any{&id, &due}, func() error {
		next = record.Earlier(next, record.Instant(due))
		if due <= now.UnixMilli() {
			ids = append(ids, id)
		}
		return nil
	})
	return ids, next, err
}

// Unlisted lists the guests whose records a migration has left without a [record.Listing].
func (s *Store) Unlisted(ctx context.Context) ([]string, error) {
	return s.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE tier = 0`))
}
