package journal

import (
	"os"
	"path/filepath"
	"slices"
	"sort"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/report"
)

// compact rewrites the file with room to spare. The caller has the writers' lock.
func (j *Journal) compact() error {
	kept, err := j.thin(func(entry) bool { return true })
	if err != nil {
		return err
	}
	// These are what writers left that were killed in mid-compaction.
	strays, _ := os.ReadDir(j.dir)
	for _, stray := range strays {
		if matched, _ := filepath.Match("."+logName+".*.tmp", stray.Name()); matched {
			_ = os.Remove(j.path(stray.Name()))
		}
	}
	if err := j.rewrite(kept); err != nil {
		return err
	}
	j.log.floor = j.log.size
	return nil
}

// thinPending bounds the memory taken by reports that the disk refuses.
func (j *Journal) thinPending() {
	if j.log.pendingSize <= max(j.limit, j.log.pendingFloor+j.limit/8) {
		return
	}
	if kept, err := j.thin(entry.pending); err == nil {
		j.log.entries, j.log.pendingSize = kept, totalSize(kept, entry.pending)
	}
	j.log.pendingFloor = j.log.pendingSize
}

func totalSize(entries []entry, counts func(entry) bool) (size int64) {
	for _, e := range entries {
		if counts(e) {
			size += int64(e.size)
		}
	}
	return size
}

// thin chooses what to keep, so that the droppable entries among it fit in three
// quarters of the limit. What the status needs always stays, as do the last report
// and the first unsent failure of each class. The room left goes to unsent
// failures, then the latest reports, then sent failures, each newest first.
func (j *Journal) thin(droppable func(entry) bool) ([]entry, error) {
	reports, err := j.log.reports(j.log.entries)
	if err != nil {
		return nil, err
	}
	entryOf := func(r report.Report) entry {
		i, _ := j.log.search(r.Seq)
		return j.log.entries[i]
	}
	// rank is the order in which reports get room. Those that always stay have 0.
	rank := map[uint64]int{}
	acked := j.cursor(j.options.Destination)
	seen := map[report.Class]bool{}
	for _, r := range reports {
		if r.Failure != nil && r.Seq > acked && !seen[r.Failure.Class] {
			seen[r.Failure.Class], rank[r.Seq] = true, 0
		}
		if r.Seq == j.log.last() || !droppable(entryOf(r)) {
			rank[r.Seq] = 0
		}
	}
	recent := j.limit / 4
	for _, wanted := range []func(report.Report) bool{
		func(r report.Report) bool { return r.Failure != nil && r.Seq > acked },
		func(r report.Report) bool { recent -= int64(entryOf(r).size); return recent >= 0 },
		func(r report.Report) bool { return r.Failure != nil },
	} {
		for _, r := range slices.Backward(reports) {
			if _, ranked := rank[r.Seq]; wanted(r) && !ranked {
				rank[r.Seq] = len(rank) + 1
			}
		}
	}
	keepUpTo := func(worst int) (kept []entry) {
		for _, r := range report.Essential(reports, func(r report.Report) bool {
			place, ranked := rank[r.Seq]
			return ranked && place <= worst
		}) {
			kept = append(kept, entryOf(r))
		}
		return kept
	}
	fits := func(kept []entry) bool { return totalSize(kept, droppable) <= j.limit/4*3 }
	if all := keepUpTo(len(rank)); fits(all) {
		return all, nil
	}
	return keepUpTo(sort.Search(len(rank), func(worst int) bool { return !fits(keepUpTo(worst + 1)) })), nil
}

// rewrite replaces the file with the lines of entries. They are copied as they
// are, with any fields that this release does not know.
func (j *Journal) rewrite(entries []entry) error {
	var data []byte
	for _, e := range entries {
		line, err := j.log.line(e)
		if err != nil {
			return err
		}
		data = append(data, line...)
	}
	if err := j.replace(atomicfile.WriteSynced, logName, data); err != nil {
		return err
	}
	// The supervisor may have written to the old file meanwhile, without the lock.
	old := j.log
	j.log = log{incarnation: old.incarnation}
	if old.file != nil {
		defer old.file.Close()
		since := log{incarnation: old.incarnation, file: old.file, scanned: old.scanned}
		_ = since.scan()
		defer func() { _ = since.each(since.entries, j.keepPending) }()
	}
	return j.log.follow(j.path(logName))
}

func (j *Journal) keepPending(r report.Report) {
	if _, known := j.log.search(r.Seq); !known {
		j.number([]report.Report{r}, r.Seq)
	}
}
