package wrapper

import (
	"context"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/internal/system/sleep"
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

// Each trouble begins at one level and ends at an easier one, so that a measure
// near the line does not flood the journal.
const (
	// Memory is reported early, because the OOM kill may take the guest too.
	memoryHigh, memoryEased = 0.85, 0.75
	pidsHigh, pidsEased     = 0.95, 0.80
	bytesLow, bytesEased    = 8 << 20, 24 << 20
	inodesLow, inodesEased  = 32, 128

	// Waking is most of an idle guest's cost, so all share one wake-up, which comes
	// often only once this share of the memory is in use.
	memoryTight           = 0.6
	tightEvery, easyEvery = time.Second, 3 * time.Second
	diskEvery             = 10 * time.Second
)

// gauge turns readings of one measure into a failure and a recovery.
type gauge struct {
	class report.Class
	// read returns the failure, if there is one by the level that raised selects.
	read   func(raised bool) *report.Failure
	raised bool
}

// look drops a reading that outlasted the agent. A failure would follow the verdict
// and pass for the cause, and a recovery would hide what the agent died beside.
func (s *Supervisor) look(g *gauge, agent *child) {
	failure := g.read(g.raised)
	if g.raised == (failure != nil) {
		return
	}
	s.announcing.Lock()
	defer s.announcing.Unlock()
	if stat, _ := proc.Look(agent.PID); stat.Dying || !agent.Alive() {
		return
	}
	if g.raised = failure != nil; g.raised {
		s.Emit(report.Report{Kind: report.KindFailure, Failure: failure})
	} else {
		s.Emit(catalog.Recovered(g.class, ""))
	}
}

func level[T any](raised bool, begins, ends T) T {
	if raised {
		return ends
	}
	return begins
}

func (s *Supervisor) watchResources(ctx context.Context) {
	pause := tightEvery
	memory := gauge{class: report.MemoryPressure, read: func(raised bool) *report.Failure {
		memory, _ := s.Cgroup.Memory()
		pause = level(memory.Limit > 0 && float64(memory.Used) > memoryTight*float64(memory.Limit), easyEvery, tightEvery)
		return s.judgeMemory(memory, raised)
	}}
	pids := gauge{class: report.PidsExhausted, read: s.readPids}
	disk := gauge{class: report.DiskFull, read: s.readDisks}
	var measuringDisk sync.Mutex
	var diskDue time.Time
	for sleep.For(ctx, pause) {
		agent := s.agent.Load()
		if agent == nil {
			continue
		}
		s.look(&memory, agent)
		s.look(&pids, agent)
		// A dead mount blocks for ever, and must not take the other measures with it.
		if time.Now().After(diskDue) && measuringDisk.TryLock() {
			diskDue = time.Now().Add(diskEvery)
			go func() {
				defer measuringDisk.Unlock()
				s.look(&disk, agent)
			}()
		}
	}
}

func (s *Supervisor) judgeMemory(memory cgroup.Memory, raised bool) *report.Failure {
	if memory.Limit == 0 || float64(memory.Used) < level(raised, memoryHigh, memoryEased)*float64(memory.Limit) {
		return nil
	}
	evidence := report.Evidence{LimitBytes: memory.Limit, UsedBytes: memory.Used, PeakBytes: memory.Peak}
	if agent := s.agent.Load(); agent != nil && !raised {
		for _, p := range s.family(agent) {
			evidence.TreeBytes += p.ResidentBytes
		}
	}
	return new(catalog.HealthMemory.Failure(catalog.Facts{Evidence: evidence}))
}

func (s *Supervisor) readPids(raised bool) *report.Failure {
	current, limit := s.Cgroup.Pids()
	if limit == 0 || float64(current) < level(raised, pidsHigh, pidsEased)*float64(limit) {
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
		case disk.FreeBytes < level[int64](raised, bytesLow, bytesEased):
			return new(catalog.HealthDiskBytes.Failure(facts))
		case disk.FreeInodes >= 0 && disk.FreeInodes < level[int64](raised, inodesLow, inodesEased):
			facts.Count = disk.FreeInodes
			return new(catalog.HealthDiskInodes.Failure(facts))
		case disk.Refused:
			return new(catalog.HealthDiskQuota.Failure(facts))
		}
	}
	return nil
}
