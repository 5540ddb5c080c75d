package postmortem

import (
	"os"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

const (
	// The processes are measured when the memory in use has changed by 1/changeDivisor, and by at least minChange bytes.
	changeDivisor, minChange = 32, 8 << 20
	// remeasureAfter catches what the total does not show, such as one process taking the place of another.
	remeasureAfter = 2 * time.Minute
	// measureDelay bounds how often they are measured while memory changes fast.
	measureDelay = 100 * time.Millisecond
	// A start may fail before the supervisor's first reading, so a new agent gets readings at intervals that double up to this.
	maxStartInterval = 2 * time.Second
)

// record is what is known of the minutes before a failure. It is saved for the case that the guest dies too.
type record struct {
	Version    int                  `json:"v"`
	Curve      curve                `json:"curve"`
	LimitBytes int64                `json:"limit_bytes"`
	Largest    []report.ProcessSize `json:"largest"`
	// Log is --log, and LogFrom its size when the run began.
	Log     string `json:"log,omitempty"`
	LogFrom int64  `json:"log_from,omitempty"`
}

func (r record) evidence(end time.Time) report.PostMortem {
	return report.PostMortem{Memory: r.Curve.before(end), Largest: r.Largest}
}

// lastMeasured returns the time of the last sample, which stands in for the time of a death that nobody saw.
func (r record) lastMeasured() time.Time {
	if len(r.Curve) == 0 {
		return time.Time{}
	}
	return r.Curve[len(r.Curve)-1].At
}

func (r record) logTail() []byte { return readTail(r.Log, r.LogFrom) }

// history keeps the record of a run up to date. After a start it has no timer of its own, so an idle guest wakes no more often.
type history struct {
	dir string
	// findAgent returns the agent process beneath a wrapper, or 0.
	findAgent func() int

	mu sync.Mutex
	record
	// agentPID is 0 while there is no agent.
	agentPID int
	// measuring is set from when a measurement is due until it is done.
	measuring bool
	// measuredAt and measuredUse are the time of the last measurement, and the memory in use then.
	measuredAt  time.Time
	measuredUse int64
	use         int64
}

// observe takes a reading of memory. It never waits for the disk or for /proc.
func (h *history) observe(memory cgroup.Memory) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.use, h.LimitBytes = memory.Used, memory.Limit
	if h.use > 0 {
		h.Curve = h.Curve.add(sample{now, h.use})
	}
	change := max(h.use-h.measuredUse, h.measuredUse-h.use)
	if change >= max(h.use/changeDivisor, minChange) || now.Sub(h.measuredAt) >= remeasureAfter {
		h.measureSoon()
	}
}

// readMemory reads the cgroup, for the times when the supervisor does not.
func (h *history) readMemory() {
	h.observe(cgroup.Self().Usable())
}

// setAgent records the agent's pid, or 0 once it has ended.
func (h *history) setAgent(agentPID int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if agentPID != 0 && agentPID != h.agentPID {
		h.Largest = nil // They were the last agent's.
		h.readStart(agentPID, measureDelay)
	}
	h.agentPID = agentPID
	h.measureSoon()
}

// readStart reads the memory after delay, and again at doubling intervals while that agent runs.
func (h *history) readStart(agentPID int, delay time.Duration) {
	time.AfterFunc(delay, func() {
		h.mu.Lock()
		same := h.agentPID == agentPID
		h.mu.Unlock()
		if !same {
			return
		}
		h.readMemory()
		if 2*delay < maxStartInterval {
			h.readStart(agentPID, 2*delay)
		}
	})
}

// measureSoon schedules a measurement of the processes, unless one is scheduled. The caller holds mu.
func (h *history) measureSoon() {
	if !h.measuring && h.agentPID != 0 {
		h.measuring = true
		time.AfterFunc(measureDelay, h.measure)
	}
}

// measure finds the largest processes, and saves the record. Sizes taken after the agent
// has died are dropped, since those from before are what explain the death.
func (h *history) measure() {
	h.mu.Lock()
	agent, use := h.agentPID, h.use
	h.mu.Unlock()
	largest, agentLives := largestProcesses(proc.Scan(), agent, h.findAgent())

	h.mu.Lock()
	if agentLives && agent == h.agentPID {
		h.Largest = largest
	}
	h.measuredAt, h.measuredUse = time.Now(), use
	agentRuns := h.agentPID != 0
	h.mu.Unlock()
	if agentRuns {
		save(h.dir, historyName, h.snapshot())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.measuring = false
}

// setLog saves where the agent's output will go. log may be empty.
func (h *history) setLog(log string) {
	var size int64
	if info, err := os.Stat(log); err == nil {
		size = info.Size()
	}
	h.mu.Lock()
	h.Log, h.LogFrom = log, size
	h.mu.Unlock()
	save(h.dir, historyName, h.snapshot())
}

func (h *history) snapshot() record {
	h.mu.Lock()
	defer h.mu.Unlock()
	snapshot := h.record
	snapshot.Version, snapshot.Curve = formatVersion, slices.Clone(h.Curve)
	return snapshot
}
