package gauges

import (
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// Memory is reported early, because the OOM kill may take the guest too.
	memoryHigh, memoryClear = 0.85, 0.75
	// memoryBand is the further share at which a reading is due at once, since the cause may have changed.
	memoryBand = 0.05
	// The use of memory is broken down each time that it has moved by breakdownStep of the limit.
	breakdownStep = 1.0 / 32
	// Files or outsiders are named only if they hold leastBlamed of the limit. A probe that runs in the sandbox holds less.
	leastBlamed = 0.1
)

// pressureBand is 0 below the threshold, and rises by one with each band above it.
func pressureBand(memory cgroup.Memory) int32 {
	if !reaches(memory.Used, memory.Limit, memoryHigh) {
		return 0
	}
	return 1 + int32((float64(memory.Used)/float64(memory.Limit)-memoryHigh)/memoryBand)
}

// breakdown says where the memory in use is, in bytes.
type breakdown struct {
	used int64
	// shared is all shared memory and every file in a tmpfs, and mapped the part of it that processes have mapped.
	shared, mapped int64
	// private is the private memory of all processes, and outsiders that of those that the guest did not start.
	private, outsiders int64
}

// total includes what the processes took while they were being read, which is after used was.
func (b breakdown) total() int64 { return max(b.used, b.private+b.shared) }

// blame returns the cause that accounts for most of the growth since an earlier breakdown.
func (b breakdown) blame(before breakdown, limit int64) catalog.Cause {
	half := (b.total() - before.total()) / 2
	// A page counts as mapped once for each process that maps it, so a fall in that figure proves nothing.
	files := b.shared - before.shared - max(0, b.mapped-before.mapped)
	switch {
	case files > half && reaches(b.shared-b.mapped, limit, leastBlamed):
		return catalog.HealthMemoryInFiles
	case b.outsiders-before.outsiders > half && reaches(b.outsiders, limit, leastBlamed):
		return catalog.HealthMemoryInOutsider
	default:
		return catalog.HealthMemory
	}
}

// memoryGauge reports a shortage of memory, and what the memory went to.
type memoryGauge struct {
	options Options
	meter   *cgroup.Meter
	// memory is the latest reading, and brokenDownAt the use of memory at the latest breakdown.
	memory       cgroup.Memory
	brokenDownAt int64
	// last is the breakdown that growth is measured from.
	last breakdown
	// cause is that of the latest growth, and causeAt the memory that was in use when it was found.
	cause   catalog.Cause
	causeAt int64
	// raisedID is the id of the active failure's cause.
	raisedID string
}

func newMemoryGauge(options Options) *memoryGauge {
	return &memoryGauge{options: options, meter: options.Cgroup.Meter(), cause: catalog.HealthMemory}
}

// measure takes the reading that check goes by.
func (m *memoryGauge) measure() cgroup.Memory {
	m.memory = m.meter.Refresh()
	return m.memory
}

func (m *memoryGauge) check(agent Agent, raised bool) *report.Failure {
	m.findCause(raised)
	cause, memory := m.cause, m.memory
	if throttle := m.options.Cgroup.Throttle(); throttle.Limit > 0 && (memory.Limit == 0 || throttle.Limit < memory.Limit) {
		cause, memory = catalog.HealthMemoryThrottled, throttle
	}
	if !reaches(memory.Used, memory.Limit, threshold(raised, memoryHigh, memoryClear)) {
		return nil
	}
	evidence := report.Evidence{LimitBytes: memory.Limit, UsedBytes: memory.Used, PeakBytes: memory.Peak}
	if !raised || cause.ID != m.raisedID {
		for _, p := range agent.Tree() {
			evidence.TreeBytes += p.ResidentBytes
		}
		// A page that processes share is in the size of each.
		evidence.TreeBytes = min(evidence.TreeBytes, memory.Used)
	}
	m.raisedID = cause.ID
	return new(cause.Failure(catalog.Facts{Evidence: evidence}))
}

// findCause breaks down the use of memory if that has moved.
func (m *memoryGauge) findCause(raised bool) {
	if m.hasMoved(m.brokenDownAt, m.memory.Used) {
		m.brokenDownAt = m.memory.Used
		m.compare(m.breakDown(), raised)
	}
}

func (m *memoryGauge) hasMoved(from, to int64) bool {
	return reaches(max(to-from, from-to), m.memory.Limit, breakdownStep)
}

// compare finds the cause of any growth that the last breakdown has not counted. While the failure
// is raised only a new peak changes the cause, so that a busy sandbox does not flood the journal.
func (m *memoryGauge) compare(now breakdown, raised bool) {
	before := m.last
	if !m.hasMoved(before.total(), now.total()) {
		return
	}
	m.last = now
	if now.total() > before.total() && (!raised || now.used > m.causeAt) {
		m.cause, m.causeAt = now.blame(before, m.memory.Limit), now.used
	}
}

func (m *memoryGauge) breakDown() breakdown {
	b := breakdown{used: m.memory.Used, shared: m.meter.SharedBytes()}
	// The kernel's own threads hold nothing.
	members := proc.LookAll(m.meter.Members()).Filter(func(p proc.Stat) bool { return p.ResidentBytes > 0 })
	outsiders := map[int]bool{}
	for _, p := range m.options.Outsiders(members) {
		outsiders[p.PID] = true
	}
	for _, p := range members {
		b.mapped += p.SharedBytes()
		private := p.PrivateBytes()
		b.private += private
		if outsiders[p.PID] {
			b.outsiders += private
		}
	}
	return b
}
