package wrapper

import (
	"context"
	"log"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// This file paces the readings of what the agent needs in order to work. needs.go judges them.

const (
	// The gauges share the memory guard's timer, since waking is most of an idle guest's cost.
	// They are read more often only while memoryTight of the limit is in use.
	memoryTight                 = 0.6
	shortInterval, longInterval = time.Second, 3 * time.Second
	// slowInterval is for the gauges that cost more to read.
	slowInterval = 10 * time.Second
)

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
	due := time.Now().Add(shortInterval)
	for wait := urgentLook; pacer.For(ctx, min(wait, time.Until(due))); {
		// The gauges are read a little early rather than by a wake-up of their own.
		if wait = g.look(); time.Until(due) < min(wait, shortInterval)/2 {
			memory := g.meter.Refresh()
			g.configure(memory.Limit)
			if due = time.Now().Add(longInterval); memory.Limit > 0 && float64(memory.Used) > memoryTight*float64(memory.Limit) {
				due = time.Now().Add(shortInterval)
			}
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
		slowDue = time.Now().Add(slowInterval)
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
