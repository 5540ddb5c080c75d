//go:build real

package drill_test

import (
	"flag"
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var rounds = flag.Int("rounds", 2, "rounds of the soak")

// goroutines counts the living ones in the last whole trace that GODEBUG made the guest print.
func goroutines(run *sandbox.Process) int {
	traces := strings.Split(run.Output(), "SCHED ")
	last := traces[max(0, len(traces)-2)]
	const dead = "status=6("
	return strings.Count(last, "\n  G") - strings.Count(last, dead)
}

func TestSoak(t *testing.T) {
	hub, s := sandbox.StartHub(t), sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]).Lean())
	hub.Enrol(s.Sandbox, "grpc", "c1")
	s.Checkout("acme/api")
	s.Setenv("GODEBUG=schedtrace=1000,scheddetail=1")
	s.Model.On("[good]", model.Exec("seq 20000"), model.Text("Done."))
	s.Model.On("[loop]", model.Elevated("id"), model.Elevated("id -u"), model.Elevated("id -g"), model.Text("Done."))
	run := s.RunGateway("--repo", "acme/api", "--restart", "on-failure", "--restart-refill", "1s", "--log", "log", "--sidecar", "bridge=sleep 1000")

	var first [2]int
	for round := range *rounds {
		doc := s.Await(sandbox.Runs("bridge", round))
		hub.Kill()
		s.Kill(sandbox.ProcessOf(doc, "bridge").PID, syscall.SIGKILL)
		s.Kill(sandbox.AgentPID(doc), syscall.SIGKILL)
		s.Await(sandbox.Runs(report.Agent, round+1))
		client := s.Home.Connect(t)
		session := client.NewSession(t)
		client.Turn(t, session, "[loop]")
		hub.Start()
		client.Turn(t, session, "[good]")
		s.Do("gate", "--agent", "--repo", "acme/api").Want(0)
		hub.Await(t, "c1", func(doc report.Document) bool {
			// Only a heartbeat brings the memory, so the guest has connected again.
			return doc.Memory != nil && sandbox.Running(doc) && sandbox.Runs(report.Agent, round+1)(doc)
		})

		// The last whole trace is up to two seconds old, and may be from before that.
		time.Sleep(3 * time.Second)
		// The least of a few looks leaves out a probe that is under way.
		held := [2]int{math.MaxInt, math.MaxInt}
		for range 3 {
			time.Sleep(time.Second)
			held = [2]int{min(held[0], goroutines(run)), min(held[1], run.Descriptors())}
		}
		fmt.Printf("round %2d: %d goroutines, %d descriptors, %.1f MiB resident\n", round+1, held[0], held[1], run.MiB("VmRSS"))
		if round == 0 {
			first = held
		}
		if held[0] == 0 || held[0] > first[0]+1 || held[1] > first[1]+1 {
			t.Fatalf("the guest began with %v goroutines and descriptors, and now has %v", first, held)
		}
	}
}
