package guest

import (
	"cmp"
	"context"
	"log"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
)

const (
	// stopDeliveryTimeout, --stop-timeout and the sweep fit in the 5 s that Daytona
	// leaves between SIGTERM and SIGKILL.
	stopDeliveryTimeout = time.Second
	// detachedDeliveryTimeout is long, since nobody waits for a detached guest.
	detachedDeliveryTimeout = 10 * time.Minute
)

// finish closes the run, and gets its last reports and the agent's last output out. streams
// may be nil. The error says why the hub lacks some reports.
func (r *run) finish(ctx context.Context, exitCode int, streams stdio.Streams) error {
	r.endedAt = time.Now()
	r.emit(report.Report{Kind: report.KindRunEnded, Run: &report.Run{ExitCode: &exitCode}})
	r.recordTermination(r.journal.Document().Failure)
	timeout := deliveryTimeout
	if ctx.Err() != nil {
		timeout = stopDeliveryTimeout
	}
	timeout = min(timeout, cmp.Or(r.settings.DeliverTimeout, timeout))
	deadline := time.Now().Add(timeout)
	var draining sync.WaitGroup
	defer draining.Wait()
	if streams != nil {
		draining.Go(func() {
			r.postMortems.KeepOutput()
			drain(ctx, streams)
		})
	}
	// The cause goes first, and does not wait for its post-mortem to be masked and sealed.
	err := r.deliver(timeout)
	if r.postMortems.Flush(); err != nil || len(r.settings.SealTo) == 0 {
		return err
	}
	return r.deliver(time.Until(deadline))
}

// keepDelivering tries the hub for the rest of --deliver-timeout, with the folder free for a
// new run. terminated ends at a SIGTERM, and err is why the first try failed.
func (r *run) keepDelivering(terminated context.Context, err error, exitCode int) {
	timeout := r.settings.DeliverTimeout
	if timeout == 0 && r.settings.Detach && terminated.Err() == nil {
		timeout = detachedDeliveryTimeout
	}
	if terminated.Err() != nil {
		// The signal that stopped the run does not also end the wait that was asked for.
		terminated = context.WithoutCancel(terminated)
	}
	ctx, cancel := context.WithDeadline(terminated, r.endedAt.Add(timeout))
	defer cancel()
	if r.settings.Detach {
		r.console.Say(shortLine(err))
		r.console.Release(exitCode)
	}
	if ctx.Err() == nil {
		log.Printf("the run has ended; trying the hub for up to %s", timeout)
		if err = r.persist(ctx); err == nil {
			log.Print("the hub has every report")
			return
		}
		log.Printf("gave up, and the next command will try again: %v", err)
	}
	if !r.settings.Detach {
		r.console.Say(shortLine(err))
	}
}

// drain passes on the agent's last output, however slowly it is read, unless the
// guest has been told to stop.
func drain(ctx context.Context, streams stdio.Streams) {
	const afterStop = 300 * time.Millisecond
	draining, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(afterStop, cancel) })()
	streams.Close(draining)
}
