// Package oom decides whom each kill for lack of memory hit: a supervised process, or one of the agent's tools.
//
// The kernel counts a kill before it sends the signal, so [Ledger.Explain], which reads the counter after an exit,
// never misses one. The counter does not name the victim, so a kill that no exit claims is a tool's.
package oom

import (
	"slices"
	"sync"
	"syscall"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Kills counts kills for lack of memory, by who made them.
type Kills struct{ Kernel, Guard int64 }

// Any reports whether there was a kill.
func (k Kills) Any() bool { return k.Kernel+k.Guard > 0 }

// since returns the kills that came after an earlier count.
func (k Kills) since(earlier Kills) Kills {
	return Kills{max(0, k.Kernel-earlier.Kernel), max(0, k.Guard-earlier.Guard)}
}

func (k Kills) plus(more Kills) Kills { return Kills{k.Kernel + more.Kernel, k.Guard + more.Guard} }

// Exit is the end of a process.
type Exit struct {
	proc.ID
	Status syscall.WaitStatus
	// StatusKnown is false for an adopted process, and often for another's child before Linux 6.15.
	StatusKnown bool
}

// killed reports whether SIGKILL ended the process, or the program beneath a shell, which then exits with 137.
func (e Exit) killed() bool {
	return e.StatusKnown && (e.Status.Signal() == syscall.SIGKILL || e.Status.ExitStatus() == 128+int(syscall.SIGKILL))
}

// keptVerdicts is how many exits the ledger remembers. Only the latest few are ever asked about again.
const keptVerdicts = 16

type verdict struct {
	id    proc.ID
	kills Kills
}

// Ledger attributes each kill once. A kill is open until an exit, or the report of a tool's death, claims it.
// It is safe for concurrent use.
type Ledger struct {
	group *cgroup.Group
	emit  func(report.Report)
	// wake tells Watch that there may be a new kill, and toolKilled that tool_oom_killed was raised.
	wake, toolKilled chan struct{}

	// reporting is held from the claim of a tool's kill until its report, so that Flush returns after that report.
	reporting sync.Mutex

	mu sync.Mutex
	// claimed counts the kills that have been attributed.
	claimed Kills
	// guardKills counts the memory guard's kills, and guardUsed is the memory in use at the last one.
	// guardVictims holds the victims of its kills that are not claimed yet.
	guardKills, guardUsed int64
	guardVictims          []proc.ID
	// survivors are the agent's own processes that were alive after the kills up to survived.
	survivors proc.Table
	survived  Kills
	verdicts  []verdict
	// lastUsed is the latest reading given to Observe.
	lastUsed int64
}

// New returns a ledger that ignores the kills so far.
func New(group *cgroup.Group, emit func(report.Report)) *Ledger {
	l := &Ledger{group: group, emit: emit, wake: make(chan struct{}, 1), toolKilled: make(chan struct{}, 1)}
	l.claimed = l.count()
	return l
}

// RecordGuardKill counts a kill that the memory guard is about to make, with that much memory in use.
func (l *Ledger) RecordGuardKill(victim proc.ID, used int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guardKills++
	l.guardVictims, l.guardUsed = append(l.guardVictims, victim), used
	sleep.Nudge(l.wake)
}

// count reads the kernel's counter afresh, because its notification may come after the victim has been reaped.
func (l *Ledger) count() Kills {
	kernel, _ := l.group.OOMKills()
	l.mu.Lock()
	defer l.mu.Unlock()
	return Kills{kernel, l.guardKills}
}

// Explain returns the kills that ended a process, if any, and claims them. Call it as soon as the
// process has ended. Later calls give the same answer, so no later kill is blamed for that exit.
func (l *Ledger) Explain(exit Exit) Kills {
	count := l.count()
	l.mu.Lock()
	defer l.mu.Unlock()
	if kills, ok := l.verdictOn(exit.ID); ok {
		return kills
	}
	kills := l.match(exit, count)
	l.claimed = l.claimed.plus(kills)
	l.verdicts = append(l.verdicts[max(0, len(l.verdicts)-keptVerdicts):], verdict{exit.ID, kills})
	return kills
}

// Match is [Ledger.Explain] without the claim, so the kills are also reported as a tool's.
func (l *Ledger) Match(exit Exit) Kills {
	count := l.count()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.match(exit, count)
}

func (l *Ledger) verdictOn(id proc.ID) (Kills, bool) {
	i := slices.IndexFunc(l.verdicts, func(v verdict) bool { return v.id == id })
	if i < 0 {
		return Kills{}, false
	}
	return l.verdicts[i].kills, true
}

// match returns the unclaimed kills that fit an exit. The caller holds mu.
func (l *Ledger) match(exit Exit, count Kills) Kills {
	open := count.since(l.claimed)
	if open.Guard > 0 && slices.Contains(l.guardVictims, exit.ID) {
		return Kills{Guard: 1}
	}
	// The agent's own program does not pass on a tool's death, as a shell or a launcher does.
	recent := open
	if l.survivors.Has(exit.ID) {
		recent = count.since(l.survived)
	}
	switch {
	case open.Kernel > 0 && recent.Kernel > 0 && (exit.killed() || !exit.StatusKnown):
		return Kills{Kernel: open.Kernel}
	case open.Guard > 0 && recent.Guard > 0 && exit.killed():
		return Kills{Guard: open.Guard}
	default:
		return Kills{}
	}
}

// Flush reports every unclaimed kill as a tool's, and returns them. It comes before the report of the agent's last exit.
func (l *Ledger) Flush() Kills { return l.reportToolKills(l.count()) }

// reportToolKills claims the kills up to that count, and raises tool_oom_killed if there were any.
func (l *Ledger) reportToolKills(upTo Kills) Kills {
	l.reporting.Lock()
	defer l.reporting.Unlock()
	l.mu.Lock()
	kills := upTo.since(l.claimed)
	l.claimed = l.claimed.plus(kills)
	if l.claimed.Guard == l.guardKills {
		l.guardVictims = nil
	}
	l.mu.Unlock()
	if !kills.Any() {
		return kills
	}
	var facts catalog.Facts
	l.AddEvidence(&facts.Evidence, kills)
	switch {
	case kills.Guard > 0:
		l.emit(catalog.HealthToolEndedByGuard.Raise(facts))
	case facts.LimitBytes == 0:
		l.emit(catalog.HealthToolOOMByHost.Raise(facts))
	default:
		l.emit(catalog.HealthToolOOM.Raise(facts))
	}
	sleep.Nudge(l.toolKilled)
	return kills
}

// AddEvidence adds the state of memory, and those kills, to a failure's evidence.
func (l *Ledger) AddEvidence(evidence *report.Evidence, kills Kills) {
	memory, _ := l.group.Memory()
	evidence.LimitBytes, evidence.PeakBytes = memory.Limit, memory.Peak
	if _, counted := l.group.OOMKills(); counted {
		evidence.OOMKills = &kills.Kernel
	}
	if kills.Guard > 0 {
		evidence.LimitBytes = l.group.Usable().Limit // In a VM the guard goes by the machine's memory.
		l.mu.Lock()
		defer l.mu.Unlock()
		evidence.UsedBytes = l.guardUsed
	}
}
