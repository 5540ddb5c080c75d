package wrapper

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

const (
	startingProbeEvery = 100 * time.Millisecond
	readyProbeEvery    = 10 * time.Second
	probeTimeout       = 5 * time.Second
	// answersToRecover keeps one lucky answer from ending `unresponsive`.
	answersToRecover = 2
)

// readiness follows one life of the agent through its probe.
type readiness struct {
	*Supervisor
	agent *child
	done  chan struct{}

	// These belong to the probing goroutine until done is closed.
	readyAt      time.Time
	unresponsive bool
	// killedAfter is the silence for which the guest killed the agent, if it did.
	killedAfter time.Duration
}

// watchReadiness announces the agent and probes it until ctx ends. beside tracks WhileReady.
func (s *Supervisor) watchReadiness(ctx context.Context, beside *sync.WaitGroup, agent *child, restarts int) *readiness {
	r := &readiness{Supervisor: s, agent: agent, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		if s.Agent.IsServer() {
			s.announce(agent.process(report.ProcessStarting, restarts), nil)
			if !r.awaitReady(ctx) {
				return
			}
		}
		r.readyAt = time.Now()
		beside.Go(func() { s.Agent.Watch(ctx) })
		waiting, cancel := context.WithTimeout(ctx, probeTimeout)
		s.Agent.AwaitWatch(waiting)
		cancel()
		s.announce(agent.process(report.ProcessRunning, restarts), nil)
		s.markReady()
		if s.Agent.IsServer() {
			r.keepProbing(ctx)
		}
	}()
	return r
}

// finish waits for the probing to end, so that nothing it says can follow the
// verdict, and returns how long the agent was ready.
func (r *readiness) finish() time.Duration {
	<-r.done
	if r.readyAt.IsZero() {
		return 0
	}
	return time.Since(r.readyAt)
}

// retract ends `unresponsive`, which says nothing about the next agent.
func (r *readiness) retract() {
	if r.unresponsive {
		r.unresponsive = false
		r.Emit(catalog.Recovered(report.Unresponsive, report.Agent))
	}
}

func (r *readiness) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, r.UnresponsiveAfter))
	defer cancel()
	return r.Agent.Probe(ctx) == nil
}

func (r *readiness) awaitReady(ctx context.Context) bool {
	began, reported, pause := time.Now(), false, startingProbeEvery
	for !r.answers(ctx) {
		if !sleep.For(ctx, pause) {
			return false
		}
		silence := time.Since(began)
		if silence >= r.StartTimeout && !reported {
			reported, pause = true, time.Second
			r.Emit(catalog.StartTimedOut.Raise(silentFor(silence)))
		}
		r.killIfAsked(silence, r.StartTimeout)
	}
	return ctx.Err() == nil
}

// keepProbing counts silence from the first probe that failed: an event loop may
// block for a dozen seconds in ordinary work.
func (r *readiness) keepProbing(ctx context.Context) {
	usual := min(readyProbeEvery, r.UnresponsiveAfter/3)
	var silentSince time.Time
	answers := answersToRecover
	for {
		pause := usual
		if answers < answersToRecover {
			pause = usual / 5
		}
		if !sleep.For(ctx, pause) {
			return
		}
		asked := time.Now()
		if r.answers(ctx) {
			silentSince = time.Time{}
			if answers++; answers == answersToRecover {
				r.retract()
			}
			continue
		}
		if ctx.Err() != nil {
			return
		}
		if answers = 0; silentSince.IsZero() {
			silentSince = asked
			continue
		}
		silence := time.Since(silentSince)
		if silence >= r.UnresponsiveAfter && !r.unresponsive {
			r.unresponsive = true
			r.Emit(catalog.HealthUnresponsive.Raise(silentFor(silence)))
		}
		r.killIfAsked(silence, r.UnresponsiveAfter)
	}
}

func (r *readiness) killIfAsked(silence, allowed time.Duration) {
	if r.KillUnresponsive > 0 && silence >= allowed+r.KillUnresponsive && r.agent.Alive() {
		r.killedAfter = silence
		r.agent.SignalGroup(syscall.SIGKILL)
	}
}

func silentFor(silence time.Duration) catalog.Facts {
	return catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{DurationMS: silence.Milliseconds()}}
}
