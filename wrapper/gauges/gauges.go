// Package gauges measures what a living agent needs in order to work: memory, processes,
// descriptors, folders and a processor. It reports each shortage, and its end.
package gauges

import (
	"context"
	"log"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// interval is the time between readings. slowInterval is for the gauges that cost more to read.
const interval, slowInterval = time.Second, 10 * time.Second

// Agent is one start of the agent.
type Agent interface {
	// Processes lists the agent process, and then the wrapper above it if there is one.
	Processes() []proc.ID
	// Tree returns those processes with all their descendants.
	Tree() proc.Table
	// Ready reports whether the agent has finished starting.
	Ready() bool
	// Report sends a report unless the agent has ended, and reports whether it did. After the end a
	// failure would pass for the cause of the exit, and a recovery would hide what may be the cause.
	Report(report.Report) bool
}

// Options say what to measure.
type Options struct {
	Cgroup *cgroup.Group
	// Agent returns the running agent, or nil.
	Agent func() Agent
	// Outsiders picks out the processes that are neither the guest nor started by it.
	Outsiders func(proc.Table) proc.Table
	// MeasureDisk measures the folders that the agent must write. It may block, and is not called twice at once.
	MeasureDisk func() []Disk
	// OnMemory is given each reading of the sandbox's memory.
	OnMemory func(cgroup.Memory)
	// Sleep waits for that much time in which the guest itself runs, and reports whether ctx lasted.
	Sleep func(context.Context, time.Duration) bool
}

// Gauges reads the gauges of one run.
type Gauges struct {
	options Options
	// wake asks for a reading now. band is the [pressureBand] of the last reading given to Observe.
	wake chan struct{}
	band atomic.Int32
}

// New returns gauges that read nothing until [Gauges.Watch].
func New(options Options) *Gauges { return &Gauges{options: options, wake: make(chan struct{}, 1)} }

// Observe takes a reading of memory from elsewhere. If memory has just become short, or shorter, the gauges
// are read at once, since the kernel may kill the guest too before the next reading is due.
func (g *Gauges) Observe(memory cgroup.Memory) {
	band := pressureBand(memory)
	before := g.band.Swap(band)
	if band > before {
		sleep.Nudge(g.wake)
	}
}

// Watch reads the gauges until ctx ends.
func (g *Gauges) Watch(ctx context.Context) {
	// The slow gauges have a goroutine that nobody waits for, since a dead mount blocks it for ever.
	slowDue := make(chan Agent)
	defer close(slowDue)
	go g.pollSlowGauges(slowDue)

	memory, cpu := newMemoryGauge(g.options), &cpuGauge{group: g.options.Cgroup}
	defer memory.meter.Close()
	quick := []*gauge{
		{read: memory.check},
		{read: g.checkPids},
		{read: checkDescriptors},
		{read: func(agent Agent, raised bool) *report.Failure { return g.checkSuspension(ctx, agent, raised) }},
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var slowReadAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-g.wake:
		}
		g.options.OnMemory(memory.measure())
		agent := g.options.Agent()
		if agent == nil {
			continue
		}
		for _, gauge := range quick {
			gauge.poll(agent)
		}
		if time.Since(slowReadAt) < slowInterval {
			continue
		}
		slowReadAt = time.Now()
		cpu.poll(agent)
		select {
		case slowDue <- agent:
		default:
			log.Print("cannot measure the disks: the last measurement has not returned")
		}
	}
}

func (g *Gauges) pollSlowGauges(due <-chan Agent) {
	g.options.MeasureDisk() // The first measurement shows which folders could be written at the start.
	slow := []*gauge{{read: checkUserThreads}, {read: g.checkDisks}}
	for agent := range due {
		for _, gauge := range slow {
			gauge.poll(agent)
		}
	}
}

// gauge turns readings of one resource into a failure and a recovery.
type gauge struct {
	// read returns the failure, or nil. raised says that the failure is active, so the threshold for clearing it applies.
	read func(agent Agent, raised bool) *report.Failure
	// failure is the active one, or nil.
	failure *report.Failure
}

// poll reads the gauge, and reports when it crosses its threshold.
func (g *gauge) poll(agent Agent) {
	before, now := g.failure, g.read(agent, g.failure != nil)
	var change report.Report
	switch {
	case now != nil && (before == nil || before.Reason != now.Reason):
		change = report.Report{Kind: report.KindFailure, Failure: now}
	case now == nil && before != nil:
		change = catalog.Recovered(before.Class, before.Subject)
	default:
		return
	}
	if agent.Report(change) {
		g.failure = now
	}
}
