package guest

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// reporter records what a run's parts notice, and prints its failures.
type reporter struct {
	recorder    *recorder.Recorder
	console     *Console
	postMortems *postmortem.Collector
	turn        atomic.Pointer[report.Turn]

	// mu guards the supervisor's latest reading of memory, and its time.
	mu       sync.Mutex
	memory   cgroup.Memory
	memoryAt time.Time
}

// memoryFreshFor is how long the supervisor's reading serves for a heartbeat, which saves an idle guest a reading of its own.
const memoryFreshFor = 4 * time.Second

// emit records reports of the run's own, and completes each failure in place, with its post-mortem's evidence and its remedy.
func (r *reporter) emit(reports ...report.Report) {
	for i := range reports {
		r.postMortems.Examine(&reports[i])
		if failure := reports[i].Failure; failure != nil {
			reports[i].Failure = new(r.fitRemedy(*failure))
		}
	}
	r.recorder.Emit(reports...)
}

// fitRemedy takes out of a failure's remedy the advice that this run cannot use.
func (r *reporter) fitRemedy(failure report.Failure) report.Failure {
	if len(r.postMortems.SealTo) > 0 {
		failure.Remedy = catalog.ForSealedRun.Apply(failure.Remedy)
	}
	if failure.Class == report.TurnStalled {
		if run := r.recorder.Journal.Document().Run; run != nil && run.AgentKind == report.AgentKindStream {
			failure.Remedy = catalog.ForStalledStream.Apply(failure.Remedy)
		}
	}
	return failure
}

func (r *reporter) report(noticed report.Report) {
	recorded := []report.Report{noticed}
	r.emit(recorded...)
	if failure := recorded[0].Failure; failure != nil {
		r.console.Say(failures.Describe(failure))
	}
	if p := noticed.Process; p != nil && p.Name == report.Agent && p.State == report.ProcessRunning {
		r.console.Release(0)
	}
}

// showTurn puts what a turn waits on in the status, here and at the hub.
func (r *reporter) showTurn(turn *report.Turn) {
	r.turn.Store(turn)
	// Memory is left out, since it would be stale until the next turn.
	r.recorder.Journal.SetHeartbeat(report.Heartbeat{Turn: turn})
	r.recorder.Uplink.Beat()
}

// observeMemory takes the supervisor's readings. It never blocks for long.
func (r *reporter) observeMemory(memory cgroup.Memory) {
	r.postMortems.Observe(memory)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memory, r.memoryAt = memory, time.Now()
}

func (r *reporter) recentMemory() (cgroup.Memory, bool) {
	r.mu.Lock()
	memory, age := r.memory, time.Since(r.memoryAt)
	r.mu.Unlock()
	if memory.Used > 0 && age < memoryFreshFor {
		return memory, true
	}
	memory = cgroup.Self().Usable()
	return memory, memory != cgroup.Memory{}
}

func (r *reporter) heartbeat() report.Heartbeat {
	beat := report.Heartbeat{Turn: r.turn.Load()}
	if memory, ok := r.recentMemory(); ok {
		beat.Memory = &report.Memory{UsedBytes: memory.Used, LimitBytes: memory.Limit}
	}
	return beat
}
