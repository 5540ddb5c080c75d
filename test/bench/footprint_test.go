//go:build real

// Package bench_test measures each budget beside its peer. docs/reference/benchmarks.md has the method.
package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// show reports figures, by unit, in place of the time per run.
func show(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func quantile(times []time.Duration, q float64) float64 {
	return milliseconds(slices.Sorted(slices.Values(times))[int(q*float64(len(times)-1))])
}

// peers each start a supervisor on a script, and restart it if they can.
var peers = map[string]func(s *sandbox.Sandbox, script string) *sandbox.Process{
	"runit": func(s *sandbox.Sandbox, script string) *sandbox.Process {
		s.Write("service/run", "#!/bin/sh\ncd ..\n"+script)
		return s.Launch(s.Exec(testenv.Program(s.T, "runsv"), "service"))
	},
	"supervisord": func(s *sandbox.Sandbox, script string) *sandbox.Process {
		config := s.Write("supervisord.conf", "[supervisord]\nnodaemon=true\nchildlogdir="+s.Dir+"\n[program:agent]\nautorestart=true\nstartsecs=0\ncommand="+s.Write("agent", "#!/bin/sh\n"+script))
		return s.Launch(s.Exec(testenv.Program(s.T, "supervisord"), "-c", config))
	},
	"tini": func(s *sandbox.Sandbox, script string) *sandbox.Process {
		return s.Launch(s.Exec(testenv.Program(s.T, "tini"), "-s", "--", "sh", "-c", script))
	},
}

func BenchmarkSize(b *testing.B) {
	figures := map[string]float64{}
	for name, path := range map[string]string{"guest": testenv.Binary(b, "cmd/clawguest"), "hub": testenv.Binary(b, "cmd/clawguest-hub")} {
		info, err := os.Stat(path)
		testenv.Must(b, err)
		figures[name+"-MiB"] = float64(info.Size()) / (1 << 20)
	}
	show(b, figures)
}

func BenchmarkMemoryAndIdleCPU(b *testing.B) {
	b.Run("plain", func(b *testing.B) { memoryAndIdleCPU(b) })
	b.Run("sealing", func(b *testing.B) {
		identity, err := age.GenerateX25519Identity()
		testenv.Must(b, err)
		// This sidecar's death has a post-mortem masked, sealed and sent before the measurement.
		memoryAndIdleCPU(b, "--seal-to", identity.Recipient().String(), "--sidecar", "once=sh -c 'test -e died || { touch died; seq 9999; exit 1; }; exec sleep 1000'")
	})
}

func memoryAndIdleCPU(b *testing.B, flags ...string) {
	// Go collects garbage every two minutes, even when idle.
	const turns, idle = 20, 2 * time.Minute
	hub, s := sandbox.StartHub(b), sandbox.WithOpenClaw(b, gateway.Find(b, gateway.Versions()[0]).Lean())
	hub.Enrol(s.Sandbox, "grpc", "c1")
	s.Checkout("acme/api")
	s.Limit(cgroups.Limits{Memory: 4 << 30, Pids: 1000})
	running := map[string]*sandbox.Process{"guest": s.RunGateway(append(flags, "--repo", "acme/api", "--log", "log", "--sidecar", "bridge=sleep 1000")...)}
	for name, start := range peers {
		running[name] = start(sandbox.New(b), "exec sleep 1000")
	}
	hub.Await(b, "c1", sandbox.Running)
	s.Model.On("[work]", model.Exec("seq 20000"), model.Text(strings.Repeat("word ", 2000)))
	client := s.Home.Connect(b)
	for range turns {
		client.Turn(b, client.NewSession(b), "[work]")
	}

	if len(flags) > 0 {
		s.AwaitFile(".clawguest/sealed.json", "acked_by")
	}

	figures, before := map[string]float64{}, map[string]time.Duration{}
	time.Sleep(15 * time.Second)
	for name, process := range running {
		before[name] = process.CPU()
	}
	time.Sleep(idle)
	for name, process := range running {
		figures[name+"-MiB"] = process.MiB("VmRSS")
		figures[name+"-idle-%"] = 100 * float64(process.CPU()-before[name]) / float64(idle)
	}
	figures["guest-private-MiB"], figures["guest-peak-MiB"] = running["guest"].MiB("RssAnon"), running["guest"].MiB("VmHWM")
	show(b, figures)
}

// race times each way of doing a job in turn, several times over, and shows the medians.
func race(b *testing.B, rounds int, ways map[string]func()) {
	times := map[string][]time.Duration{}
	for range rounds {
		for name, way := range ways {
			began := time.Now()
			way()
			times[name] = append(times[name], time.Since(began))
		}
	}
	figures := map[string]float64{}
	for name := range ways {
		figures[fmt.Sprint(name, "-ms")] = quantile(times[name], 0.5)
	}
	show(b, figures)
}
