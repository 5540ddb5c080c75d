//go:build real

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// BenchmarkHangToName measures from the start of a hang in Claude Code to the time of the failure that names it.
func BenchmarkHangToName(b *testing.B) {
	const limit = 20 * time.Second
	cases := map[string]struct {
		command string
		flags   []string
	}{
		"input-default-s": {"mkfifo p; cat 0<> p", nil},
		"lock-20s-s":      {"exec 9> f; flock 9; flock f true", []string{"--stall-after", limit.String()}},
		"model-20s-s":     {"", []string{"--stall-after", limit.String()}},
	}
	agents, began := map[string]*cli.Agent{}, map[string]time.Time{}
	for name, c := range cases {
		a := cli.New(sandbox.New(b), cli.Newest()[0], cli.ClaudeOneShot)
		a.Model.On("", model.Exec(c.command))
		if c.command == "" {
			a.Model.On("", model.Silence())
		}
		a.Start("Go.", c.flags...).AwaitRequests(1)
		agents[name], began[name] = a, time.Now()
	}
	figures := map[string]float64{}
	for name, a := range agents {
		figures[name] = a.Await(sandbox.Has(report.TurnStalled)).Failure.At.Sub(began[name]).Seconds()
	}
	show(b, figures)
}

// BenchmarkSampler measures the guest's share of a core while it samples a tree that stands still, which
// costs the most, beside the same guest with the same tree and nothing to judge.
func BenchmarkSampler(b *testing.B) {
	const period = 40 * time.Second
	for _, processes := range []int{10, 1000} {
		b.Run(fmt.Sprint(processes), func(b *testing.B) {
			figures := map[string]float64{}
			for name, flags := range map[string][]string{"sampling-%": {"--stall-after", "1h"}, "idle-%": nil} {
				s := sandbox.New(b)
				s.Limit(cgroups.Limits{Memory: 4 << 30})
				script := fmt.Sprintf("setsid sh -c 'for i in $(seq %d); do sleep 1000 & done; touch started; wait' & wait", processes-2)
				run := s.Start(append(append([]string{"run"}, flags...), "--", "sh", "-c", script)...)
				s.AwaitFile("started", "")
				time.Sleep(15 * time.Second)
				before := run.CPU()
				time.Sleep(period)
				figures[name] = 100 * float64(run.CPU()-before) / float64(period)
				s.Do("stop").Want(0)
			}
			show(b, figures)
		})
	}
}
