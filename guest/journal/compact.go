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
func (w *Writer) compact() error {
	kept, err := w.thin(&w.index, w.limit, func(entry) bool { return true })
	if err != nil {
		return err
	}
	// These are what writers left that were killed in mid-compaction.
	strays, _ := os.ReadDir(string(w.folder))
	for _, stray := range strays {
		if matched, _ := filepath.Match("."+logName+".*.tmp", stray.Name()); matched {
			_ = os.Remove(w.folder.path(stray.Name()))
		}
	}
	if err := w.rewrite(kept); err != nil {
		return err
	}
	w.index.floor = w.index.size
	return nil
}

// thinPending bounds the memory taken by an index's lines.
func (w *Writer) thinPending(x *index, limit int64) {
	if x.pendingSize <= max(limit, x.pendingFloor+limit/8) {
		return
	}
	if kept, err := w.thin(x, limit, entry.pending); err == nil {
		x.entries, x.pendingSize = kept, totalSize(kept, entry.pending)
	}
	x.pendingFloor = x.pendingSize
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
// quarters of the limit. What the status needs always stays, as do the last report,
// the first unsent failure of each class, and whatever undoes something that a hub was told.
// The room left goes to unsent failures, then the latest reports, then sent failures, each newest first.
func (w *Writer) thin(x *index, limit int64, droppable func(entry) bool) ([]entry, error) {
	reports, err := x.reports(x.entries)
	if err != nil {
		return nil, err
	}
	entryOf := func(r report.Report) entry {
		i, _ := x.search(r.Seq)
		return x.entries[i]
	}
	// rank is the order in which reports get room. Those that always stay have 0.
	rank := map[uint64]int{}
	acked := w.cursor(w.options.Destination)
	seen := map[report.Class]bool{}
	for _, r := range reports {
		if r.Failure != nil && r.Seq > acked && !seen[r.Failure.Class] {
			seen[r.Failure.Class], rank[r.Seq] = true, 0
		}
		if r.Seq == x.last() || !droppable(entryOf(r)) {
			rank[r.Seq] = 0
		}
	}
	for _, cursor := range w.cursors() {
		// Keeping what a hub's status rests on keeps what has undone it since.
		told := sort.Search(len(reports), func(i int) bool { return reports[i].Seq > cursor })
		for _, r := range report.Essential(reports[:told], nil) {
			rank[r.Seq] = 0
		}
	}
	recent := limit / 4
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
	fits := func(kept []entry) bool { return totalSize(kept, droppable) <= limit/4*3 }
	if all := keepUpTo(len(rank)); fits(all) {
		return all, nil
	}
	return keepUpTo(sort.Search(len(rank), func(worst int) bool { return !fits(keepUpTo(worst + 1)) })), nil
}

// rewrite replaces the file with the lines of entries. They are copied as they
// are, with any fields that this release does not know.
func (w *Writer) rewrite(entries []entry) error {
	var data []byte
	for _, e := range entries {
		line, err := w.index.line(e)
		if err != nil {
			return err
		}
		data = append(data, line...)
	}
	if err := w.folder.replace(atomicfile.WriteSynced, logName, data); err != nil {
		return err
	}
	// The supervisor may have written to the old file meanwhile, without the lock.
	old := w.index
	w.index = index{incarnation: old.incarnation}
	if old.file != nil {
		defer old.file.Close()
		since := index{incarnation: old.incarnation, file: old.file, scanned: old.scanned}
		_ = since.scan()
		defer func() { _ = since.each(since.entries, w.keepPending) }()
	}
	return w.index.follow(w.folder.path(logName))
}

func (w *Writer) keepPending(r report.Report) {
	if _, known := w.index.search(r.Seq); !known {
		w.number([]report.Report{r}, r.Seq)
	}
}
