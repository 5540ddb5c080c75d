package memguard

import (
	"testing"

	"github.com/clawguest/clawguest/internal/proc"
)

func TestAnIdleSuspectNeedsNoStep(t *testing.T) {
	s, all := commands(t, 3)
	g := &guard{pauser: pauser{stateDir: t.TempDir()}}
	t.Cleanup(func() { g.pauser.resumeAll(); <-g.pauser.written })
	idle, starting, large := &all[0], &all[1], &all[2]
	idle.Runnable, starting.Runnable, large.Runnable, large.private = false, true, false, mebibyte
	for _, p := range all {
		s.processes[p.PID] = p
		g.pauser.pause(p, s.byPID)
		awaitStopped(t, p, true)
	}

	var q queue
	g.admit(&q, s)
	queued := map[proc.ID]bool{}
	for _, r := range q.runners {
		queued[r.ID] = true
	}
	if queued[idle.ID] || !queued[starting.ID] || !queued[large.ID] {
		t.Fatalf("the idle, the starting and the large process are queued: %t, %t, %t", queued[idle.ID], queued[starting.ID], queued[large.ID])
	}
	awaitStopped(t, *idle, false)
}
