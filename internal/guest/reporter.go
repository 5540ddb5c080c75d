package guest

import (
	"log"
	"sync/atomic"

	"github.com/clawguest/clawguest/internal/guest/postmortem"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/report"
)

// reporter is a run's voice: it records what the parts notice, and tells whoever started the run.
type reporter struct {
	*recorder
	console     *Console
	postMortems *postmortem.Collector
	turn        atomic.Pointer[report.Turn]
}

// emit records reports of the run's own, with the evidence for their post-mortems.
func (r *reporter) emit(reports ...report.Report) {
	for i := range reports {
		r.postMortems.Examine(&reports[i])
	}
	r.recorder.emit(reports...)
}

func (r *reporter) report(noticed report.Report) {
	r.emit(noticed)
	if noticed.Failure != nil {
		r.console.Say(Describe(noticed.Failure))
	}
	if p := noticed.Process; p != nil && p.Name == report.Agent && p.State == report.ProcessRunning {
		r.console.Release(0)
		if err := proc.UnmapProgram(); err != nil {
			log.Printf("cannot release the pages of start-up: %v", err)
		}
	}
}

// showTurn puts what a turn waits on in the status, here and at the hub.
func (r *reporter) showTurn(turn *report.Turn) {
	r.turn.Store(turn)
	// Memory is left out, since it would be stale until the next turn.
	r.journal.SetHeartbeat(report.Heartbeat{Turn: turn})
	r.uplink.Beat()
}

// Heartbeat is part of [uplink.Runner].
func (r *reporter) Heartbeat() report.Heartbeat {
	beat := report.Heartbeat{Turn: r.turn.Load()}
	if memory, ok := cgroup.Self().Memory(); ok {
		beat.Memory = &report.Memory{UsedBytes: memory.Used, LimitBytes: memory.Limit}
	}
	return beat
}
