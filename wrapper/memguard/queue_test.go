package memguard

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

// madeUp returns a command whose pid no real process has.
func madeUp(n int, private int64) process {
	return process{Stat: proc.Stat{ID: proc.ID{PID: 1<<30 + n}, Runnable: true}, role: roleCommand, private: private}
}

func TestNothingIsEndedWithMoreThanATwentyFifthLeft(t *testing.T) {
	const limit = 512 * mebibyte
	slow, fast := (&queue{limit: limit}).lastRoom(mebibyte), (&queue{limit: limit, overrun: time.Second}).lastRoom(100<<30)
	if slow > 4*mebibyte || fast != limit/25 {
		t.Errorf("slow growth is ended with %d bytes left, and the fastest with %d", slow, fast)
	}
}

// Jobs of any speed, which may speed up at any time, grow in steps that are up to 3 ms too long.
func TestStepsNeverReachTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 5))
	for round := range 300 {
		q := queue{limit: int64(512+random.IntN(8<<10)) * mebibyte, processors: 1 + random.IntN(32)}
		room, jobs := q.limit/4, map[proc.ID]process{}
		for n := range 1 + random.IntN(40) {
			p := madeUp(n, 0)
			jobs[p.ID] = p
			q.add(p, true)
		}
		for !q.isSpent(room) {
			batch, length := q.next(room)
			if len(batch) > q.processors {
				t.Fatalf("round %d: %d jobs run on %d processors", round, len(batch), q.processors)
			}
			ran := length + time.Duration(random.Int64N(int64(3*time.Millisecond)))
			for _, r := range batch {
				p, taken := jobs[r.ID], int64((0.2+0.8*random.Float64())*processSpeed*ran.Seconds())
				p.private, room = p.private+taken, room-taken
				jobs[r.ID] = p
				q.record(r, p, length, ran)
			}
		}
		if room <= 0 || room > q.limit/25 {
			t.Errorf("round %d: a job is ended with %d bytes left of %d MiB", round, room, q.limit/mebibyte)
		}
	}
}

func TestWhenAProcessIsLeftToRun(t *testing.T) {
	for name, c := range map[string]struct {
		grew, runnable bool
		ticksPerStep   uint64
		wantSteps      int
	}{
		"a suspect that sleeps":             {wantSteps: 1},
		"a job that has gone to sleep":      {grew: true, wantSteps: 3},
		"a job that now only computes":      {grew: true, runnable: true, ticksPerStep: 1, wantSteps: 4},
		"a job that never gets a processor": {grew: true, runnable: true, wantSteps: 100},
	} {
		q, p, steps := queue{limit: 1 << 30, processors: 1}, madeUp(0, mebibyte), 0
		q.add(p, c.grew)
		for ; len(q.runners) > 0 && steps < 100; steps++ {
			batch, _ := q.next(q.limit)
			p.Runnable, p.CPUTicks = c.runnable, p.CPUTicks+c.ticksPerStep
			q.record(batch[0], p, 10*time.Millisecond, 10*time.Millisecond)
			q.add(p, c.grew) // The next snapshot still blames it.
		}
		if steps != c.wantSteps {
			t.Errorf("%s takes %d steps, want %d", name, steps, c.wantSteps)
		}
	}
}

func TestASuspectThatHasNotGrownGetsNothingEnded(t *testing.T) {
	q := queue{limit: 1 << 30}
	q.add(madeUp(0, mebibyte), false)
	suspect := q.isSpent(mebibyte)
	q.add(madeUp(0, mebibyte), true)
	if suspect || !q.isSpent(mebibyte) {
		t.Errorf("with 1 MiB left, a suspect has a command ended: %t; a growing process has: %t", suspect, q.isSpent(mebibyte))
	}
}

// A job that is paused before it has executed its program has the agent's size.
func TestAForkThatBecomesAGrowingJobStaysQueued(t *testing.T) {
	for _, settlesFirst := range []bool{false, true} {
		q, p := queue{limit: 1 << 30, processors: 1}, madeUp(0, 300*mebibyte)
		q.add(p, false)
		p.Runnable = !settlesFirst
		for size := range int64(10) {
			if len(q.runners) > 0 {
				batch, _ := q.next(q.limit)
				q.record(batch[0], p, longestStep, longestStep)
			}
			p.private, p.Runnable, p.CPUTicks = (1+size)*mebibyte, true, p.CPUTicks+2
			q.add(p, false)
		}
		if len(q.runners) != 1 || !q.runners[0].grew {
			t.Errorf("the job is left to run (it settled as a fork: %t)", settlesFirst)
		}
	}
}
