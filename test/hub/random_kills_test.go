//go:build real

package hub_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestRandomKillsLoseAndDoubleNothing(t *testing.T) {
	const guests, kills = 8, 60
	hub, random := sandbox.StartHub(t), rand.New(rand.NewPCG(3, 4))
	// An agent that keeps dying makes a steady stream of reports.
	busy := []string{"run", "--restart", "on-failure", "--restart-delay", "0s", "--restart-limit", "100000", "--", "sh", "-c", "sleep 0.1; exit 1"}
	var sandboxes []*sandbox.Sandbox
	var runs []*sandbox.Process
	for i := range guests {
		s := guestOf(t, hub, []string{"grpc", "http"}[i%2], fmt.Sprint("c", i))
		sandboxes, runs = append(sandboxes, s), append(runs, s.Start(busy...))
	}
	hubKills := 0
	for range kills {
		time.Sleep(time.Duration(random.Int64N(int64(500 * time.Millisecond))))
		if i := random.IntN(guests * 4 / 3); i < guests {
			runs[i].Signal(syscall.SIGKILL).Wait()
			runs[i] = sandboxes[i].Start(busy...)
		} else {
			hubKills++
			hub.Kill()
			hub.Start()
		}
	}

	total, lost, doubled := 0, 0, 0
	for i, s := range sandboxes {
		s.Await(sandbox.Running)
		s.Do("stop").Want(0)
		var journal, stored []report.Report
		testenv.Eventually(t, func() error {
			s.Do("gate").Want(0) // any command sends what is left
			journal, stored = s.Reports(), hub.Reports(t, fmt.Sprint("c", i))
			if stored[len(stored)-1].Seq != journal[len(journal)-1].Seq {
				return fmt.Errorf("the hub is behind guest %d", i)
			}
			return nil
		})
		copies := map[uint64]int{}
		for _, r := range stored {
			copies[r.Seq]++
		}
		for _, r := range journal {
			total, lost, doubled = total+1, lost+max(0, 1-copies[r.Seq]), doubled+max(0, copies[r.Seq]-1)
		}
		if !reflect.DeepEqual(journal, stored) {
			t.Errorf("the hub's copy of guest %d differs from its journal", i)
		}
	}
	t.Logf("%d reports, %d lost and %d doubled, through %d kills of the hub and %d of guests", total, lost, doubled, hubKills, kills-hubKills)
}
