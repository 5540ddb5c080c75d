package postmortem

import (
	"cmp"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// outputWait is the most that a death's report waits for the agent's last output, as when the log is on a dead mount.
	outputWait = 100 * time.Millisecond
	// oldOutputWait replaces it for a death from before this run, whose report is late already.
	oldOutputWait = 2 * time.Second
	// writeDelay lets the cause reach the hub before the masking and the sealing use the CPU.
	writeDelay = 100 * time.Millisecond
)

// Options configure a [Collector].
type Options struct {
	Folder
	// SealTo holds age public keys that have passed [CheckRecipients].
	SealTo []string
	Status func() report.Document
	// AgentPID returns the agent process beneath a wrapper, or 0.
	AgentPID func() int
	// Send takes a sealed post-mortem, with the time of its failure.
	Send func(failedAt time.Time, ageFile []byte)
}

// Collector makes the post-mortems of one run. It is safe for concurrent use.
type Collector struct {
	Options
	history history
	// inherited is what the last guest recorded. It explains a death from before this run's first agent.
	inherited record

	mu sync.Mutex
	// output returns the end of the agent's output.
	output func() []byte
	// agent is the agent's last state. It is empty until this run has started one.
	agent report.ProcessState
	// pending is the post-mortem that is yet to be written, or nil.
	pending *draft

	// writing guards the fields below. Reports never wait for it.
	writing sync.Mutex
	latest  PostMortem
	// The agent's deaths have an allowance of their own, so that lesser failures cannot use it up.
	deathSeals, otherSeals allowance
}

// draft is what must be kept from the moment of a failure.
type draft struct {
	failure *report.Failure
	history record
	output  func() []byte
	// final means that the agent has ended for good.
	final bool
}

// NewCollector returns a collector that starts from what the folder's last guest recorded.
func NewCollector(options Options) *Collector {
	c := &Collector{
		Options: options, history: history{dir: options.Dir, findAgent: options.AgentPID},
		inherited: load[record](options.Dir, historyName), output: func() []byte { return nil },
	}
	c.history.readMemory()
	return c
}

// Observe takes a reading of the sandbox's memory. It never blocks.
func (c *Collector) Observe(memory cgroup.Memory) { c.history.observe(memory) }

// SetOutput says where to find the end of the agent's output. logPath is empty without --log.
func (c *Collector) SetOutput(tail func() []byte, logPath string) {
	c.history.setLog(logPath)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = tail
}

// KeepOutput reads the end of the output for the last time. Call it before the streams are closed.
func (c *Collector) KeepOutput() {
	c.mu.Lock()
	c.output = sync.OnceValue(c.output)
	output, pending := c.output, c.pending
	c.mu.Unlock()
	output()
	if pending != nil {
		pending.output()
	}
}

// Examine must be called with each report before the journal gets it. It adds evidence to a
// failure that needs a post-mortem, and writes the rest of that post-mortem in the background.
func (c *Collector) Examine(r *report.Report) {
	ofAgent := r.Process != nil && r.Process.Name == report.Agent
	c.mu.Lock()
	before, output := c.agent, c.output
	if ofAgent {
		c.agent = r.Process.State
	}
	c.mu.Unlock()
	if r.Failure != nil {
		c.examineFailure(r, ofAgent, before, output)
	}
	if ofAgent && (r.Process.State == report.ProcessStarting || r.Process.State == report.ProcessRunning) {
		c.history.setAgent(r.Process.PID)
	} else if ofAgent {
		c.history.setAgent(0)
	}
}

