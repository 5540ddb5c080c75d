package wrapper

import (
	"context"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// A SIGTERM from outside is a clean stop unless it costs work. This file tells the two apart.

// WorkMarker is an [Agent] that knows when it has work under way.
type WorkMarker interface {
	// MarkWork notes the work that is under way at a SIGTERM from outside. The result is
	// called after the agent has ended, and reports whether that work was left unfinished.
	MarkWork() (wasCutShort func(ctx context.Context, exitCode int) bool)
}

// markWork asks the agent to note its work, once for an attempt.
func (s *Supervisor) markWork(a *attempt) {
	marker, ok := s.Agent.(WorkMarker)
	if !ok || a.wasCutShort != nil || !a.wasReady() {
		return
	}
	var marked func(context.Context, int) bool
	done := inBackground(func() { marked = marker.MarkWork() })
	a.wasCutShort = func(ctx context.Context, exitCode int) bool { return closed(done) && marked(ctx, exitCode) }
	s.clock.await(done, flushTimeout)
}

// explainStop returns the failure of an agent that has obeyed a request to stop, or nil if that was a clean stop.
func (s *Supervisor) explainStop(a *attempt, ended *child, facts catalog.Facts) *report.Failure {
	if !s.gotSIGTERM.Load() {
		return nil
	}
	// The agent may have received SIGTERM and ended before the guest received it.
	s.markWork(a)
	if a.wasCutShort == nil {
		return nil
	}
	// The run's own context has ended by now.
	ctx, cancel := s.clock.withTimeout(context.Background(), flushTimeout)
	defer cancel()
	var cutShort bool
	answered := s.clock.await(inBackground(func() { cutShort = a.wasCutShort(ctx, ended.exitCode()) }), 2*flushTimeout)
	if !answered || !cutShort {
		return nil
	}
	return new(catalog.TerminatedInTurn.Failure(facts))
}

// StopSignal names the signal from outside that ended the run, or is empty. It is valid once Run has returned.
func (s *Supervisor) StopSignal() string { return s.stoppedBy }
