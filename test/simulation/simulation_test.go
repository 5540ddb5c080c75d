package simulation_test

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

// The simulation runs the real journal, uplink and receiver on a fake clock, through seeded
// sequences of events and faults. This file draws and shortens the sequences.

var (
	seeds     = flag.Int("seeds", 60, "how many sequences TestSimulation draws")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of its first sequence")
)

// action is something that can happen. It does nothing where it makes no sense, so any step can be left out.
type action struct {
	name   string
	weight int
	do     func(w *world, choice int)
}

var actions = []action{
	{"run", 8, (*world).startRun},
	{"gate", 3, (*world).gate},
	{"turn fails or recovers", 5, (*world).toggleTurn},
	{"agent dies and restarts", 4, (*world).restartAgent},
	{"agent dies", 3, (*world).killAgent},
	{"stop", 2, (*world).stop},
	{"guest is killed", 2, (*world).killGuest},
	{"container is killed", 4, (*world).killContainer},
	{"platform repeats its endings", 2, (*world).tellEndings},
	{"platform takes a node for lost", 1, (*world).loseNode},
	{"guest pauses or resumes", 1, (*world).togglePause},
	{"flood", 2, (*world).flood},
	{"gate from another folder", 2, (*world).strayGate},
	{"sandbox is replaced", 1, (*world).replaceSandbox},
	{"id changes", 1, (*world).changeID},
	{"folder is saved", 2, (*world).saveFolder},
	{"folder is rolled back", 2, (*world).rollBackFolder},
	{"folder is damaged", 2, (*world).damageFolder},
	{"network loses and repeats messages, or recovers", 2, (*world).toggleNetwork},
	{"hub stops or starts", 4, (*world).toggleHub},
	{"much happens while the hub is away", 2, (*world).outage},
	{"hub pauses", 2, (*world).pauseHub},
	{"hub's disk fills or empties", 2, (*world).toggleHubDisk},
	{"hub is backed up", 1, (*world).backUpHub},
	{"hub is restored", 1, (*world).restoreHub},
	{"a replica is cut off, or replaced", 3, (*world).troubleReplica},
}

type step struct {
	*action
	choice int
	wait   time.Duration
}

func (s step) String() string { return fmt.Sprintf("%s (%d), then %s", s.name, s.choice, s.wait) }

// draw leaves out about half of the actions, so that some sequences go deep into a few kinds of fault.
func draw(seed uint64) (steps []step) {
	random := rand.New(rand.NewPCG(seed, 0))
	var pool []*action
	for i := range actions {
		if i == 0 || random.IntN(2) == 0 {
			pool = append(pool, slices.Repeat([]*action{&actions[i]}, actions[i].weight)...)
		}
	}
	waits := []time.Duration{0, 0, time.Second, 4 * time.Second, 12 * time.Second, 40 * time.Second}
	for range 5 + random.IntN(25) {
		steps = append(steps, step{pool[random.IntN(len(pool))], random.IntN(12), waits[random.IntN(len(waits))]})
	}
	return steps
}

func simulate(t *testing.T, seed uint64, steps []step) (err error) {
	dir, err := os.MkdirTemp(scratch(), "simulation-")
	testenv.Must(t, err)
	defer os.RemoveAll(dir)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, seed)
		defer w.close()
		for _, s := range steps {
			s.do(w, s.choice)
			// Two runs that start in the same instant have no order.
			w.wait(s.wait + 337*time.Millisecond)
		}
		w.settle()
		err = w.check()
	})
	return err
}

// scratch prefers a folder in memory, since syncs would take most of the time.
func scratch() string {
	if unix.Access("/dev/shm", unix.W_OK) == nil {
		return "/dev/shm"
	}
	return ""
}

// shorten drops each step, and then each wait, that the failure does not need.
func shorten(t *testing.T, seed uint64, steps []step, failure error) ([]step, error) {
	for shrunk := true; shrunk; {
		shrunk = false
		for i := len(steps) - 1; i >= 0; i-- {
			candidates := [][]step{slices.Delete(slices.Clone(steps), i, i+1)}
			if i > 0 {
				candidates = append(candidates, slices.Delete(slices.Clone(steps), i-1, i+1))
			}
			if steps[i].wait > 0 {
				hurried := slices.Clone(steps)
				hurried[i].wait = 0
				candidates = append(candidates, hurried)
			}
			for _, candidate := range candidates {
				if err := simulate(t, seed, candidate); err != nil {
					steps, failure, shrunk, i = candidate, err, true, min(i, len(candidate))
					break
				}
			}
		}
	}
	return steps, failure
}

func TestSimulation(t *testing.T) {
	if testing.Short() {
		*seeds = min(*seeds, 15) // The race detector makes each ten times slower.
	}
	log.SetOutput(io.Discard)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	var next atomic.Uint64
	for worker := range 2 {
		t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
			t.Parallel()
			for n := next.Add(1); n <= uint64(*seeds); n = next.Add(1) {
				seed := *firstSeed + n - 1
				if err := simulate(t, seed, draw(seed)); err != nil {
					steps, err := shorten(t, seed, draw(seed), err)
					var story strings.Builder
					for _, s := range steps {
						fmt.Fprintln(&story, " ", s)
					}
					t.Fatalf("seed %d: %v\nat its shortest:\n%s", seed, err, &story)
				}
			}
		})
	}
}
