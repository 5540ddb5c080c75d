package memguard

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

// A process counts as growing for as long after its last growth as it had been growing before, within these bounds.
// So a server is soon steady after its start, and a leak that comes in bursts is remembered between them.
const leastGrowingTime, mostGrowingTime = time.Second, time.Minute

// snapshotStep is the growth between two snapshots. They come closer together as the room shrinks.
func snapshotStep(limit, used int64) int64 { return max(min(limit/32, (limit-used)/8), mebibyte) }

// sizes is the private memory of each process when the sandbox used that much.
type sizes struct {
	used    int64
	private map[proc.ID]int64
}

// activity is when a process has grown.
type activity struct {
	// initial is the memory that it did not take itself: what a fork shares with its parent.
	initial int64
	// level is its size when it last grew or shrank.
	level       int64
	first, last time.Time
	// ticks is the processor time that it had used when it last grew.
	ticks uint64
}

func (a activity) growingAt(now time.Time) bool {
	return !a.last.IsZero() && now.Sub(a.last) <= min(max(a.last.Sub(a.first), leastGrowingTime), mostGrowingTime)
}

// history remembers how the memory in use was reached, in order to say who is growing. It does no I/O.
type history struct {
	latest *snapshot
	// climb holds the sizes at each step on the way up to the present use, lowest first.
	climb    []sizes
	activity map[proc.ID]activity
}

func (h *history) add(s *snapshot, limit int64) {
	now := sizes{used: s.used, private: make(map[proc.ID]int64, len(s.processes))}
	activities := make(map[proc.ID]activity, len(s.processes))
	for _, p := range s.processes {
		a, known := h.activity[p.ID]
		switch {
		case !known && p.Forked:
			a.initial = min(p.private, s.processes[p.Parent].private)
			a.level = a.initial
		case !p.Forked:
			a.initial = 0 // It has executed a program since.
		}
		if p.private >= a.level+noise {
			if s.at.Sub(a.last) > mostGrowingTime {
				a.first = s.at
			}
			a.level, a.last, a.ticks = p.private, s.at, p.CPUTicks
		}
		a.level = min(a.level, p.private)
		activities[p.ID], now.private[p.ID] = a, p.private
	}
	h.latest, h.activity = s, activities

	step := snapshotStep(limit, s.used)
	h.climb = slices.DeleteFunc(h.climb, func(then sizes) bool { return then.used > s.used+step/2 })
	if len(h.climb) == 0 || s.used >= h.climb[len(h.climb)-1].used+step/2 {
		h.climb = append(h.climb, now)
	}
	// Nothing is judged over more than a tenth of the limit, but use may fall back a little.
	for len(h.climb) > 2 && h.climb[1].used < s.used-limit/4 {
		h.climb = h.climb[1:]
	}
}

// before returns the sizes from before that much memory was taken, or the earliest that are known.
// Judging by an amount, and not by a time, treats a slow leak and a fast one alike.
func (h *history) before(taken int64) (then sizes) {
	for i, step := range h.climb {
		if i == 0 || step.used <= h.latest.used-taken {
			then = step
		}
	}
	return then
}

// growth is how much private memory the process has taken since then.
func (h *history) growth(p process, then sizes) int64 {
	before, existed := then.private[p.ID]
	if !existed {
		before = h.activity[p.ID].initial
	}
	return p.private - before
}

// mayBeStarved reports whether the process is waiting for a processor, and has hardly run since it last grew.
func (h *history) mayBeStarved(p process) bool {
	return p.Runnable && !hasRunSince(p, h.activity[p.ID].ticks)
}

// growing returns the processes that are using up the memory, the greediest first.
//
// It returns none if most of the recent growth is beyond the guard's reach: in files in a tmpfs, in an
// outsider, or in the agent unless withAgent is set. byOthers is true in the last two cases.
func (h *history) growing(limit int64, withAgent bool) (processes []process, byOthers bool) {
	recent, earlier := h.before(max(limit/64, 4*mebibyte)), h.before(limit/10)
	var candidates []process
	var reachable, unreachable, most int64
	unexplained := h.latest.used - recent.used
	for _, p := range h.latest.processes {
		growth := h.growth(p, recent)
		unexplained -= max(growth, 0)
		switch {
		case growth < noise || p.Dying || !h.activity[p.ID].growingAt(h.latest.at):
		case p.role == roleOutsider, p.role == roleAgent && !withAgent:
			unreachable += growth
		default:
			candidates, reachable, most = append(candidates, p), reachable+growth, max(most, growth)
		}
	}
	if reachable < mebibyte || reachable <= unreachable+max(unexplained, 0) {
		return nil, unreachable > max(reachable, mebibyte)
	}
	// A server that takes a little beside a leak is not the cause.
	candidates = slices.DeleteFunc(candidates, func(p process) bool { return h.growth(p, recent) < most/4 })
	slices.SortFunc(candidates, func(a, b process) int {
		return cmp.Or(cmp.Compare(h.growth(b, earlier), h.growth(a, earlier)), cmp.Compare(b.PID, a.PID))
	})
	return candidates, false
}
