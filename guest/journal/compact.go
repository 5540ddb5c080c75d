package journal

import (
	"slices"
	"sort"

	"github.com/clawguest/clawguest/report"
)

// compact drops entries until the rest fit in three quarters of the limit, or no more can go.
func (c *contents) compact(limit int64, destination string) {
	reports := c.after(0, 0)
	entryOf := func(r report.Report) entry { return c.entriesAfter(r.Seq - 1)[0] }
	rank := c.rank(reports, limit, c.acked(destination))
	keepUpTo := func(worst int) (kept []entry) {
		for _, r := range report.Essential(reports, func(r report.Report) bool {
			place, ranked := rank[r.Seq]
			return ranked && place <= worst
		}) {
			kept = append(kept, entryOf(r))
		}
		return kept
	}
	fits := func(kept []entry) bool { return sizeOf(kept) <= limit/4*3 }
	kept := keepUpTo(len(rank))
	if !fits(kept) {
		kept = keepUpTo(sort.Search(len(rank), func(worst int) bool { return !fits(keepUpTo(worst + 1)) }))
	}
	c.entries, c.size = kept, sizeOf(kept)
	c.compactions++
}

// rank gives, by seq, the order in which reports get room. Those with 0 always stay: the last report, the first
// unsent failure of each class, and those that a hub's status rests on, which keeps any recovery that has cleared
// them since. The room left goes to unsent failures, then the latest reports, then sent failures, each newest first.
func (c *contents) rank(reports []report.Report, limit int64, acked uint64) map[uint64]int {
	rank := map[uint64]int{c.last(): 0}
	seen := map[report.Class]bool{}
	for _, r := range reports {
		if r.Failure != nil && r.Seq > acked && !seen[r.Failure.Class] {
			seen[r.Failure.Class], rank[r.Seq] = true, 0
		}
	}
	for _, cursor := range c.allAcked() {
		delivered := sort.Search(len(reports), func(i int) bool { return reports[i].Seq > cursor })
		for _, r := range report.Essential(reports[:delivered], nil) {
			rank[r.Seq] = 0
		}
	}
	firstRecent := c.last()
	room := limit / 4
	for _, e := range slices.Backward(c.entries) {
		room -= int64(len(e.line))
		if room < 0 {
			break
		}
		firstRecent = e.seq
	}
	for _, wanted := range []func(report.Report) bool{
		func(r report.Report) bool { return r.Failure != nil && r.Seq > acked },
		func(r report.Report) bool { return r.Seq >= firstRecent },
		func(r report.Report) bool { return r.Failure != nil },
	} {
		for _, r := range slices.Backward(reports) {
			if _, ranked := rank[r.Seq]; wanted(r) && !ranked {
				rank[r.Seq] = len(rank) + 1
			}
		}
	}
	return rank
}
