package gauges

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Disk is the room in one folder.
type Disk struct {
	// Name says what the folder is for, in the catalog's words.
	Name                  string
	FreeBytes, TotalBytes int64
	// A total is 0 where the file system does not count that thing.
	FreeInodes, TotalInodes int64
	// Refused says that a real write failed for lack of room, which is all that shows a quota.
	// Unwritable says that the folder takes no writes at all.
	Refused, Unwritable bool
}

// Each failure is raised at one threshold and cleared at an easier one, so that usage
// near a threshold does not flood the journal.
const (
	// These are for processes and descriptors.
	countHigh, countClear  = 0.95, 0.80
	bytesLow, bytesClear   = 8 << 20, 24 << 20
	inodesLow, inodesClear = 32, 128
	// A small file system is full only when so little of it is left, since it may never have had more than bytesLow.
	shareLow, shareClear = 0.125, 0.25

	// suspensionHold is how long a suspension must last, since a profiler or a checkpoint also stops a process.
	suspensionHold = time.Second
)

// threshold returns the level that applies: raiseAt, or clearAt while the failure is raised.
func threshold[T any](raised bool, raiseAt, clearAt T) T {
	if raised {
		return clearAt
	}
	return raiseAt
}

// reaches reports whether there is a limit, and that share of it is used.
func reaches(used, limit int64, share float64) bool {
	return limit > 0 && float64(used) >= share*float64(limit)
}

// exhausted returns the cause's failure if a limit on a count has all but been reached.
func exhausted(cause catalog.Cause, used, limit int64, raised bool) *report.Failure {
	if !reaches(used, limit, threshold(raised, countHigh, countClear)) {
		return nil
	}
	// The limits share a class, so each has its reason as its subject.
	return new(cause.Failure(catalog.Facts{Subject: cause.Reason, Evidence: report.Evidence{Count: limit}}))
}

func (g *Gauges) checkPids(_ Agent, raised bool) *report.Failure {
	current, limit := g.options.Cgroup.Pids()
	return exhausted(catalog.HealthPids, current, limit, raised)
}

func checkDescriptors(agent Agent, raised bool) *report.Failure {
	for _, id := range agent.Processes() {
		if failure := exhausted(catalog.HealthDescriptors, id.Descriptors(), id.Limit(unix.RLIMIT_NOFILE), raised); failure != nil && id.Alive() {
			return failure
		}
	}
	return nil
}

func checkUserThreads(agent Agent, raised bool) *report.Failure {
	current, limit := agent.Processes()[0].UserThreads(countClear)
	return exhausted(catalog.HealthUserProcesses, current, limit, raised)
}

// checkSuspension finds an agent that gets no processor time because something holds it.
func (g *Gauges) checkSuspension(ctx context.Context, agent Agent, raised bool) *report.Failure {
	if !agent.Ready() {
		return nil // until then it is a start that takes too long
	}
	for _, id := range agent.Processes() {
		cause, ticks := g.suspension(id)
		if cause != nil && !raised && g.options.Sleep(ctx, suspensionHold) {
			// A process under strace is stopped at each system call, and still gets on.
			if later, laterTicks := g.suspension(id); later != cause || laterTicks != ticks {
				continue
			}
		}
		if cause != nil && ctx.Err() == nil {
			return new(cause.Failure(catalog.Facts{}))
		}
	}
	return nil
}

// suspension returns what holds the process, or nil, and the processor time that it has used.
func (g *Gauges) suspension(id proc.ID) (*catalog.Cause, uint64) {
	stat, err := proc.Look(id.PID)
	switch {
	case err != nil || stat.ID != id:
		return nil, 0
	case stat.Stopped:
		return &catalog.HealthStopped, stat.CPUTicks
	case stat.Traced:
		return &catalog.HealthTraced, stat.CPUTicks
	case g.options.Cgroup.Frozen(id.PID):
		return &catalog.HealthFrozen, stat.CPUTicks
	default:
		return nil, 0
	}
}

func (g *Gauges) checkDisks(_ Agent, raised bool) *report.Failure {
	low := func(free, total, raiseAt, clearAt int64) bool {
		return free < threshold(raised, raiseAt, clearAt) && float64(free) < threshold(raised, shareLow, shareClear)*float64(total)
	}
	for _, disk := range g.options.MeasureDisk() {
		facts := catalog.Facts{Name: disk.Name}
		if disk.TotalBytes > 0 {
			facts.FreeBytes = &disk.FreeBytes
		}
		if disk.TotalInodes > 0 {
			facts.FreeInodes = &disk.FreeInodes
		}
		switch {
		case disk.Unwritable:
			return new(catalog.HealthDiskUnwritable.Failure(facts))
		case low(disk.FreeBytes, disk.TotalBytes, bytesLow, bytesClear):
			return new(catalog.HealthDiskBytes.Failure(facts))
		case low(disk.FreeInodes, disk.TotalInodes, inodesLow, inodesClear):
			facts.Count = disk.FreeInodes
			return new(catalog.HealthDiskInodes.Failure(facts))
		case disk.Refused:
			return new(catalog.HealthDiskQuota.Failure(facts))
		}
	}
	return nil
}
