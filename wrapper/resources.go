package wrapper

import (
	"context"
	"log"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// This file paces the readings of what the agent needs in order to work. needs.go judges them.

const (
	// The gauges are read at shortInterval while memoryTight of the limit is in use, and otherwise at longInterval.
	memoryTight                 = 0.6
	shortInterval, longInterval = time.Second, 3 * time.Second
	// slowInterval is for the gauges that cost more to read, and for all once the use of memory has been still for restAfter.
	slowInterval, restAfter = 10 * time.Second, 20 * time.Second
	// The use is still while it stays within a share of itself, or within minMove.
	moveShare, minMove = 16, 8 << 20
)

// gaugePace says how often to read the gauges. Waking is most of an idle guest's cost, and a sandbox
// whose memory is still is not running out of anything fast.
type gaugePace struct {
	// level is the use of memory at movedAt, when it last moved.
	level   int64
	movedAt time.Time
}

// interval takes a reading of memory, and returns the time to leave between readings of the gauges.
func (p *gaugePace) interval(now time.Time, memory cgroup.Memory) time.Duration {
	if moved := max(memory.Used-p.level, p.level-memory.Used); p.movedAt.IsZero() || moved > max(p.level/moveShare, minMove) {
		p.level, p.movedAt = memory.Used, now
	}
	switch {
	case reaches(memory.Used, memory.Limit, memoryTight):
		return shortInterval
	case now.Sub(p.movedAt) < restAfter:
		return longInterval
	default:
		return slowInterval
	}
}

// gauge turns readings of one resource into a failure and a recovery.
type gauge struct {
	// read returns the failure, if there is one by the threshold that raised selects.
	read func(agent *child, raised bool) *report.Failure
	// failure is the one in force, or nil.
	failure *report.Failure
}

// poll reads a gauge, and reports when it crosses its threshold. It drops a reading that
// ends after the agent has: a failure would pass for the cause of the exit, and a
// recovery would hide a condition that may be the cause.
func (s *Supervisor) poll(g *gauge, agent *child) {
	before, now := g.failure, g.read(agent, g.failure != nil)
	if before == nil && now == nil || before != nil && now != nil && before.Reason == now.Reason {
		return
	}
	s.reporting.Lock()
	defer s.reporting.Unlock()
	if !isHealthy(s.processes, agent.ID) {
		return
	}
	if g.failure = now; now != nil {
		s.Emit(report.Report{Kind: report.KindFailure, Failure: now})
	} else {
		s.Emit(catalog.Recovered(before.Class, before.Subject))
	}
}

// watchResources runs the memory guard, and has the gauges read, until ctx ends.
// The gauges have a goroutine of their own, since they can block and the guard must not be late.
func (s *Supervisor) watchResources(ctx context.Context) {
	readings := make(chan cgroup.Memory, 1)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer close(readings)
	helpers.Go(func() { s.pollGauges(ctx, readings) })

	g := &guard{Supervisor: s, meter: s.Cgroup.Meter()}
	defer g.meter.Close()
	var pacer *sleep.Pacer
	if g.configure(g.meter.Refresh().Limit); g.limit > 0 {
		pacer = sleep.NewPacer(ctx)
		go s.Cgroup.WatchUsage(ctx, usageAlarms, pacer.Wake)
	}
	var pace gaugePace
	readAt, interval := time.Now(), shortInterval
	for wait := urgentLook; pacer.For(ctx, min(wait, interval-time.Since(readAt))); {
		if wait = g.look(); g.limit > 0 {
			interval = min(interval, pace.interval(g.at, cgroup.Memory{Limit: g.limit, Used: g.used}))
		}
		// The gauges share the guard's timer, and are read a little early rather than by a wake-up of their own.
		if interval-time.Since(readAt) < min(wait, interval/5) {
			memory := g.meter.Refresh()
			g.configure(memory.Limit)
			readAt = time.Now()
			interval = pace.interval(readAt, memory)
			select {
			case readings <- memory:
			default:
			}
		}
	}
}

// pollGauges reads the gauges at each reading of memory, while there is an agent.
func (s *Supervisor) pollGauges(ctx context.Context, readings <-chan cgroup.Memory) {
	var memory cgroup.Memory
	quick := []*gauge{
		{read: func(agent *child, raised bool) *report.Failure { return s.checkMemory(memory, agent, raised) }},
		{read: s.checkPids},
		{read: checkDescriptors},
		{read: func(agent *child, raised bool) *report.Failure { return s.checkSuspension(ctx, agent, raised) }},
	}
	slow := []*gauge{{read: checkUserThreads}, {read: s.checkDisks}}
	// The first measurement shows which folders could be written at the start.
	slowPolled := inBackground(func() { s.MeasureDisk() })
	var slowDue time.Time
	for memory = range readings {
		if s.OnMemory != nil {
			s.OnMemory(memory)
		}
		sleep.Nudge(s.oomKills.risen) // for when the counter cannot be watched, or the file that was has gone
		agent := s.agent.Load()
		if agent == nil {
			continue
		}
		for _, g := range quick {
			s.poll(g, agent)
		}
		if time.Now().Before(slowDue) {
			continue
		}
		slowDue = time.Now().Add(slowInterval * 3 / 4) // the next reading may come early
		// These are polled in the background, one poll at a time, since a dead mount blocks for ever.
		if !closed(slowPolled) {
			log.Print("cannot measure the disks: the last measurement has not returned")
			continue
		}
		slowPolled = inBackground(func() {
			for _, g := range slow {
				s.poll(g, agent)
			}
		})
	}
}
