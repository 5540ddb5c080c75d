//go:build real

package bench_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
	"github.com/clawguest/clawguest/testenv/vm"
)

var (
	guardRounds = flag.Int("guard-rounds", 50, "how often the memory guard's benchmarks try each case")
	vmBench     = flag.String("vm-bench", "^BenchmarkGuard", "which of them to run in the VM")
)

// size is a sandbox's limits, and the memory that its agent holds. That is so much that the kernel, left alone, picks the agent.
type size struct {
	name               string
	limitMiB, agentMiB int
	cpus               float64
}

var small = size{name: "512MiB", limitMiB: 512, agentMiB: 307}

func sizes() []size {
	all := []size{small, {name: "512MiB,1CPU", limitMiB: 512, agentMiB: 307, cpus: 1}}
	if !vm.Inside() {
		all = append(all, size{name: "4GiB", limitMiB: 4096, agentMiB: 3277})
	}
	return all
}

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
	// idleAt is when the agent last came to wait.
	idleAt time.Time
	// took holds the time of each round that the agent survived.
	took []time.Duration
}

func newGuarded(b *testing.B, mode string, size size, step string) *guarded {
	s := sandbox.New(b)
	s.DropRoot()
	s.Limit(cgroups.Limits{Memory: int64(size.limitMiB) << 20, CPUs: size.cpus, GroupKill: vm.Inside()})
	args := []string{"run", "--memory-guard", mode, "--", sandbox.Victim(b), fmt.Sprint("hold=", size.agentMiB), "touch=idle"}
	for range *guardRounds {
		args = append(args, "await=go", step, "touch=idle")
	}
	return &guarded{Sandbox: s, args: args}
}

// buildStep runs the script that writeBuild writes.
const buildStep = "script=build"

// writeBuild sets up a real `make -j16`, whose compilers need about that much memory together.
func (g *guarded) writeBuild(mebibytes int) {
	testenv.Program(g.T, "make")
	testenv.Program(g.T, "gcc")
	// A compiler takes about 6 MiB, and 1.3 MiB for each row.
	rows := max(1, (mebibytes/16-6)*10/13)
	g.Write("unit.c", "#define TEN(x) x, x, x, x, x, x, x, x, x, x\nint table[] = {\n"+strings.Repeat("TEN(TEN(TEN(TEN(1)))),\n", rows)+"};\n")
	g.Write("Makefile", "UNITS := $(shell seq 16)\nall: $(UNITS)\n$(UNITS):\n\tgcc -S -o /dev/null unit.c\n")
	g.Write("build", "make -s -j16 2>/dev/null\n")
}

func (g *guarded) kills() int64 { return g.Group.OOMKills() + cgroup.GuardKills(g.StateDir) }

// awaitIdle reports whether the agent came to wait for its next round, and false if the run ended first.
func (g *guarded) awaitIdle() (idle bool) {
	testenv.Eventually(g.T, func() error {
		info, err := os.Stat(g.Path("idle"))
		if err == nil {
			g.idleAt, err = info.ModTime(), os.Remove(g.Path("idle"))
		}
		idle = err == nil
		if !g.run.Alive() {
			return nil
		}
		return err
	})
	return idle
}

func (g *guarded) start() {
	g.Group.KillAll()
	g.run = g.Start(g.args...)
	if !g.awaitIdle() {
		g.T.Fatalf("the agent did not start: %s", g.run.Output())
	}
}

// round runs the command, and reports whether the agent survived it.
func (g *guarded) round(n int) bool {
	if g.run == nil || !g.run.Alive() {
		g.start()
	}
	// The pause lets the guard slow down to its idle pace, and varies where in that the command begins.
	time.Sleep(time.Duration(400+n*37%200) * time.Millisecond)
	began := time.Now()
	g.Write("go", "")
	if !g.awaitIdle() {
		return false
	}
	g.took = append(g.took, g.idleAt.Sub(began))
	testenv.Eventually(g.T, func() error {
		if stopped := proc.LookAll(g.Group.PIDs()).Filter(func(p proc.Stat) bool { return p.Stopped }); len(stopped) > 0 {
			return fmt.Errorf("%+v are left stopped", stopped)
		}
		return nil
	})
	return true
}

