package wrapper

import (
	"context"
	"log"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper/finder"
)

const (
	// killTimeout is how long a process gets to end after SIGKILL. Freeing a large heap takes
	// seconds, and a process in uninterruptible sleep or a frozen v1 cgroup may never end.
	killTimeout = 10 * time.Second

	// Leftover processes first get time to finish by themselves, as a filter of the agent's output will.
	// That time ends once all have been idle for leftoversStill, or after leftoversBusy.
	leftoversStill, leftoversBusy = 200 * time.Millisecond, 2 * time.Second
	// shortGrace is the time from SIGTERM to SIGKILL for the leftovers of a death, in which git can remove its lock files.
	shortGrace = 300 * time.Millisecond
	// sweepLimit is how long after SIGKILL a sweep gives up on what it cannot kill, such as a process under sudo.
	sweepLimit = 700 * time.Millisecond
	sweepPoll  = 20 * time.Millisecond
	// sweepTimeout bounds a sweep that blocks, beyond its grace: reading /proc waits for locks that a stuck process may hold.
	sweepTimeout = 5 * time.Second
)

func (s *Supervisor) sendStopSignal(c *child, signal syscall.Signal) {
	s.processes.signalGroup(c.ID, signal)
	s.processes.signalGroup(c.ID, syscall.SIGCONT) // a stopped process handles no other signal
}

// stopChild sends SIGTERM, and SIGKILL after StopTimeout. It reports whether it had to kill, and whether the child ended.
func (s *Supervisor) stopChild(c *child) (forced, ended bool) {
	s.sendStopSignal(c, syscall.SIGTERM)
	if s.clock.await(c.done, s.StopTimeout) {
		return false, true
	}
	s.processes.signalGroup(c.ID, syscall.SIGKILL)
	return true, s.clock.await(c.done, killTimeout)
}

// stopOrWarn stops a process that is not the agent's own, and warns if it remains.
func (s *Supervisor) stopOrWarn(c *child) {
	if _, ended := s.stopChild(c); !ended {
		s.Emit(catalog.ProcessUnkillable.Warn(unkillableFacts(c)))
	}
}

// stopWrapper ends a wrapper whose agent has died, once it has had time to print an ending.
func (s *Supervisor) stopWrapper(ctx context.Context, c *child) {
	ctx, cancel := s.clock.withTimeout(ctx, finder.Settle)
	defer cancel()
	select {
	case <-c.done:
	case <-ctx.Done():
		s.stopOrWarn(c)
	}
}

func unkillableFacts(c *child) catalog.Facts {
	return catalog.Facts{Subject: c.Name, Name: c.Name, Evidence: report.Evidence{PID: c.PID, DurationMS: killTimeout.Milliseconds()}}
}

// unkillableFailure is the failure of an agent that outlived SIGKILL. It rules out a restart.
func unkillableFailure(c *child) *report.Failure {
	failure := catalog.AgentUnkillable.Failure(unkillableFacts(c))
	failure.Retryable = false
	return &failure
}

// forcedFailure is the failure of an agent that was killed because it outlasted StopTimeout.
func (s *Supervisor) forcedFailure(c *child) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: c.evidence()}
	facts.DurationMS = s.StopTimeout.Milliseconds()
	return new(catalog.AgentKilledAtStop.Failure(facts))
}

// sweeping says how to end a process's leftovers.
type sweeping struct {
	// grace is the time from SIGTERM to SIGKILL.
	grace time.Duration
	// signalledGroup is a process group that has had its SIGTERM, or 0. Many programs take a second one to mean "quit now".
	signalledGroup int
	// spareHandlers leaves it to the platform to kill a process that handles SIGTERM, since that may be an agent that is saving.
	spareHandlers bool
	// reportKills puts a SIGKILL on the timeline.
	reportKills bool
}

// sweep ends the child's descendants, and removes its record unless it is still alive.
func (s *Supervisor) sweep(c *child, how sweeping) {
	s.clock.call(context.Background(), "the descendants of "+c.Name+" to end", how.grace+sweepTimeout, func(context.Context) {
		if s.awaitStillness(c) {
			s.killTree(c, how)
		}
		if _, alive := s.processes.stat(c.ID); !alive {
			s.Records.remove(c.record)
		}
	})
	// The exit of PID 1 kills every process, so it waits for those that were spared.
	for how.spareHandlers && os.Getpid() == 1 && len(handlers(s.processes.tree(c))) > 0 {
		s.clock.sleep(context.Background(), 5*sweepPoll)
	}
}

// handlers returns the processes that have a handler for SIGTERM, with their descendants.
func handlers(tree proc.Table) proc.Table {
	return tree.Trees(func(p proc.Stat) bool { return p.Handles(syscall.SIGTERM) })
}

// awaitStillness waits while the child's tree is at work, and reports whether any of it is left.
func (s *Supervisor) awaitStillness(c *child) (left bool) {
	watch := stopwatch{lastRead: time.Now()}
	var last proc.Table
	var movedAt time.Duration
	for {
		tree, now := s.processes.tree(c), watch.elapsed()
		// On a busy machine, a process that has work may get no time for it.
		same := func(p, before proc.Stat) bool {
			return p.ID == before.ID && p.CPUTicks == before.CPUTicks && !p.Runnable
		}
		if !slices.EqualFunc(tree, last, same) {
			last, movedAt = tree, now
		}
		if len(tree) == 0 || now-movedAt >= leftoversStill || now >= leftoversBusy {
			return len(tree) > 0
		}
		s.clock.sleep(context.Background(), sweepPoll)
	}
}

// killTree sends SIGTERM to the processes that are in the child's tree now, and SIGKILL to all that
// are there after the grace. Those that are started in between may be part of a clean exit.
func (s *Supervisor) killTree(c *child, how sweeping) {
	left := s.processes.tree(c)
	for _, p := range left {
		if p.Group != how.signalledGroup {
			s.processes.signal(p.ID, syscall.SIGTERM)
		}
		if p.Stopped {
			s.processes.signal(p.ID, syscall.SIGCONT)
		}
	}
	watch, reported := stopwatch{lastRead: time.Now()}, false
	for ; len(left) > 0; left = s.processes.tree(c) {
		elapsed := watch.elapsed()
		if elapsed > how.grace {
			if how.spareHandlers {
				spared := handlers(left)
				left = left.Filter(func(p proc.Stat) bool { return !spared.Has(p.ID) })
			}
			if len(left) == 0 {
				return
			}
			if how.reportKills && !reported {
				reported = true
				s.Emit(catalog.ProcessLeftoversKilled.Notice(catalog.Facts{Evidence: report.Evidence{Count: int64(len(left)), DurationMS: how.grace.Milliseconds()}}))
			}
			for _, p := range left {
				s.processes.signal(p.ID, syscall.SIGKILL)
			}
		}
		if elapsed >= how.grace+sweepLimit {
			log.Printf("cannot end %d processes of %s, among them %d", len(left), c.Name, left[0].PID)
			return
		}
		s.clock.sleep(context.Background(), sweepPoll)
	}
}
