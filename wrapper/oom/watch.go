package oom

import (
	"context"
	"log"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// pollInterval is for a counter that cannot be watched, as by an ordinary user on cgroup v1, or whose file is replaced.
	pollInterval = time.Second
	// signalDelay lets the signal follow the count, so that a victim is not taken for a survivor.
	signalDelay = 5 * time.Millisecond

	// If the agent outlives a kill's victim by passOnTicks, the victim was a tool. The wait is needed because a
	// shell takes a moment to exit after its child is killed. mostTicks bounds the wait for a victim that cannot die.
	// Counting ticks leaves out the time in which the whole sandbox was frozen.
	tick                   = 50 * time.Millisecond
	passOnTicks, mostTicks = 8, 200
)

// Supervised tells the ledger about the agent's processes.
type Supervised interface {
	// Awaited lists the processes whose exits will be given to [Ledger.Explain].
	Awaited() []proc.ID
	// Tree returns all of the agent's processes, and those among them that run the agent's own program.
	Tree() (all, agent proc.Table)
}

// openKills are the kills up to a count, while they wait for an exit to claim them.
type openKills struct {
	upTo Kills
	// dying holds the possible victims: the processes that were on their way out when the kills were noticed.
	dying proc.Table
	// ticks counts the whole wait, and calmTicks the part in which no process was on its way out.
	ticks, calmTicks int
}

// Observe takes a reading of memory. A fall may be a kill, so it wakes Watch to read the counter at once.
func (l *Ledger) Observe(memory cgroup.Memory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if memory.Used < l.lastUsed-1<<20 {
		sleep.Nudge(l.wake)
	}
	l.lastUsed = memory.Used
}

// Watch reports the kills that no exit claims, until ctx ends. It clears tool_oom_killed after quiet without another.
func (l *Ledger) Watch(ctx context.Context, supervised Supervised, quiet time.Duration) {
	go func() {
		err := l.group.WatchOOM(ctx, func() { sleep.Nudge(l.wake) })
		if err != nil && ctx.Err() == nil {
			log.Printf("cannot get OOM events, so the counter is polled: %v", err)
		}
	}()
	var open []*openKills
	var recovered <-chan time.Time
	l.mu.Lock()
	noticed := l.claimed
	l.mu.Unlock()
	timer := time.NewTicker(pollInterval)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.toolKilled:
			recovered = time.After(quiet)
		case <-recovered:
			l.emit(catalog.Recovered(report.ToolOOMKilled, ""))
		case <-l.wake:
		case <-timer.C:
			open = l.age(open, supervised)
			if len(open) == 0 {
				timer.Reset(pollInterval)
			}
		}
		if count := l.count(); count.since(noticed).Any() && sleep.For(ctx, signalDelay) {
			if len(open) == 0 {
				timer.Reset(tick)
			}
			open, noticed = append(open, l.notice(count, supervised)), count
		}
	}
}

// notice records which processes have survived the kills up to that count, and which may not have.
func (l *Ledger) notice(count Kills, supervised Supervised) *openKills {
	all, agent := supervised.Tree()
	survivors := agent.Filter(func(p proc.Stat) bool { return p.Healthy() })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.survivors, l.survived = survivors, count
	return &openKills{upTo: count, dying: all.Filter(func(p proc.Stat) bool { return p.Dying })}
}

// age counts one tick, reports the kills that have waited long enough, and returns the others.
func (l *Ledger) age(open []*openKills, supervised Supervised) []*openKills {
	if len(open) == 0 {
		return nil
	}
	exitIsComing := slices.ContainsFunc(supervised.Awaited(), func(id proc.ID) bool { return !id.Healthy() && !l.hasExplained(id) })
	for _, kills := range open {
		kills.ticks++
		kills.calmTicks++
		if exitIsComing || slices.ContainsFunc(kills.dying, func(p proc.Stat) bool { return p.Alive() }) {
			kills.calmTicks = 0
		}
	}
	for len(open) > 0 && (open[0].calmTicks >= passOnTicks || open[0].ticks >= mostTicks) {
		l.reportToolKills(open[0].upTo)
		open = open[1:]
	}
	return open
}

func (l *Ledger) hasExplained(id proc.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, ok := l.verdictOn(id)
	return ok
}