// examineFailure does the work of Examine for a failure. agent is the agent's state before it.
func (c *Collector) examineFailure(r *report.Report, ofAgent bool, agent report.ProcessState, output func() []byte) {
	failure := r.Failure
	// A death beneath a wrapper that goes on shows only as the interruption of its turn.
	diedInTurn := failure.Class == report.TurnInterrupted && failure.Evidence.UptimeMS > 0 && failure.Evidence.PostMortem == nil
	agentFailed := ofAgent || diedInTurn || failure.Status == report.StatusStopped || failure.Status == report.StatusBootstrapFailed
	// A sidecar often follows the agent down, and must not take the place of that post-mortem.
	sidecarDied := failure.Class == report.SidecarStopped && agent == report.ProcessRunning
	if !agentFailed && !sidecarDied && !hasUnknownCause(failure) && !isStall(failure) && failure.Class != report.ToolOOMKilled {
		return
	}
	now := time.Now()
	history, end, wait := c.history.snapshot(), now, outputWait
	if agent == "" && failure.Status == report.StatusStopped {
		history, end, output, wait = c.inherited, c.inherited.lastMeasured(), c.inherited.logTail, oldOutputWait
	}
	output = sync.OnceValue(output)
	// When restarts run out, the first failure is reported again, and keeps the evidence of its own time.
	if failure.Evidence.PostMortem == nil {
		evidence := history.evidence(end)
		if used := useAtFailure(failure); used > 0 {
			evidence.Memory = endAtKill(evidence.Memory, used)
		}
		if agentFailed {
			evidence.Signatures = findSignatures(bounded.Blocking(wait, nil, output))
		}
		failure.Evidence.PostMortem = &evidence
	}
	if failure.Class == report.ToolOOMKilled {
		return
	}
	// The journal finds the report of a sealed post-mortem by this time.
	r.Failure = new(*failure)
	r.Failure.At = cmp.Or(failure.At, now).UTC()
	c.writeSoon(&draft{r.Failure, history, output, ofAgent && r.Process.State == report.ProcessStopped})
}

// hasUnknownCause reports whether a turn failed in a way that only the agent's output can explain.
func hasUnknownCause(failure *report.Failure) bool {
	return slices.ContainsFunc([]catalog.Cause{catalog.TurnFailed, catalog.TurnCutShort, catalog.TurnNoModelCall}, func(c catalog.Cause) bool {
		return c.Class == failure.Class && c.Reason == failure.Reason
	})
}

// isStall reports whether a turn stands still. The end of the agent's output then shows the call that it stopped at.
// A wait for the reader is left out, since to fetch that output would let the agent move.
func isStall(failure *report.Failure) bool {
	return !slices.Contains([]string{"", report.WaitingOnApproval, report.WaitingOnReader}, failure.Evidence.WaitingOn)
}

// useAtFailure is the memory in use at a kill, which a reading afterwards would miss, or 0 if that is unknown.
func useAtFailure(failure *report.Failure) int64 {
	killedAtLimit := failure.Reason == "" && (failure.Class == report.OOMKilled || failure.Class == report.ToolOOMKilled)
	if killedAtLimit {
		return failure.Evidence.LimitBytes
	}
	return failure.Evidence.UsedBytes
}

// writeSoon schedules d to be written, in place of any earlier draft. Among a gate's failures, which share their time, the first is kept.
func (c *Collector) writeSoon(d *draft) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		time.AfterFunc(writeDelay, c.Flush)
	}
	if c.pending == nil || !c.pending.failure.At.Equal(d.failure.At) {
		c.pending = d
	}
}

// Flush returns once the pending post-mortem has been saved and, with keys, sealed.
func (c *Collector) Flush() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	d := c.pending
	c.pending = nil
	c.mu.Unlock()
	if d == nil {
		return
	}
	c.latest = c.take(c.Status(), d.failure, d.history, d.failure.At, d.output())
	save(c.Dir, latestName, c.latest)

	seals := &c.otherSeals
	if d.failure.Subject == report.Agent {
		seals = &c.deathSeals
	}
	switch {
	case len(c.SealTo) == 0:
	case !d.final && !seals.take(time.Now()):
		log.Printf("the post-mortem was not sealed, since %d have been within an hour", sealsPerHour)
	default:
		if ageFile, err := seal(c.latest.Text(), c.SealTo); err != nil {
			log.Printf("cannot seal the post-mortem: %v", err)
		} else {
			c.Send(d.failure.At, ageFile)
		}
	}
}

// Latest returns the latest post-mortem. If there is none, or a later failure is active, it takes one now.
func (c *Collector) Latest() PostMortem {
	c.Flush()
	c.writing.Lock()
	latest := c.latest
	c.writing.Unlock()
	if latest.Failure == nil {
		latest = load[PostMortem](c.Dir, latestName)
	}
	status := c.Status()
	if latest.isLatest(status) {
		return latest
	}
	c.mu.Lock()
	output := c.output
	c.mu.Unlock()
	return c.take(status, cmp.Or(status.Failure, status.LastFailure), c.history.snapshot(), time.Now(), output())
}