// BenchmarkGuardAgainstAGreedyTool runs one command that grows at a steady rate until it is killed.
func BenchmarkGuardAgainstAGreedyTool(b *testing.B) {
	for _, mode := range guardModes() {
		for _, rate := range []int{102, 512, 2048} {
			b.Run(fmt.Sprintf("%s/%dMiBps", mode, rate), func(b *testing.B) {
				g := newGuarded(b, mode, small, fmt.Sprintf("command=grow=%d:%d", rate, small.limitMiB))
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

// BenchmarkGuardAgainstParallelJobs runs jobs that each take memory as fast as they can until they are killed, and a
// real build that is too large. Where the guard is to act first, any kill by the kernel is a loss, as under the group kill.
func BenchmarkGuardAgainstParallelJobs(b *testing.B) {
	modes, loads := []string{"on", "auto"}, []string{"1", "8", "16", "make"}
	if vm.Inside() {
		modes, loads = modes[1:], loads[:3]
	}
	for _, mode := range modes {
		for _, size := range sizes() {
			for _, load := range loads {
				b.Run(mode+"/"+size.name+"/"+load, func(b *testing.B) { raceJobs(b, mode, size, load) })
			}
		}
	}
}

func raceJobs(b *testing.B, mode string, size size, load string) {
	step := "jobs=" + load + ",hog"
	if load == "make" {
		step = buildStep
	}
	g := newGuarded(b, mode, size, step)
	if load == "make" {
		g.writeBuild((size.limitMiB - size.agentMiB) * 2)
	}
	var won, tooLarge float64
	for n := range *guardRounds {
		kills, kernelKills := g.kills(), g.Group.OOMKills()
		if g.round(n) && (mode == "auto" && !vm.Inside() || g.Group.OOMKills() == kernelKills) {
			won++
		}
		if g.kills() > kills {
			tooLarge++
		}
	}
	show(b, map[string]float64{"rounds": float64(*guardRounds), "won": won, "with-a-kill": tooLarge})
}

// BenchmarkGuardBesideHealthyBuilds runs builds that fit, and times them with and without the guard. The made-up
// ones take memory as fast as they can, in small blocks, until they and the agent hold a share of the limit.
func BenchmarkGuardBesideHealthyBuilds(b *testing.B) {
	roomy := size{limitMiB: small.limitMiB, agentMiB: 100}
	jobs := func(count, percent int) string {
		each := (roomy.limitMiB*percent/100 - roomy.agentMiB) / count
		return fmt.Sprintf("jobs=%d,%shold=%d,sleep=300,exit=0", count, strings.Repeat("hold=4,", (each-1)/4), (each-1)%4+1)
	}
	builds := map[string]string{
		"1-to-85%": jobs(1, 85), "1-to-92%": jobs(1, 92), "8-to-85%": jobs(8, 85), "8-to-90%": jobs(8, 90),
		"heap-to-96%": fmt.Sprintf("command=hold=%d,sleep=300,exit=0", roomy.limitMiB*96/100-roomy.agentMiB),
	}
	if !vm.Inside() {
		builds["make"] = buildStep
	}
	for _, name := range slices.Sorted(maps.Keys(builds)) {
		for _, mode := range guardModes() {
			b.Run(name+"/"+mode, func(b *testing.B) {
				g := newGuarded(b, mode, roomy, builds[name])
				if name == "make" {
					g.writeBuild(roomy.limitMiB*85/100 - roomy.agentMiB)
				}
				for n := range *guardRounds {
					g.round(n)
				}
				show(b, map[string]float64{"rounds": float64(*guardRounds), "kills": float64(g.kills()), "median-ms": quantile(g.took, 0.5)})
			})
		}
	}
}

// BenchmarkMemoryCauseReachesTheHub fills the sandbox as fast as one process can, in ways that the guard may not stop. At the
// kernel's first kill it ends every process, as the group kill does, and counts the rounds in which the hub has the reason by then.
func BenchmarkMemoryCauseReachesTheHub(b *testing.B) {
	hub := sandbox.StartHub(b)
	for reason, script := range map[string]string{
		"files":         "exec dd if=/dev/zero of=.openclaw/workspace/big bs=1M",
		"other_process": "exec " + sandbox.Victim(b) + " hog",
	} {
		b.Run(reason, func(b *testing.B) {
			var told float64
			for n := range *guardRounds {
				id := fmt.Sprint(reason, "-", n)
				g := newGuarded(b, "on", small, "script=fill")
				g.MountWorkspace("size=1g,mode=777")
				g.Write("fill", script)
				hub.Enrol(g.Sandbox, "grpc", id)
				g.start()
				hub.Await(b, id, sandbox.Running)
				time.Sleep(time.Duration(1000+n*37%200) * time.Millisecond)
				if reason == "files" {
					g.Write("go", "")
				} else {
					g.Shell(script)
				}
				for began := time.Now(); g.Group.OOMKills() == 0 && time.Since(began) < testenv.Patience; {
					time.Sleep(time.Millisecond)
				}
				g.Group.KillAll()
				testenv.Must(b, os.RemoveAll(g.Workspace+"/big"))
				if slices.ContainsFunc(hub.Reports(b, id), func(r report.Report) bool { return r.Failure != nil && r.Failure.Reason == reason }) {
					told++
				}
			}
			show(b, map[string]float64{"rounds": float64(*guardRounds), "told": told})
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
	settings := []setting{{"auto", small.limitMiB, 95}}
	if !vm.Inside() {
		settings = append(settings, []setting{{"on", small.limitMiB, 95}, {"auto", small.limitMiB, 25}, {"off", 2048, 25}, {"auto", 2048, 25}, {"on", 2048, 25}}...)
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
