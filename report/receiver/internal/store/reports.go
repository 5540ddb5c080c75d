package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

const (
	insertReport   = `INSERT INTO clawguest_reports VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (guest, incarnation, seq) `
	replaceReport  = `DO UPDATE SET received = excluded.received, essential = excluded.essential, body = excluded.body, class = excluded.class`
	savePostMortem = `INSERT INTO clawguest_postmortems VALUES ($1, $2, $3) ON CONFLICT (guest, incarnation) DO UPDATE SET age_file = excluded.age_file`
)

// AddReport stores a report, in place of any copy that a snapshot has brought, and returns its size.
// An essential report is one that the status rests on, and is never dropped for its age.
func (r *Rows) AddReport(incarnation string, entry report.Report, received time.Time, essential bool) (bytes int, err error) {
	body, err := encode(fmt.Sprint("report ", entry.Seq), entry)
	if err != nil {
		return 0, err
	}
	var class string
	if entry.Failure != nil {
		class = record.Label(entry.Failure.Class)
	}
	r.Add(sqlf(insertReport+replaceReport, r.guest, incarnation, entry.Seq, received.UnixMilli(), flag(essential), body, class))
	return len(body), nil
}

// ReleaseReport marks a report as no longer essential.
func (r *Rows) ReleaseReport(incarnation string, seq uint64) {
	r.Add(sqlf(`UPDATE clawguest_reports SET essential = 0 WHERE guest = $1 AND incarnation = $2 AND seq = $3`, r.guest, incarnation, seq))
}

// Reports returns at most limit of a sandbox's reports, whose seq is above after and at most last.
func (s *Store) Reports(ctx context.Context, id, incarnation string, after, last uint64, limit int) ([]report.Report, error) {
	return s.queryReports(ctx, id, sqlf(`SELECT body FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND seq > $3 AND seq <= $4
		ORDER BY seq LIMIT $5`, id, incarnation, min(after, math.MaxInt64), min(last, math.MaxInt64), limit))
}

// EssentialReports returns the reports that a sandbox's status rests on. marked is false if the table does
// not mark them as essential, since version 1 did so only for the sandbox that owned the id.
func (s *Store) EssentialReports(ctx context.Context, id, incarnation string) (reports []report.Report, marked bool, err error) {
	reports, err = s.reportsWhere(ctx, id, incarnation, `essential = 1`)
	if err != nil || len(reports) > 0 {
		return reports, true, err
	}
	reports, err = s.AllReports(ctx, id, incarnation)
	return report.Essential(reports, nil), false, err
}

// AllReports returns what is kept of a sandbox's reports.
func (s *Store) AllReports(ctx context.Context, id, incarnation string) ([]report.Report, error) {
	return s.reportsWhere(ctx, id, incarnation, `seq > 0`)
}

// FailuresAndRecoveries returns a sandbox's reports of those two kinds.
func (s *Store) FailuresAndRecoveries(ctx context.Context, id, incarnation string) ([]report.Report, error) {
	return s.reportsWhere(ctx, id, incarnation, `(class != '' OR body LIKE '%"recovery":%')`)
}

func (s *Store) reportsWhere(ctx context.Context, id, incarnation, condition string) ([]report.Report, error) {
	return s.queryReports(ctx, id, sqlf(`SELECT body FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND `+condition+` ORDER BY seq`, id, incarnation))
}

func (s *Store) queryReports(ctx context.Context, id string, q statement) ([]report.Report, error) {
	var body []byte
	reports := []report.Report{}
	err := s.db.Query(ctx, q, []any{&body}, func() error {
		reports = append(reports, report.Report{})
		return decode(id, "clawguest_reports", body, &reports[len(reports)-1])
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the reports of %q: %w", id, err)
	}
	return reports, nil
}

// SavePostMortem replaces a sandbox's sealed post-mortem. These have a table of their own,
// which only [Store.PostMortem] reads, so that none can reach a status or an announcement.
func (r *Rows) SavePostMortem(incarnation string, ageFile []byte) {
	r.Add(sqlf(savePostMortem, r.guest, incarnation, ageFile))
}

// PostMortem returns a sandbox's sealed post-mortem, or nil.
func (s *Store) PostMortem(ctx context.Context, id, incarnation string) ([]byte, error) {
	var file []byte
	q := sqlf(`SELECT age_file FROM clawguest_postmortems WHERE guest = $1 AND incarnation = $2`, id, incarnation)
	if err := s.db.Query(ctx, q, []any{&file}, func() error { return nil }); err != nil {
		return nil, fmt.Errorf("cannot read the post-mortem of %q: %w", id, err)
	}
	return file, nil
}
