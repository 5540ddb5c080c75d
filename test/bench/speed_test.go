//go:build real

package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// parent is an agent with a descendant that keeps its stdout open.
const parent = "sleep 1000 & echo $$ >pid; exec sleep 1000\n"

// settle is how long a parent runs before it is killed. runit holds back the restart of a service that lasted less than a second.
const settle = 1100 * time.Millisecond

// awaitParent returns the parent's pid, and removes its file, so that the next one shows a restart.
func awaitParent(s *sandbox.Sandbox) int {
	pid, err := strconv.Atoi(strings.TrimSpace(s.AwaitFile("pid", "\n")))
	testenv.Must(s.T, err)
	testenv.Must(s.T, os.Remove(s.Path("pid")))
	return pid
}

// timeKill kills a process, and returns how long it is until noticed says so.
func timeKill(s *sandbox.Sandbox, pid int, noticed func() bool) time.Duration {
	began := time.Now()
	s.Kill(pid, syscall.SIGKILL)
	for !noticed() && time.Since(began) < testenv.Patience {
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 100_000}, nil) // time.Sleep would round up to a millisecond.
	}
	return time.Since(began)
}

func BenchmarkKillNoticed(b *testing.B) {
	const kills = 21
	times := map[string][]time.Duration{}
	for range kills {
		s := sandbox.New(b)
		s.Start("run", "--", "sh", "-c", parent)
		pid := awaitParent(s)
		trials := map[string]func() time.Duration{"journal": func() time.Duration {
			return timeKill(s, pid, func() bool { return strings.Contains(s.Read(".clawguest/journal.jsonl"), `"killed"`) })
		}}
		for name, start := range peers {
			s := sandbox.New(b)
			peer := start(s, parent)
			pid := awaitParent(s)
			trials[name] = func() time.Duration {
				took := timeKill(s, pid, func() bool { return s.Read("pid") != "" || !peer.Alive() })
				if peer.Alive() {
					peer.Signal(syscall.SIGKILL)
				}
				return took
			}
		}
		time.Sleep(settle)
		for name, trial := range trials {
			times[name] = append(times[name], trial())
			time.Sleep(200 * time.Millisecond) // for the last trial's processes to end
		}
	}
	figures := map[string]float64{}
	for name := range times {
		figures[name+"-ms"] = quantile(times[name], 0.5)
	}
	show(b, figures)
}

func BenchmarkDeathToReceiver(b *testing.B) {
	hub, replicas, figures := sandbox.StartHub(b), twoReplicas(b).hubs, map[string]float64{}
	for name, path := range map[string]struct {
		scheme     string
		told, read *sandbox.Hub
	}{"grpc": {"grpc", hub, hub}, "http": {"http", hub, hub}, "other-replica": {"grpc", replicas[0], replicas[1]}} {
		var times []time.Duration
		for i := range 21 {
			s, id := sandbox.New(b), fmt.Sprint(name, i)
			path.told.Enrol(s, path.scheme, id)
			s.Start("run", "--", "sh", "-c", parent)
			pid := awaitParent(s)
			time.Sleep(settle)
			times = append(times, timeKill(s, pid, func() bool {
				// Reading without a pause would take the processor from the delivery.
				time.Sleep(time.Millisecond)
				return sandbox.Has(report.Killed)(path.read.Guest(b, id))
			}))
		}
		figures[name+"-ms"], figures[name+"-worst-ms"] = quantile(times, 0.5), quantile(times, 1)
	}
	show(b, figures)
}

func BenchmarkGate(b *testing.B) {
	s := sandbox.New(b)
	build := func(name string, files int) []string {
		checkouts.Large(b, filepath.Join(s.Workspace, name), "acme/"+name, files)
		return []string{"--repo", "acme/" + name}
	}
	large := build("large", 50_000)
	var ten []string
	for i := range 10 {
		ten = append(ten, build(fmt.Sprint("small", i), 5_000)...)
	}
	gate := func(repos []string) func() {
		return func() { s.Do(append([]string{"gate"}, repos...)...).Want(0) }
	}
	// Git reads again every file that is as new as the index.
	time.Sleep(2 * time.Second)
	race(b, 21, map[string]func(){
		"50k": gate(large), "5k": gate(ten[:2]), "10x5k": gate(ten), "none": gate(nil),
		"git-status-50k": func() { s.Launch(s.Exec("git", "-C", filepath.Join(s.Workspace, "large"), "status")).Wait().Want(0) },
	})
}

func BenchmarkLog(b *testing.B) {
	s := sandbox.New(b)
	const burst = "seq 40000000" // 333 MiB
	run := func(script string) func() {
		return func() { s.Shell(script + " && rm log").Wait().Want(0) }
	}
	race(b, 7, map[string]func(){
		"plain-file": run(burst + " >log"),
		"log":        run(`"$CLAWGUEST" run --log log -- ` + burst),
		"pipe":       run(`"$CLAWGUEST" run -- ` + burst + " >log"),
	})
}

// BenchmarkStream passes recorded turns to a reader: from an agent that writes a line at a time,
// as the real ones do, and from cat, which is as fast as a pipe can be.
func BenchmarkStream(b *testing.B) {
	for _, release := range cli.Newest() {
		s := sandbox.New(b)
		lines := slices.Collect(strings.Lines(cli.LoadRecordings(b, release, release.Forms()[1])["healthy"].Stdout))
		var turn strings.Builder
		for _, line := range lines {
			// The scripted model sends a reply in one piece, and a real one in hundreds.
			turn.WriteString(strings.Repeat(line, map[bool]int{false: 1, true: 100}[strings.Contains(line, `elta"`)]))
		}
		s.Write("stream", strings.Repeat(turn.String(), 100<<20/turn.Len()))
		for agent, command := range map[string]string{"lines": "grep --line-buffered ^ stream", "cat": "cat stream"} {
			b.Run(release.Program+"-"+agent, func(b *testing.B) {
				run := func(script string) func() {
					return func() { s.Shell(script + " | cat >/dev/null").Wait().Want(0) }
				}
				race(b, 7, map[string]func(){
					"plain-pipe": run(command),
					"relayed":    run(`"$CLAWGUEST" run --kind command -- ` + command),
					"judged":     run(`"$CLAWGUEST" run -- ` + command),
				})
			})
		}
	}
}
