package memguard

import (
	"context"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// A step lets one paused process run for between shortestStep and longestStep.
	shortestStep, longestStep = time.Millisecond, 10 * time.Millisecond
	// stepOverrun allows for a step that lasts too long, because the guard has to wait for a processor.
	stepOverrun = 5 * time.Millisecond
	// settleTime is how long a process must run without growing before it is left to run.
	settleTime = 30 * time.Millisecond
	// countTimeout bounds the wait for the file that counts kills, and freeTimeout that for a victim to free its memory.
	countTimeout, freeTimeout = 100 * time.Millisecond, 5 * time.Second
)

// runner is a growing process that may run only in steps.
type runner struct {
	proc.ID
	// peak is the most private memory that it has had, and idle how long it has run since.
	peak int64
	idle time.Duration
	// mapped is the memory that it had mapped when it was paused.
	mapped int64
}

// fillsHeapWithin reports whether the process is only filling a heap that it mapped earlier, and whose rest fits in room.
func (r *runner) fillsHeapWithin(room int64) bool {
	if r.MappedBytes() > r.mapped+mebibyte {
		return false
	}
	untouched, known := r.UntouchedHeapBytes()
	return known && untouched <= room
}

// restraint is one period in which the growing processes run one at a time, in steps.
type restraint struct {
	// queue holds the processes that are still growing, the next to run first.
	queue []*runner
	// seen also holds those that have settled.
	seen map[proc.ID]*runner
	// speed is the fastest growth in one step, in bytes a second, and overrun the most by which a step was too long.
	speed   float64
	overrun time.Duration
}

// admit queues the processes that are new, or that have grown again since they settled.
func (r *restraint) admit(growing []process) (admitted []process) {
	for _, p := range growing {
		known := r.seen[p.ID]
		if known == nil || !slices.Contains(r.queue, known) && p.private >= known.peak+noise {
			r.seen[p.ID] = &runner{ID: p.ID, peak: p.private, mapped: p.MappedBytes()}
			r.queue, admitted = append(r.queue, r.seen[p.ID]), append(admitted, p)
		}
	}
	return admitted
}

// lastRoom is the room at which one more step could reach the limit.
func (r *restraint) lastRoom(limit int64) int64 {
	risk := int64(r.speed * (shortestStep + max(stepOverrun, r.overrun)).Seconds())
	return max(reserve(limit), min(reserve(limit)+risk, limit/25))
}

// isSpent reports whether no further step is safe.
func (r *restraint) isSpent(limit, room int64) bool {
	if room >= r.lastRoom(limit) {
		return false
	}
	// However long its step turns out, a process that fills a small enough heap cannot reach the limit.
	return room < reserve(limit) || slices.ContainsFunc(r.queue, func(p *runner) bool { return !p.fillsHeapWithin(room - reserve(limit)) })
}

// restrain pauses the growing processes, and lets them go on in steps until they stop growing or there is room again.
// It is seldom known beforehand whether a process will fit, so one is ended only when no further step is safe.
func (g *guard) restrain(ctx context.Context) {
	defer g.pauser.resumeAll()
	r := &restraint{seen: map[proc.ID]*runner{}}
	// A snapshot takes time, so the processes that the last one blamed are paused before it.
	g.pauser.pause(g.history.latest, r.admit(g.growing))
	for ctx.Err() == nil {
		s := g.takeSnapshot()
		g.OnMemory(cgroup.Memory{Limit: g.trend.limit, Used: s.used})
		admitted := r.admit(g.growing)
		g.pauser.pause(s, admitted)
		for _, p := range admitted {
			g.pauser.signal(p.ID, syscall.SIGSTOP) // It may have been left to run.
		}
		room := g.trend.limit - g.meter.Used()
		switch {
		case len(g.growing) == 0, len(r.queue) == 0, room > g.trend.pauseRoom()*5/4:
			return
		case r.isSpent(g.trend.limit, room):
			if !g.endGreediest(ctx, r, g.trend.limit-room) {
				return
			}
		default:
			g.step(ctx, r, room)
		}
	}
}

// step lets the next process run for as long as is safe, and leaves it running if it has settled.
func (g *guard) step(ctx context.Context, r *restraint, room int64) {
	next := r.queue[0]
	r.queue = r.queue[1:]
	length := shortestStep
	if r.speed > 0 || next.idle > 0 {
		safe := float64(room-r.lastRoom(g.trend.limit)) / 4 / max(r.speed, g.trend.rate, 1)
		length = max(shortestStep, time.Duration(min(safe, longestStep.Seconds())*float64(time.Second)))
	}
	before, began := next.PrivateBytes(), time.Now()
	g.pauser.signal(next.ID, syscall.SIGCONT)
	sleep.For(ctx, length)
	g.pauser.signal(next.ID, syscall.SIGSTOP)
	ran, after := time.Since(began), next.PrivateBytes()

	r.overrun = max(r.overrun, ran-length)
	r.speed = max(r.speed, float64(after-before)/ran.Seconds())
	next.idle += ran
	if after >= next.peak+noise {
		next.peak, next.idle = after, 0
	}
	if next.idle < settleTime && next.Healthy() {
		r.queue = append(r.queue, next)
	} else {
		g.pauser.signal(next.ID, syscall.SIGCONT)
	}
}

// endGreediest kills the greediest process, and waits for its memory. It reports whether it could.
func (g *guard) endGreediest(ctx context.Context, r *restraint, used int64) bool {
	victim := g.growing[0]
	// Signal 0 fails for a process that has become another user. Ending a smaller one would not help.
	if syscall.Kill(victim.PID, 0) != nil || !victim.Healthy() {
		return false
	}
	counted := make(chan error, 1)
	go func() { counted <- cgroup.CountGuardKill(g.StateDir) }()
	select {
	case err := <-counted:
		if err != nil {
			log.Printf("cannot count the memory guard's kill, so the model is not told of it: %v", err)
		}
	case <-time.After(countTimeout):
	}
	g.OnKill(victim.ID, used)
	victim.Signal(syscall.SIGKILL)
	log.Printf("the memory guard ended process %d, which held %s, with %s of %s in use",
		victim.PID, catalog.Bytes(victim.private), catalog.Bytes(used), catalog.Bytes(g.trend.limit))

	freeing, cancel := context.WithTimeout(ctx, freeTimeout)
	defer cancel()
	victim.Await(freeing)
	r.queue = slices.DeleteFunc(r.queue, func(other *runner) bool { return other.ID == victim.ID })
	return !victim.Alive()
}
