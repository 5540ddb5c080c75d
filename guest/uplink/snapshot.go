package uplink

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// recentChanges is how many of the latest unsent changes go in a snapshot, for the hub to announce.
	recentChanges = 64
	// snapshotPage bounds the memory that reading a whole journal takes.
	snapshotPage = 256
)

// snapshot is the part of the source that gives its status, as far as seq.
type snapshot struct {
	seq     uint64
	reports []report.Report
	// tooLarge means that something on the way has refused one.
	tooLarge bool
}

// nextSnapshot returns nil if the hub has the present status, or cannot be given it this way.
func (s *sender) nextSnapshot(source Source) *wire.Snapshot {
	if s.snapshot.tooLarge {
		return nil
	}
	err := s.snapshot.update(source, s.cursor)
	if err != nil || s.snapshot.seq <= s.snapshotSeq || source.Incarnation() != s.incarnation {
		return nil
	}
	// If the status with its recent changes is too large, the status alone may fit.
	for _, reports := range [][]report.Report{s.snapshot.reports, report.Essential(s.snapshot.reports, nil)} {
		message := &wire.Snapshot{Seq: s.snapshot.seq}
		for _, r := range reports {
			message.Reports = append(message.Reports, wire.FromReport(r))
		}
		if len(reports) <= wire.MaxSnapshotReports && proto.Size(message) <= maxSnapshotBytes {
			return message
		}
	}
	return nil
}

// update reads what is new in the source. After a gap it starts again, since a report that
// compaction removed may have cleared something in the snapshot.
func (s *snapshot) update(source Source, acked uint64) error {
	for restarted := s.seq == 0; ; {
		page, err := source.After(s.seq, snapshotPage)
		switch {
		case err != nil || len(page) == 0:
			return err
		case !restarted && hasGap(s.seq, page):
			s.seq, s.reports, restarted = 0, nil, true
		default:
			s.seq, s.reports = page[len(page)-1].Seq, statusAndChanges(append(s.reports, page...), acked)
		}
	}
}

// statusAndChanges keeps the reports that make up the status, the first unsent failure of each class, and the latest unsent changes.
func statusAndChanges(reports []report.Report, acked uint64) []report.Report {
	keep, seen := map[uint64]bool{}, map[report.Class]bool{}
	for _, r := range slices.Backward(reports) {
		isChange := r.Kind != report.KindNotice && r.Kind != report.KindWarning && r.Kind != report.KindWarningCleared
		if isChange && r.Seq > acked && len(keep) < recentChanges {
			keep[r.Seq] = true
		}
	}
	for _, r := range reports {
		if r.Failure != nil && r.Seq > acked && !seen[r.Failure.Class] {
			keep[r.Seq], seen[r.Failure.Class] = true, true
		}
	}
	return report.Essential(reports, func(r report.Report) bool { return keep[r.Seq] })
}
