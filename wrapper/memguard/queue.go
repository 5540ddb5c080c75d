package memguard

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

const (
	// A step lets paused processes run for between shortestStep and longestStep.
	shortestStep, longestStep = time.Millisecond, 25 * time.Millisecond
	// stepOverrun allows for a step that lasts too long, because the guard has to wait for a processor.
	stepOverrun = 25 * time.Millisecond
	// processSpeed, in bytes a second, is about the most that one processor can take. Any runner may reach it without warning.
	processSpeed = 2 << 30
	// settleTime is how long a process must run without growing before it is left to run.
	settleTime = 30 * time.Millisecond
)

// runner is a process that may run only in steps.
type runner struct {
	proc.ID
	// grew says that it has been seen to grow, and is no mere suspect.
	grew bool
	// size is its private memory after its last step, and level its size when it last grew or shrank.
	// A fork has its parent's size until it executes a program, so its peak would hide its growth.
	size, level int64
	// ticks is the processor time that it had used when it last grew, and idle the length of its steps since.
	ticks uint64
	idle  time.Duration
	// speed is its recent growth while it runs, in bytes a second. stepped says that it has had a step.
	speed   float64
	stepped bool
	// mapped is the memory that it had mapped when it was paused.
	mapped int64
}

// fillsHeapWithin reports whether room holds the rest of the process's heap, and all that it has mapped since it was paused.
// A leak soon maps more than that. A process with a fixed heap maps only a little, as for a thread's stack.
func (r *runner) fillsHeapWithin(room int64) bool {
	room -= max(r.MappedBytes()-r.mapped, 0)
	if room < 0 {
		return false
	}
	untouched, known := r.UntouchedHeapBytes()
	return known && untouched <= room
}

// hasSettled reports whether the process, in that state at the end of a step, has shown that it does not grow.
func (r *runner) hasSettled(now process) bool {
	if now.Runnable {
		// It may only have waited for a processor.
		return r.idle >= settleTime && hasRunSince(now, r.ticks)
	}
	return r.idle >= settleTime || !r.grew
}

// queue plans the steps of one period of restraint.
type queue struct {
	limit int64
	// processors bounds the runners in a step. More would finish no sooner, and would keep the guard from a processor.
	processors int
	// runners holds the processes that may still be growing, the next to run first.
	runners []*runner
	// settled holds the level of each process that has left the queue.
	settled map[proc.ID]int64
	// overrun is the most by which a step was too long.
	overrun time.Duration
}

// add queues a process, unless it has settled and not grown since. A newcomer goes first, since its parent may be waiting for it to start.
func (q *queue) add(p process, grew bool) {
	if i := slices.IndexFunc(q.runners, func(r *runner) bool { return r.ID == p.ID }); i >= 0 {
		q.runners[i].grew = q.runners[i].grew || grew
		return
	}
	level, settled := q.settled[p.ID]
	if settled && p.private < level+noise {
		q.settled[p.ID] = min(level, p.private)
		return
	}
	r := &runner{ID: p.ID, grew: grew || settled, size: p.private, level: p.private, ticks: p.CPUTicks, mapped: p.MappedBytes()}
	q.runners = slices.Insert(q.runners, 0, r)
}

// lastRoom is the room at which one more step at that speed could reach the limit.
func (q *queue) lastRoom(speed float64) int64 {
	risk := int64(speed * max(stepOverrun, 2*q.overrun).Seconds())
	return max(reserve(q.limit), min(reserve(q.limit)+risk, q.limit/25))
}

// isSpent reports whether there is a growing process for which no further step is safe.
func (q *queue) isSpent(room int64) bool {
	spare := room - reserve(q.limit)
	return slices.ContainsFunc(q.runners, func(r *runner) bool {
		// However long its step turns out, a process that fills a small enough heap cannot reach the limit.
		return r.grew && room < q.lastRoom(r.speed) && (spare < 0 || !r.fillsHeapWithin(spare))
	})
}

// fastest is the highest speed of any runner. One that has had no step may have any.
func (q *queue) fastest() (speed float64) {
	for _, r := range q.runners {
		speed = max(speed, r.speed)
		if !r.stepped {
			speed = max(speed, processSpeed)
		}
	}
	return speed
}

// fullSpeed is how fast memory might go if every runner were resumed.
func (q *queue) fullSpeed() float64 { return q.fastest() * float64(min(len(q.runners), q.processors)) }

// hasAmpleRoom reports whether the runners can all be resumed, without having to be paused again at once.
func (q *queue) hasAmpleRoom(room int64, stall time.Duration) bool {
	return room > 2*(2*reserve(q.limit)+int64(q.fullSpeed()*stall.Seconds()))
}

// next takes the runners for a step off the queue, and returns them with the step's length.
// At the highest speed they would take half of the room that is to spare.
func (q *queue) next(room int64) (batch []*runner, length time.Duration) {
	spare, speed := float64(room-q.lastRoom(q.fastest())), max(q.fastest(), processSpeed)
	count := max(1, min(int(spare/speed/stepOverrun.Seconds()), q.processors, len(q.runners)))
	batch, q.runners = q.runners[:count:count], q.runners[count:]
	length = time.Duration(spare / 2 / (speed * float64(count)) * float64(time.Second))
	return batch, max(shortestStep, min(length, longestStep))
}

// record notes the state of a runner at the end of its step, and queues it again unless it has settled.
func (q *queue) record(r *runner, now process, planned, ran time.Duration) {
	q.overrun = max(q.overrun, ran-planned)
	r.speed = max(r.speed*fade(rateMemory, planned), float64(now.private-r.size)/ran.Seconds())
	r.size, r.stepped = now.private, true
	r.idle += planned
	r.level = min(r.level, r.size)
	if r.size >= r.level+noise {
		r.grew, r.level, r.ticks, r.idle = true, r.size, now.CPUTicks, 0
	}
	if !r.hasSettled(now) {
		q.runners = append(q.runners, r)
		return
	}
	if q.settled == nil {
		q.settled = map[proc.ID]int64{}
	}
	q.settled[r.ID] = r.level
}

// hasRunSince reports whether the process has used settleTime of processor time since it had used that many ticks.
func hasRunSince(p process, ticks uint64) bool {
	return p.CPUTicks > ticks+uint64(settleTime/proc.Tick)
}
