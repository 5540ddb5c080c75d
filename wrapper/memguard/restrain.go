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
	// While processes keep starting, the guard checks for more after startInterval, up to mostStartChecks times.
	startInterval, mostStartChecks = 2 * time.Millisecond, 25
	// countTimeout bounds the wait for the file that counts kills, and freeTimeout that for a victim to free its memory.
	countTimeout, freeTimeout = 100 * time.Millisecond, 5 * time.Second
)

// restrain pauses the growing processes together, and lets them go on in steps until they stop growing or there is room again.
// It is seldom known beforehand whether a process will fit, so one is ended only when no further step is safe.
func (g *guard) restrain(ctx context.Context) {
	defer g.pauser.resumeAll()
	q := queue{limit: g.trend.limit, processors: g.processors}
	for ctx.Err() == nil {
		g.pauseSuspects(ctx)
		s := g.takeSnapshot()
		g.OnMemory(cgroup.Memory{Limit: g.trend.limit, Used: s.used})
		g.admit(&q, s)
		room := g.trend.limit - g.meter.Used()
		switch {
		case len(q.runners) == 0:
			return
		case q.hasAmpleRoom(room, g.trend.longestStall()):
			g.trend.rate = q.fullSpeed()
			return
		case len(g.growing) > 0 && q.isSpent(room):
			g.configure() // The sandbox may just have been made larger.
			if g.trend.limit != q.limit || !g.endGreediest(ctx, g.trend.limit-room) {
				return
			}
		default:
			g.step(ctx, &q, room)
		}
	}
}

// pauseSuspects pauses whatever may be growing. The agent is never paused with its commands, and may be starting more of them.
func (g *guard) pauseSuspects(ctx context.Context) {
	for range mostStartChecks {
		before := len(g.pauser.paused)
		g.forEachSuspect(func(p process, _ int64) { g.pauser.pause(p, g.identify) })
		g.pauser.pauseJobs()
		if len(g.pauser.paused) == before || !sleep.For(ctx, startInterval) {
			return
		}
	}
}

// admit brings the queue up to date with a snapshot. It leaves paused only the runners and the commands above them.
func (g *guard) admit(q *queue, s *snapshot) {
	isParent, controlsJob := map[int]bool{}, map[int]bool{}
	for _, id := range g.pauser.paused {
		p := s.byPID(id.PID)
		isParent[p.Parent] = true
		controlsJob[p.Parent] = controlsJob[p.Parent] || mayControlJob(s.byPID(p.Parent), p)
	}
	// A suspect has yet to show whether it grows. One that is above another paused process only waits for it.
	for _, id := range g.pauser.paused {
		if p, alive := s.find(id); alive && !isParent[p.PID] && p.role != roleAgent && p.role != roleOutsider && !g.isIdle(p) {
			q.add(p, false)
		}
	}
	for _, p := range g.growing {
		q.add(p, true)
	}
	// A shell must not run while its job is stopped.
	q.runners = slices.DeleteFunc(q.runners, func(r *runner) bool {
		p, alive := s.find(r.ID)
		return !alive || p.Dying || controlsJob[p.PID]
	})
	needed := map[proc.ID]bool{}
	for _, r := range q.runners {
		p := s.byPID(r.PID)
		g.pauser.pause(p, s.byPID)
		for _, member := range lineage(nil, p, s.byPID) {
			needed[member.ID] = true
		}
	}
	g.pauser.pauseJobs()
	g.pauser.keepOnly(needed)
}

// isIdle reports whether a suspect was asleep and has taken next to no memory. Each step costs
// a snapshot, so a step for each of many such processes would hold up the others for minutes.
func (g *guard) isIdle(p process) bool {
	return p.private < noise && slices.Contains(g.pauser.asleep, p.ID)
}

// step lets the next processes run for as long as is safe. Those that have settled leave the queue.
func (g *guard) step(ctx context.Context, q *queue, room int64) {
	batch, length := q.next(room)
	began := time.Now()
	for _, r := range batch {
		g.pauser.signal(r.ID, syscall.SIGCONT)
	}
	sleep.For(ctx, length)
	stats := make([]proc.Stat, len(batch))
	for i, r := range batch {
		stats[i], _ = proc.Look(r.PID) // One that has ended is dropped at the next snapshot.
		g.pauser.signal(r.ID, syscall.SIGSTOP)
	}
	ran := time.Since(began)
	for i, r := range batch {
		q.record(r, process{Stat: stats[i], private: r.PrivateBytes()}, length, ran)
	}
}

// endGreediest kills the greediest process, and waits for its memory. It reports whether it could.
func (g *guard) endGreediest(ctx context.Context, used int64) bool {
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
	return !victim.Alive()
}
