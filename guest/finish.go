package guest

import (
	"cmp"
	"context"
	"log"
	"os"
	"sync"
	"time"

	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	// stopDeliveryTimeout is short, since Daytona leaves 5 s between SIGTERM and SIGKILL.
	stopDeliveryTimeout = time.Second
	readerPatience      = 3 * time.Second
	// failureDeliveryTimeout lets the cause of a failure outlast a restart of the hub, in a sandbox that goes when the guest exits.
	failureDeliveryTimeout = 30 * time.Second
	// detachedDeliveryTimeout is long, since nobody waits for a detached guest.
	detachedDeliveryTimeout = 10 * time.Minute
)

// forReader bounds the wait for a reader of the last output, after a stop or a kill. Alone, that would have ended
// a command that was blocked in a write. No process outlives PID 1 to finish the job, so that waits.
func forReader(ctx context.Context, cutShort bool) context.Context {
	if !cutShort || os.Getpid() == 1 {
		return ctx
	}
	bounded, cancel := context.WithCancel(ctx)
	time.AfterFunc(readerPatience, cancel)
	return bounded
}

// finish closes the run, and gets its last reports and the agent's last output out, unless ctx ends.
// streams may be nil. The error says why the hub lacks some reports.
func (r *run) finish(ctx context.Context, stopped bool, exitCode int, streams stdio.Streams) error {
	r.endedAt = time.Now()
	r.reporter.emit(report.Report{Kind: report.KindRunEnded, Run: &report.Run{ExitCode: &exitCode, StopSignal: r.supervisor.StopSignal()}})
	r.recordTermination(r.recorder.Journal.Document().Failure)
	timeout := recorder.DeliveryTimeout
	if stopped {
		timeout = stopDeliveryTimeout
	}
	timeout = min(timeout, cmp.Or(r.settings.DeliverTimeout, timeout))
	deadline := time.Now().Add(timeout)
	if f := r.recorder.Journal.Document().Failure; exitCode == wrapper.ExitStalled && f != nil && f.Evidence.WaitingOn == report.WaitingOnReader {
		// The run was ended because nobody reads its output, so it must not wait for that reader now, as PID 1 would.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, stopDeliveryTimeout)
		defer cancel()
	}
	var draining sync.WaitGroup
	defer draining.Wait()
	failure := r.recorder.Journal.Document().Failure
	draining.Go(func() {
		if streams != nil {
			r.postMortems.KeepOutput()
		}
		r.closeOutput(ctx, streams, failure)
		// Whoever feeds or reads the agent need not wait for the hub.
		r.console.ReleaseStreams()
	})
	// The cause goes first, and does not wait for its post-mortem to be masked and sealed.
	err := r.recorder.Deliver(timeout)
	r.postMortems.Flush()
	if err != nil || len(r.settings.SealTo) == 0 {
		return err
	}
	return r.recorder.Deliver(time.Until(deadline))
}

// keepDelivering tries the hub for the rest of --deliver-timeout or until ctx ends, with the folder free for a new run.
// signalled says that a signal stopped the run, and err is why the first try failed.
func (r *run) keepDelivering(ctx context.Context, signalled bool, err error, exitCode int) {
	timeout, failure := r.settings.DeliverTimeout, r.recorder.Journal.Document().Failure
	switch {
	case timeout > 0:
	case r.settings.Detach && !signalled:
		timeout = detachedDeliveryTimeout
	// Whoever sent the SIGTERM is waiting for the exit.
	case failure != nil && failure.Class == report.Terminated:
	// A reader that leaves early, as head does, is no reason to hold up its pipeline.
	case failure != nil && failure.CauseID != catalog.AgentLostReader.ID && !uplink.IsRefusal(err):
		timeout = failureDeliveryTimeout
	}
	ctx, cancel := context.WithDeadline(ctx, r.endedAt.Add(timeout))
	defer cancel()
	if !r.recorder.Uplink.TroubleAnnounced() {
		r.console.Say(hubTroubleLine(err, r.settings.Detach))
	}
	if ctx.Err() != nil {
		return
	}
	if !r.settings.Detach {
		r.console.Say("trying the hub for up to " + catalog.Duration(timeout) + " before exiting")
	}
	r.console.Release(exitCode)
	r.console.ReleaseStderr()
	log.Printf("the run has ended; trying the hub for up to %s", timeout)
	if err := r.recorder.Persist(ctx); err != nil {
		log.Printf("gave up, and the next command will try again: %v", err)
	} else {
		log.Print("the hub has every report")
	}
}
