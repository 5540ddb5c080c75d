package activity

import (
	"math"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

// counters are what a process has done so far.
type counters struct {
	ticks    uint64
	runnable bool
	io       proc.IO
	// hidden says that this user may not read its I/O.
	hidden bool
}

// threshold separates work from what an idle program does: timers, garbage collection and wake-ups.
type threshold struct {
	// share is the part of a core that it must use.
	share float64
	// bytesPerSecond is how much it must read and write, unless anyWrite says that one write is enough.
	bytesPerSecond float64
	anyWrite       bool
}

var (
	// agentWork is for a known agent, which is never quite still: Claude Code idles at 0.5% of a core, and writes to its log.
	agentWork = threshold{share: 0.05, bytesPerSecond: math.Inf(1)}
	// daemonWork is for a daemon, which may have light work for other clients.
	daemonWork = threshold{share: 0.05, bytesPerSecond: 64 << 10}
	// callerWork is for the programs that started this one, which also watch it.
	callerWork = threshold{share: 0.5, bytesPerSecond: math.Inf(1)}
)

// commandWork counts any I/O of a simple program. A runtime with threads also reads its own statistics while it is idle.
func commandWork(p proc.Stat) threshold {
	if p.Threads > 1 {
		return threshold{share: 0.02, bytesPerSecond: 4 << 10, anyWrite: true}
	}
	return threshold{share: 0.01}
}

// minCPU is the most that a few ticks can add up to by chance, in a short interval.
const minCPU = 2 * proc.Tick

// wakeUpBytes is the size of a write to an eventfd, with which one thread wakes another.
const wakeUpBytes = 8

// anyMoved reads the counters of all the processes, and reports whether any has worked since the last sample.
func (r *round) anyMoved(processes proc.Table, thresholdOf func(proc.Stat) threshold) (moved bool) {
	for _, p := range processes {
		now := r.count(p)
		before, seen := r.last.counters[p.ID]
		moved = moved || seen && thresholdOf(p).isPassed(before, now, r.at.Sub(r.last.at))
	}
	return moved
}

func (r *round) count(p proc.Stat) counters {
	c, counted := r.counters[p.ID]
	if !counted {
		io, shown := p.IO()
		c = counters{ticks: p.CPUTicks + p.ChildTicks, runnable: p.Runnable, io: io, hidden: !shown}
		r.counters[p.ID] = c
	}
	return c
}

func (t threshold) isPassed(before, now counters, elapsed time.Duration) bool {
	// On a busy machine, a process that has work may get next to no time for it.
	starved := before.runnable && now.runnable
	used := time.Duration(now.ticks-before.ticks) * proc.Tick
	if starved || used > minCPU && used.Seconds() > t.share*elapsed.Seconds() {
		return true
	}
	if before.hidden || now.hidden {
		return false
	}
	read, written := now.io.Read-before.io.Read, now.io.Written-before.io.Written
	onlyWakeUps := written == 0 || read > 0 && written == wakeUpBytes*(now.io.Writes-before.io.Writes)
	return t.anyWrite && !onlyWakeUps || float64(read+written) > t.bytesPerSecond*elapsed.Seconds()
}
