//go:build real

package bench_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
	"github.com/clawguest/clawguest/testenv/vm"
)

var (
	guardRounds = flag.Int("guard-rounds", 50, "how often the memory guard's benchmarks try each case")
	guardLimit  = flag.Int("guard-limit", 512, "the memory limit, in MiB, of the memory guard's benchmarks")
	vmBench     = flag.String("vm-bench", "^BenchmarkGuard", "which of them to run in the VM, where all take 12 minutes")
)

// guardModes are the guard where it ends commands, and no guard. The VM has the group kill on, so auto suffices there.
func guardModes() []string {
	if vm.Inside() {
		return []string{"auto", "off"}
	}
	return []string{"on", "off"}
}

// guarded is a guest, run by an ordinary user under a memory limit. Its agent holds some
// memory, and then takes a step once for each call of round.
type guarded struct {
	*sandbox.Sandbox
	args []string
	run  *sandbox.Process
}

func newGuarded(b *testing.B, mode string, agentMiB int, step string) *guarded {
	s := sandbox.New(b)
	s.DropRoot()
	s.Limit(cgroups.Limits{Memory: int64(*guardLimit) << 20, GroupKill: vm.Inside()})
	args := []string{"run", "--memory-guard", mode, "--", sandbox.Victim(b), fmt.Sprint("hold=", agentMiB), "touch=idle"}
	for range *guardRounds {
		args = append(args, "await=go", step, "touch=idle")
	}
	return &guarded{Sandbox: s, args: args}
}

// awaitIdle reports whether the agent came to wait for its next round, and false if the run ended first.
func (g *guarded) awaitIdle() (idle bool) {
	testenv.Eventually(g.T, func() error {
		err := os.Remove(g.Path("idle"))
		idle = err == nil
		if !g.run.Alive() {
			return nil
		}
		return err
	})
	return idle
}

// round runs the command, and reports whether the agent survived it.
func (g *guarded) round(n int) bool {
	if g.run == nil || !g.run.Alive() {
		g.run = g.Start(g.args...)
		if !g.awaitIdle() {
			g.T.Fatalf("the agent did not start: %s", g.run.Output())
		}
	}
	// The pause lets the guard slow down to its idle pace, and varies where in that the command begins.
	time.Sleep(time.Duration(400+n*37%200) * time.Millisecond)
	g.Write("go", "")
	return g.awaitIdle()
}

// BenchmarkGuardAgainstAGreedyTool gives the agent 60% of the limit, so that the kernel left alone picks it.
func BenchmarkGuardAgainstAGreedyTool(b *testing.B) {
	for _, mode := range guardModes() {
		for _, rate := range []int{102, 512, 2048} {
			b.Run(fmt.Sprintf("%s/%dMiBps", mode, rate), func(b *testing.B) {
				g := newGuarded(b, mode, *guardLimit*6/10, fmt.Sprintf("command=grow=%d:%d", rate, *guardLimit))
				var survived float64
				var rates []float64
				for n := range *guardRounds {
					if g.round(n) {
						survived++
					}
					reached, _ := strconv.ParseFloat(strings.TrimSpace(g.Read("rate")), 64)
					rates = append(rates, reached)
				}
				slices.Sort(rates)
				show(b, map[string]float64{"rounds": float64(*guardRounds), "survived": survived, "kernel-kills": float64(g.Group.OOMKills()), "reached-MiB/s": rates[len(rates)/2]})
			})
		}
	}
}

// BenchmarkGuardAgainstParallelJobs runs jobs that each take memory as fast as they can, until they are killed.
func BenchmarkGuardAgainstParallelJobs(b *testing.B) {
	type setting struct {
		mode string
		jobs int
	}
	settings := []setting{{"auto", 1}, {"auto", 8}}
	if !vm.Inside() {
		settings = append(settings, setting{"on", 1}, setting{"on", 8})
	}
	for _, c := range settings {
		b.Run(fmt.Sprintf("%s/%d", c.mode, c.jobs), func(b *testing.B) {
			g := newGuarded(b, c.mode, *guardLimit*6/10, fmt.Sprintf("jobs=%d,hog", c.jobs))
			var survived, first float64
			for n := range *guardRounds {
				before := g.Group.OOMKills()
				if g.round(n) {
					survived++
				}
				if g.Group.OOMKills() == before {
					first++
				}
			}
			show(b, map[string]float64{"rounds": float64(*guardRounds), "survived": survived, "before-the-kernel": first})
		})
	}
}

// BenchmarkGuardBesideHealthyBuilds runs builds that take memory as fast as they can, until they and the agent hold a share of the limit.
func BenchmarkGuardBesideHealthyBuilds(b *testing.B) {
	for _, percent := range []int{85, 92, 96} {
		b.Run(fmt.Sprint(percent, "%"), func(b *testing.B) {
			agent := *guardLimit / 5
			g := newGuarded(b, guardModes()[0], agent, fmt.Sprintf("command=hold=%d,sleep=100,exit=0", *guardLimit*percent/100-agent))
			for n := range *guardRounds {
				g.round(n)
			}
			show(b, map[string]float64{"rounds": float64(*guardRounds), "guard-kills": float64(cgroup.GuardKills(g.StateDir)), "kernel-kills": float64(g.Group.OOMKills())})
		})
	}
}

// BenchmarkGuardCPU measures guests side by side, with steady agents that hold a share of the limit.
func BenchmarkGuardCPU(b *testing.B) {
	const settle, idle = 15 * time.Second, 30 * time.Second
	type setting struct {
		mode           string
		limit, percent int
	}
	// The VM has memory for only one.
	settings := []setting{{"auto", *guardLimit, 95}}
	if !vm.Inside() {
		settings = append(settings, []setting{{"on", *guardLimit, 95}, {"auto", *guardLimit, 25}, {"off", 2048, 25}, {"auto", 2048, 25}, {"on", 2048, 25}}...)
	}
	running, before, figures := map[setting]*sandbox.Process{}, map[setting]time.Duration{}, map[string]float64{}
	for _, c := range settings {
		s := sandbox.New(b)
		s.DropRoot()
		s.Limit(cgroups.Limits{Memory: int64(c.limit) << 20, GroupKill: vm.Inside()})
		running[c] = s.Start("run", "--memory-guard", c.mode, "--", sandbox.Victim(b), fmt.Sprint("grow=50:", c.limit*c.percent/100-10))
	}
	time.Sleep(settle)
	for c, guest := range running {
		before[c] = guest.CPU()
	}
	time.Sleep(idle)
	for c, guest := range running {
		figures[fmt.Sprintf("%s-at-%d%%-of-%dMiB-cpu-%%", c.mode, c.percent, c.limit)] = 100 * float64(guest.CPU()-before[c]) / float64(idle)
		guest.Signal(syscall.SIGTERM).Wait()
	}
	show(b, figures)
}

// BenchmarkVMWithGroupKill repeats the memory guard's benchmarks on cgroup v2, with memory.oom.group set.
func BenchmarkVMWithGroupKill(b *testing.B) {
	vm.Benchmark(b, "test/bench", *vmBench, vm.Binary(b, "cmd/clawguest"), sandbox.Victim(b))
	show(b, nil)
}
