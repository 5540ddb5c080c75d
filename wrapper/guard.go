package wrapper

import (
	"log"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// The memory guard keeps a greedy command from taking the agent with it. docs/memory.md has the method.

// GuardMode says what the memory guard may do. Any other value, such as "off", turns it off.
type GuardMode string

const (
	// GuardAuto steers the kernel toward commands, and ends one first only where the kernel would kill the whole cgroup.
	GuardAuto GuardMode = "auto"
	// GuardOn always ends it first.
	GuardOn GuardMode = "on"
)

const (
	// fastestGrowth, in bytes a second, is the pace for which the guard's next look comes in time to kill.
	// It need not be as sure to steer in time, since the kernel takes the largest process anyway.
	fastestGrowth, fastestSteered = 2 << 30, 1 << 30
	// The guard looks at most this often while memory is steady, and while it is running out.
	steadyLook, urgentLook = 25 * time.Millisecond, 2 * time.Millisecond
	// reactionTime allows for the guard to get a processor, and for its signal to take effect.
	reactionTime = 80 * time.Millisecond
	// rateMemory is how long a burst of growth is remembered, since allocation comes in fits and starts.
	rateMemory = 250 * time.Millisecond
	// lagMemory is how long a late look is remembered, and maxLag the most that one counts for.
	lagMemory, maxLag = 10 * time.Second, 500 * time.Millisecond
	// countTimeout bounds the wait for the file that counts kills, which may be on a slow disk.
	countTimeout = 100 * time.Millisecond
)

// usageAlarms are the percentages of the limit at which cgroup v1 wakes the guard.
var usageAlarms = []int64{50, 60, 70, 80, 90}

// trend follows the use of memory, and says when to look again and when to act. It does no I/O.
type trend struct {
	limit, used int64
	at          time.Time
	// rate is the recent growth, in bytes a second.
	rate float64
	// mostRoom is the greatest headroom since the guard last acted.
	mostRoom int64
	// lag is how late the guard's looks have recently come, as on a slow or throttled processor.
	lag time.Duration
	// due is when the next look should come, or zero.
	due time.Time
}

func (t *trend) add(now time.Time, used int64) {
	if elapsed := now.Sub(t.at); !t.at.IsZero() && elapsed > 0 {
		fading := t.rate * float64(rateMemory) / float64(rateMemory+elapsed)
		// The kernel counts in batches, so two readings close together overstate the rate.
		t.rate = max(fading, float64(used-t.used)/max(elapsed, urgentLook).Seconds())
		t.lag = time.Duration(float64(t.lag) * float64(lagMemory) / float64(lagMemory+elapsed))
	}
	if !t.due.IsZero() {
		t.lag = min(max(t.lag, now.Sub(t.due)), maxLag)
	}
	t.used, t.at = used, now
	t.mostRoom = max(t.mostRoom, t.room())
}

func (t *trend) room() int64 { return t.limit - t.used }

// within is how much will be taken in d, at the recent rate.
func (t *trend) within(d time.Duration) int64 { return int64(t.rate * d.Seconds()) }

// margin is the headroom at which to act: little for slow growth, and never so much that a large healthy job is ended.
func (t *trend) margin() int64 {
	least := min(max(t.limit/64, 4<<20), 64<<20)
	return min(least+t.within(reactionTime+2*t.lag), t.limit*8/100)
}

// short reports whether it is time to steer the kernel.
func (t *trend) short() bool { return t.used >= t.limit/2 || t.within(time.Second) > t.room() }

// critical reports whether the kernel is about to kill. The headroom must also have halved since the
// guard last acted, so that a victim has time to free its memory, and a full but steady sandbox is left alone.
func (t *trend) critical() bool { return t.room() < min(t.margin(), t.mostRoom/2) }

// nextLook is the time in which the fastest growth would use up the headroom.
func (t *trend) nextLook(mayKill bool) time.Duration {
	room, least, fastest := t.room(), 4*steadyLook, float64(fastestSteered)
	if mayKill {
		room, least, fastest = room-t.margin(), steadyLook, fastestGrowth
	}
	if t.within(4*least) > room && t.rate > 1<<20 {
		least = urgentLook
	}
	return max(least, time.Duration(float64(room)/max(fastest, 2*t.rate)*float64(time.Second)))
}

// guard is the memory guard. One goroutine owns it.
type guard struct {
	*Supervisor
	trend
	meter   *cgroup.Meter
	mayKill bool
	// climb holds the sizes of the processes at each step on the way up to the present use, lowest first.
	climb []sizes
	// steered says of each of the agent's processes whether it has been made the kernel's first choice.
	steered   map[proc.ID]bool
	steeredAt time.Time
}

// configure takes up the limit and the group kill, either of which can change while the sandbox runs.
func (g *guard) configure(limit int64) {
	if g.MemoryGuard != GuardAuto && g.MemoryGuard != GuardOn {
		return
	}
	g.limit, g.mayKill = limit, g.MemoryGuard == GuardOn || g.Cgroup.GroupKill()
	g.oomKills.guarded.Store(limit > 0)
}

// look reads the use of memory, acts if need be, and returns the time until the next look.
func (g *guard) look() time.Duration {
	if g.limit == 0 {
		return slowInterval
	}
	before := g.used
	if g.add(time.Now(), g.meter.Used()); max(g.used-before, before-g.used) > 1<<20 {
		sleep.Nudge(g.oomKills.risen)
	}
	if g.OnMemory != nil {
		g.OnMemory(cgroup.Memory{Limit: g.limit, Used: g.used})
	}
	step := max(min(g.limit/32, g.room()/8), 1<<20)
	g.climb = slices.DeleteFunc(g.climb, func(then sizes) bool { return then.used > g.used+step })
	risen := len(g.climb) == 0 || g.used >= g.climb[len(g.climb)-1].used+step
	critical := g.mayKill && g.critical()
	if agent := g.agent.Load(); agent != nil && (critical || risen || g.short() && time.Since(g.steeredAt) > longInterval) {
		g.act(agent, critical, risen)
	}
	g.due = g.at.Add(g.nextLook(g.mayKill))
	return max(urgentLook, time.Until(g.due))
}

func (g *guard) act(agent *child, critical, risen bool) {
	if !g.mayKill && !g.short() {
		return
	}
	c := g.takeCensus(agent)
	if len(c.agent) == 0 {
		return
	}
	if len(c.cores) > 0 && !c.cores.Has(agent.withCore()[0]) {
		g.lookForCore()
	}
	if critical && g.Cgroup.SwapRoom() < g.margin() {
		g.end(c, c.victims(g.before(g.limit/64), g.before(g.limit/10)))
	}
	if critical {
		g.mostRoom = g.room()
	}
	if g.short() {
		g.steer(c)
		g.steeredAt = g.at
	}
	if risen {
		g.climb = append(g.climb, c.sizes)
	}
}

func (g *guard) takeCensus(agent *child) census {
	all := proc.LookAll(g.meter.Members()).Filter(func(p proc.Stat) bool { return p.PID != os.Getpid() })
	tree := g.processes.treeIn(all, agent)
	c := newCensus(all, tree, agent.ID, g.findCores(agent.ID, tree))
	if c.used = g.used; !g.mayKill {
		return c
	}
	c.held = make(map[proc.ID]int64, len(all))
	for _, p := range all {
		c.held[p.ID] = p.HeldBytes()
	}
	for _, r := range g.Records.all() {
		if r.Name != report.Agent {
			c.sidecars = append(c.sidecars, r.ID)
		}
	}
	return c
}

// before returns the sizes from before that much memory was taken, or the earliest that are known. Judging by
// the amount spares a large job that holds steady, and needs no notion of how fast is too fast.
func (g *guard) before(taken int64) (then sizes) {
	for i, step := range g.climb {
		if i == 0 || step.used <= g.used-taken {
			then = step
		}
	}
	return then
}

// end kills the victims. They are stopped first, so that they take no more while the kill is being counted.
func (g *guard) end(c census, victims proc.Table) {
	if len(victims) == 0 {
		return
	}
	for _, p := range victims {
		g.processes.signal(p.ID, syscall.SIGSTOP)
	}
	if !c.agent.Has(victims[0].ID) {
		// A worker may have been started since the census.
		victims = proc.LookAll(g.meter.Members()).Trees(func(p proc.Stat) bool { return victims.Has(p.ID) })
	}
	g.clock.await(inBackground(func() {
		if err := cgroup.CountGuardKill(g.StateDir); err != nil {
			log.Printf("cannot count the memory guard's kill, so the model is not told of it: %v", err)
		}
	}), countTimeout)
	g.oomKills.guardKill(g.used, func() {
		for _, p := range victims {
			g.processes.signal(p.ID, syscall.SIGKILL)
		}
	})
	log.Printf("the memory guard ended %d processes, with %s of %s in use and %s more each second",
		len(victims), catalog.Bytes(g.used), catalog.Bytes(g.limit), catalog.Bytes(int64(g.rate)))
}
