package wrapper

import (
	"context"
	"log"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// killTimeout is how long a process gets to end after SIGKILL. Freeing a large heap takes
	// seconds, and a process in uninterruptible sleep or a frozen v1 cgroup may never end.
	killTimeout = 10 * time.Second

	// sweepGrace is the time from SIGTERM to SIGKILL for descendants, in which git can remove its lock files.
	sweepGrace = 300 * time.Millisecond
	// sweepLimit is when a sweep gives up on what it cannot kill, such as a process under sudo.
	sweepLimit = time.Second
	sweepPoll  = 5 * time.Millisecond
	// sweepTimeout bounds a sweep that blocks: reading /proc waits for locks that a stuck process may hold.
	sweepTimeout = 5 * time.Second
)

func (s *Supervisor) sendStopSignal(c *child, signal syscall.Signal) {
	s.processes.signalGroup(c.ID, signal)
	s.processes.signalGroup(c.ID, syscall.SIGCONT) // a stopped process handles no other signal
}

// stopChild sends SIGTERM, then SIGKILL after StopTimeout, and reports whether the child ended.
func (s *Supervisor) stopChild(c *child) bool {
	s.sendStopSignal(c, syscall.SIGTERM)
	if s.clock.await(c.done, s.StopTimeout) {
		return true
	}
	s.processes.signalGroup(c.ID, syscall.SIGKILL)
	return s.clock.await(c.done, killTimeout)
}

// stopWrapper ends a wrapper that has outlived its core, once it has had time to print an ending.
func (s *Supervisor) stopWrapper(ctx context.Context, c *child) {
	ctx, cancel := s.clock.withTimeout(ctx, coreSettle)
	defer cancel()
	select {
	case <-c.done:
	case <-ctx.Done():
		if !s.stopChild(c) {
			s.Emit(catalog.ProcessUnkillable.Warn(unkillableFacts(c)))
		}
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

// sweep ends the child's descendants, and removes its record unless it is still alive.
func (s *Supervisor) sweep(c *child) {
	s.clock.call(context.Background(), "the descendants of "+c.Name+" to end", sweepTimeout, func(context.Context) {
		s.killTree(c)
		if _, alive := s.processes.stat(c.ID); !alive {
			s.Records.remove(c.record)
		}
	})
}

// killTree sends SIGTERM to each process in the child's tree, and SIGKILL after sweepGrace.
func (s *Supervisor) killTree(c *child) {
	terminated := map[proc.ID]bool{}
	watch := stopwatch{lastRead: time.Now()}
	for left := s.processes.tree(c); len(left) > 0; left = s.processes.tree(c) {
		elapsed := watch.elapsed()
		for _, p := range left {
			if elapsed > sweepGrace {
				s.processes.signal(p.ID, syscall.SIGKILL)
			} else if !terminated[p.ID] {
				terminated[p.ID] = true
				s.processes.signal(p.ID, syscall.SIGTERM)
			}
		}
		if elapsed >= sweepLimit {
			log.Printf("cannot end %d processes of %s, among them %d", len(left), c.Name, left[0].PID)
			return
		}
		s.clock.sleep(context.Background(), sweepPoll)
	}
}
