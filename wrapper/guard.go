package wrapper

import (
	"log"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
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

// countTimeout bounds the wait for the file that counts kills, which may be on a slow disk.
const countTimeout = 100 * time.Millisecond

// usageAlarms are the percentages of the limit at which cgroup v1 wakes the guard.
var usageAlarms = []int64{50, 60, 70, 80, 90}

// guard is the memory guard. One goroutine owns it.
type guard struct {
	*Supervisor
	trend
	meter   *cgroup.Meter
	mayKill bool
	// climb holds the sizes of the processes at each step on the way up to the present use, lowest first.
	climb []sizes
	// suspect is the command that the last census would have ended, if any.
	suspect proc.Table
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
	censusDue := risen || g.short() && time.Since(g.steeredAt) > longInterval
	// The guard is blind during a census, so it takes none that it can spare when time is short.
	if agent := g.agent.Load(); agent != nil && (critical || censusDue && (len(g.suspect) == 0 || !g.pressed())) {
		g.act(agent, critical, risen)
	}
	g.due = g.at.Add(g.nextLook(g.mayKill))
	return max(urgentLook, time.Until(g.due))
}

// act takes a census, ends the greedy or names a suspect, and steers the kernel.
func (g *guard) act(agent *child, critical, risen bool) {
	if !g.mayKill && !g.short() {
		return
	}
	if critical {
		// This resumes a suspect that the census clears, and does nothing to one that is ended.
		defer g.signalAll(g.pauseSuspect(), syscall.SIGCONT)
	}
	c := g.takeCensus(agent)
	if g.suspect = nil; len(c.agent) == 0 {
		return
	}
	if len(c.cores) > 0 && !c.cores.Has(agent.withCore()[0]) {
		g.lookForCore()
	}
	if critical {
		g.end(c, agent, g.victims(c))
		g.mostRoom = g.room()
	} else if risen && g.mayKill {
		if victims := g.victims(c); len(victims) > 0 && c.tree.Has(victims[0].ID) && c.isCommand(victims[0]) {
			g.suspect = victims
		}
	}
	if g.short() {
		g.steer(c)
		g.steeredAt = g.at
	}
	if risen {
		g.climb = append(g.climb, c.sizes)
	}
}

// victims returns the processes that the guard would end now. There are none while swap has room.
func (g *guard) victims(c census) proc.Table {
	if g.Cgroup.SwapRoom() >= g.margin() {
		return nil
	}
	return c.victims(g.lately(), g.before(g.limit/10))
}

// pauseSuspect stops the suspect if it has taken most of the memory that has gone lately, and returns what it
// stopped. That needs a look at the suspect alone, and keeps it from using up the headroom during the census.
func (g *guard) pauseSuspect() proc.Table {
	lately := g.lately()
	var taken int64
	for _, p := range g.suspect {
		if now, err := proc.Look(p.PID); err == nil && now.ID == p.ID {
			taken += now.HeldBytes() - lately.held[p.ID]
		}
	}
	if taken <= max(g.used-lately.used, 0)*2/3 {
		return nil
	}
	g.signalAll(g.suspect, syscall.SIGSTOP)
	return g.suspect
}

func (g *guard) signalAll(processes proc.Table, signal syscall.Signal) {
	for _, p := range processes {
		g.processes.signal(p.ID, signal)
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

// lately is the stretch over which a command is judged.
func (g *guard) lately() sizes { return g.before(g.limit / 64) }

// end kills the victims. They are stopped first, so that they take no more while the kill is being counted.
func (g *guard) end(c census, agent *child, victims proc.Table) {
	if len(victims) == 0 {
		return
	}
	g.signalAll(victims, syscall.SIGSTOP)
	if !c.agent.Has(victims[0].ID) {
		// A worker may have been started since the census.
		victims = proc.LookAll(g.meter.Members()).Trees(func(p proc.Stat) bool { return victims.Has(p.ID) })
	}
	g.clock.await(inBackground(func() {
		if err := cgroup.CountGuardKill(g.StateDir); err != nil {
			log.Printf("cannot count the memory guard's kill, so the model is not told of it: %v", err)
		}
	}), countTimeout)
	g.oomKills.guardKill(g.used, func() { g.signalAll(victims, syscall.SIGKILL) })
	// An agent that is its own core passes on no other's death, so this kill cannot explain its end.
	if c.cores.Has(agent.ID) && !victims.Has(agent.ID) {
		g.noteSurvival(agent, g.oomKills.count())
	}
	log.Printf("the memory guard ended %d processes, with %s of %s in use and %s more each second",
		len(victims), catalog.Bytes(g.used), catalog.Bytes(g.limit), catalog.Bytes(int64(g.rate)))
}
