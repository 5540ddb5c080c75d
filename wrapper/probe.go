package wrapper

import (
	"context"
	"time"
)

const (
	// A starting server is probed often, and less often once it has missed StartTimeout.
	startingProbeInterval = 100 * time.Millisecond
	lateProbeInterval     = time.Second
	readyProbeInterval    = 10 * time.Second
	probeTimeout          = 5 * time.Second
	// answersToRecover is how many probes in a row must succeed to clear `unresponsive`.
	answersToRecover = 2
)

// prober calls a server's readiness probe, and turns the results into events. It
// measures silence in active time.
type prober struct {
	// ask is Agent.Probe.
	ask func(context.Context) error
	// These are the [Options] of the same names.
	startTimeout, unresponsiveAfter, killUnresponsive time.Duration
	clock                                             clock
	events                                            chan<- event
	// pending is the result of a call to Probe that has not returned yet, or nil.
	pending chan error
}

func (p *prober) send(ctx context.Context, kind eventKind, silence time.Duration) {
	select {
	case p.events <- event{kind: kind, silence: silence}:
	case <-ctx.Done():
	}
}

// probe reports whether the agent answered in time. A call that ignores its timeout is
// waited for again rather than repeated, so that blocked calls do not pile up.
func (p *prober) probe(ctx context.Context) bool {
	ctx, cancel := p.clock.withTimeout(ctx, min(probeTimeout, p.unresponsiveAfter))
	defer cancel()
	if p.pending == nil || len(p.pending) > 0 {
		result := make(chan error, 1)
		p.pending = result
		go func() { result <- p.ask(ctx) }()
	}
	select {
	case err := <-p.pending:
		p.pending = nil
		return err == nil
	case <-ctx.Done():
		return false
	}
}

// awaitReady probes a starting server, and sends eventDone when it first answers.
func (p *prober) awaitReady(ctx context.Context) {
	watch, stopWatch := p.clock.startStopwatch()
	defer stopWatch()
	reported, interval := false, startingProbeInterval
	for !p.probe(ctx) {
		if !p.clock.sleep(ctx, interval) {
			return
		}
		silence := watch.elapsed()
		if silence >= p.startTimeout && !reported {
			reported, interval = true, lateProbeInterval
			p.send(ctx, eventSilent, silence)
		}
		p.sendIfOverdue(ctx, silence-p.startTimeout, silence)
	}
	p.send(ctx, eventDone, 0)
}

// monitor probes a server that has been ready, until ctx ends.
func (p *prober) monitor(ctx context.Context) {
	usual := min(readyProbeInterval, p.unresponsiveAfter/3)
	reported, answers := false, answersToRecover
	for interval := usual; p.clock.sleep(ctx, interval); {
		var wasSilent bool
		wasSilent, reported = p.awaitAnswer(ctx, usual/5, reported)
		if wasSilent {
			answers = 0
		}
		answers++
		if answers < answersToRecover {
			interval = usual / 5
			continue
		}
		interval = usual
		if reported {
			reported = false
			p.send(ctx, eventRecovered, 0)
		}
	}
}

// awaitAnswer probes until the server answers. It returns whether a probe failed first,
// and whether eventSilent has been sent, now or earlier. Silence counts from the first
// failed probe, and takes two: an event loop may block for seconds in ordinary work.
func (p *prober) awaitAnswer(ctx context.Context, interval time.Duration, reportedBefore bool) (wasSilent, reported bool) {
	watch, stopWatch := p.clock.startStopwatch()
	defer stopWatch()
	reported = reportedBefore
	if p.probe(ctx) {
		return false, reported
	}
	for p.clock.sleep(ctx, interval) && !p.probe(ctx) && ctx.Err() == nil {
		silence := watch.elapsed()
		if silence >= p.unresponsiveAfter && !reported {
			reported = true
			p.send(ctx, eventSilent, silence)
		}
		p.sendIfOverdue(ctx, silence-p.unresponsiveAfter, silence)
	}
	return true, reported
}

// sendIfOverdue sends eventOverdue once the silence exceeds its limit by KillUnresponsive.
func (p *prober) sendIfOverdue(ctx context.Context, excess, silence time.Duration) {
	if p.killUnresponsive > 0 && excess >= p.killUnresponsive {
		p.send(ctx, eventOverdue, silence)
	}
}
