package wrapper

import (
	"context"
	"log"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/report"
)

// Disk is the room on one file system.
type Disk struct {
	FreeBytes int64
	// FreeInodes is negative where the file system does not count them.
	FreeInodes int64
	// Refused says that a real write failed for lack of room, which is all that shows a quota.
	Refused bool
}

// Each failure is raised at one threshold and cleared at an easier one, so that usage
// near a threshold does not flood the journal.
const (
	// Memory is reported early, because the OOM kill may take the guest too.
	memoryHigh, memoryClear = 0.85, 0.75
	pidsHigh, pidsClear     = 0.95, 0.80
	bytesLow, bytesClear    = 8 << 20, 24 << 20
	inodesLow, inodesClear  = 32, 128

	// All gauges share one timer, since waking is most of an idle guest's cost. Its
	// interval is short only while memoryTight of the limit is in use.
	memoryTight                 = 0.6
	shortInterval, longInterval = time.Second, 3 * time.Second
	diskInterval                = 10 * time.Second
)

// gauge turns readings of one resource into a failure and a recovery.
type gauge struct {
	class report.Class
	// read returns the failure, if there is one by the threshold that raised selects.
	read   func(raised bool) *report.Failure
	raised bool
}

// poll reads a gauge, and reports when it crosses its threshold. It drops a reading that
// ends after the agent has: a failure would pass for the cause of the exit, and a
// recovery would hide a condition that may be the cause.
func (s *Supervisor) poll(g *gauge, agent *child) {
	failure := g.read(g.raised)
	if g.raised == (failure != nil) {
		return
	}
	s.reporting.Lock()
	defer s.reporting.Unlock()
	if !isHealthy(s.processes, agent.ID) {
		return
	}
	if g.raised = failure != nil; g.raised {
		s.Emit(report.Report{Kind: report.KindFailure, Failure: failure})
	} else {
		s.Emit(catalog.Recovered(g.class, ""))
	}
}

// threshold returns the level that applies: raiseAt, or clearAt while the failure is raised.
func threshold[T any](raised bool, raiseAt, clearAt T) T {
	if raised {
		return clearAt
	}
	return raiseAt
}

// watchResources polls memory, pids and disks while there is an agent, until ctx ends.
func (s *Supervisor) watchResources(ctx context.Context) {
	interval := shortInterval
	memory := gauge{class: report.MemoryPressure, read: func(raised bool) *report.Failure {
		memory, _ := s.Cgroup.Memory()
		if s.OnMemory != nil {
			s.OnMemory(memory)
		}
		interval = longInterval
		if memory.Limit > 0 && float64(memory.Used) > memoryTight*float64(memory.Limit) {
			interval = shortInterval
		}
		return s.checkMemory(memory, raised)
	}}
	pids := gauge{class: report.PidsExhausted, read: s.readPids}
	disk := gauge{class: report.DiskFull, read: s.readDisks}
	var diskPolled <-chan struct{}
	var diskDue time.Time
	for s.clock.sleep(ctx, interval) {
		agent := s.agent.Load()
		if agent == nil {
			continue
		}
		s.poll(&memory, agent)
		s.poll(&pids, agent)
		if time.Now().Before(diskDue) {
			continue
		}
		// Disks are polled in the background, one poll at a time, since a dead mount blocks for ever.
		diskDue = time.Now().Add(diskInterval)
		if diskPolled == nil || closed(diskPolled) {
			diskPolled = inBackground(func() { s.poll(&disk, agent) })
		} else {
			log.Print("cannot measure the disks: the last measurement has not returned")
		}
	}
}

func (s *Supervisor) checkMemory(memory cgroup.Memory, raised bool) *report.Failure {
	if memory.Limit == 0 || float64(memory.Used) < threshold(raised, memoryHigh, memoryClear)*float64(memory.Limit) {
		return nil
	}
	evidence := report.Evidence{LimitBytes: memory.Limit, UsedBytes: memory.Used, PeakBytes: memory.Peak}
	if agent := s.agent.Load(); agent != nil && !raised {
		for _, p := range s.processes.tree(agent) {
			evidence.TreeBytes += p.ResidentBytes
		}
	}
	return new(catalog.HealthMemory.Failure(catalog.Facts{Evidence: evidence}))
}

func (s *Supervisor) readPids(raised bool) *report.Failure {
	current, limit := s.Cgroup.Pids()
	if limit == 0 || float64(current) < threshold(raised, pidsHigh, pidsClear)*float64(limit) {
		return nil
	}
	return new(catalog.HealthPids.Failure(catalog.Facts{Evidence: report.Evidence{Count: limit}}))
}

func (s *Supervisor) readDisks(raised bool) *report.Failure {
	for _, disk := range s.MeasureDisk() {
		facts := catalog.Facts{Evidence: report.Evidence{FreeBytes: &disk.FreeBytes}}
		if disk.FreeInodes >= 0 {
			facts.FreeInodes = &disk.FreeInodes
		}
		switch {
		case disk.FreeBytes < threshold[int64](raised, bytesLow, bytesClear):
			return new(catalog.HealthDiskBytes.Failure(facts))
		case disk.FreeInodes >= 0 && disk.FreeInodes < threshold[int64](raised, inodesLow, inodesClear):
			facts.Count = disk.FreeInodes
			return new(catalog.HealthDiskInodes.Failure(facts))
		case disk.Refused:
			return new(catalog.HealthDiskQuota.Failure(facts))
		}
	}
	return nil
}
