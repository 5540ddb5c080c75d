package gauges

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// recorder is an agent that keeps its reports.
type recorder struct {
	tree  proc.Table
	ended atomic.Bool
	mu    sync.Mutex
	kinds []report.Kind
}

func (*recorder) Processes() []proc.ID { return []proc.ID{{PID: 1 << 30}} }
func (a *recorder) Tree() proc.Table   { return a.tree }
func (*recorder) Ready() bool          { return true }

func (a *recorder) Report(r report.Report) bool {
	if a.ended.Load() {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kinds = append(a.kinds, r.Kind)
	return true
}

func TestMemoryPressureIsReportedAtOnceAndClearedLater(t *testing.T) {
	root := t.TempDir()
	testenv.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/self/cgroup":    {Data: []byte("0::/\n")},
		"proc/self/mountinfo": {Data: []byte("1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n")},
		"cgroup/memory.max":   {Data: []byte("100\n")},
	}))
	synctest.Test(t, func(t *testing.T) {
		agent := &recorder{}
		g := New(Options{
			Cgroup: cgroup.Under(root), Agent: func() Agent { return agent }, Outsiders: func(proc.Table) proc.Table { return nil },
			MeasureDisk: func() []Disk { return nil }, OnMemory: func(cgroup.Memory) {}, Sleep: sleep.For,
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go g.Watch(ctx)
		use := func(used int64) {
			testenv.Must(t, os.WriteFile(filepath.Join(root, "cgroup/memory.current"), fmt.Appendln(nil, used), 0o600))
			g.Observe(cgroup.Memory{Limit: 100, Used: used})
		}
		want := func(when string, kinds ...report.Kind) {
			synctest.Wait()
			agent.mu.Lock()
			defer agent.mu.Unlock()
			if fmt.Sprint(agent.kinds) != fmt.Sprint(kinds) {
				t.Errorf("%s the reports are %v, want %v", when, agent.kinds, kinds)
			}
		}
		use(90)
		want("with no time gone by", report.KindFailure)
		use(80)
		sleep.For(ctx, 2*interval)
		want("just below the threshold", report.KindFailure)
		agent.ended.Store(true)
		use(10)
		sleep.For(ctx, 2*interval)
		want("while the agent is dead", report.KindFailure)
		agent.ended.Store(false)
		sleep.For(ctx, 2*interval)
		want("with the next agent", report.KindFailure, report.KindRecovered)
	})
}

func TestTheAgentHoldsNoMoreThanIsInUse(t *testing.T) {
	gauge := newMemoryGauge(Options{Cgroup: cgroup.Under(t.TempDir()), Outsiders: func(proc.Table) proc.Table { return nil }})
	gauge.memory = cgroup.Memory{Limit: 100, Used: 90}
	for each, want := range map[int64]int64{30: 60, 80: 90} {
		agent := &recorder{tree: proc.Table{{ResidentBytes: each}, {ResidentBytes: each}}}
		if got := gauge.check(agent, false).Evidence.TreeBytes; got != want {
			t.Errorf("two processes of %d bytes hold %d, want %d", each, got, want)
		}
	}
}

func TestWhatTheMemoryWentTo(t *testing.T) {
	for name, c := range map[string]struct {
		before, now breakdown
		want        string
	}{
		"files beside a larger agent":       {breakdown{used: 60}, breakdown{used: 90, shared: 30}, "files"},
		"an outsider beside a larger agent": {breakdown{used: 60}, breakdown{used: 90, outsiders: 30}, "other_process"},
		"a build beside old files":          {breakdown{used: 60, shared: 50}, breakdown{used: 90, shared: 51}, ""},
		"a build beside an idle outsider":   {breakdown{used: 60, outsiders: 50}, breakdown{used: 90, outsiders: 50}, ""},
		"a database's shared buffers":       {breakdown{used: 60}, breakdown{used: 90, shared: 30, mapped: 30}, ""},
		"a database whose workers end":      {breakdown{used: 60, shared: 30, mapped: 90}, breakdown{used: 90, shared: 30, mapped: 10}, ""},
		"a probe in a full sandbox":         {breakdown{used: 83}, breakdown{used: 87, outsiders: 4}, ""},
	} {
		if got := c.now.blame(c.before, 100).Reason; got != c.want {
			t.Errorf("%s has the reason %q, want %q", name, got, c.want)
		}
	}
}

func TestGrowthWhileTheProcessesAreReadIsCountedOnce(t *testing.T) {
	gauge := &memoryGauge{memory: cgroup.Memory{Limit: 100}}
	for _, step := range []struct {
		now  breakdown
		want string
	}{
		{breakdown{used: 45, private: 50, outsiders: 45}, "other_process"},
		// The outsider has nearly finished growing by the time that it is read.
		{breakdown{used: 70, private: 84, outsiders: 79}, "other_process"},
		{breakdown{used: 86, private: 85, outsiders: 80}, "other_process"},
		// The kernel's own memory is in no process.
		{breakdown{used: 95, private: 85, outsiders: 80}, ""},
	} {
		gauge.compare(step.now, false)
		if gauge.cause.Reason != step.want {
			t.Errorf("the reason is %q after %+v, want %q", gauge.cause.Reason, step.now, step.want)
		}
	}
}

func TestOnlyLastingCPUThrottlingIsWarnedOf(t *testing.T) {
	root := t.TempDir()
	testenv.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/self/cgroup":    {Data: []byte("0::/\n")},
		"proc/self/mountinfo": {Data: []byte("1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n")},
		"cgroup/cpu.max":      {Data: []byte("50000 100000\n")},
	}))
	synctest.Test(t, func(t *testing.T) {
		agent, cpu, periods := &recorder{}, &cpuGauge{group: cgroup.Under(root)}, 0
		cpu.poll(agent)
		// run lets that time pass, with the quota used up in that many of each 100 periods.
		run := func(what string, d time.Duration, percent int, want ...report.Kind) {
			for range d / slowInterval {
				time.Sleep(slowInterval)
				periods += percent
				testenv.Must(t, os.WriteFile(filepath.Join(root, "cgroup/cpu.stat"), fmt.Appendln(nil, "nr_throttled", periods), 0o600))
				cpu.poll(agent)
			}
			if fmt.Sprint(agent.kinds) != fmt.Sprint(want) {
				t.Errorf("after %s the reports are %v, want %v", what, agent.kinds, want)
			}
		}
		run("a build", 90*time.Second, 100)
		run("bursts", 10*time.Minute, 20)
		run("another build", 90*time.Second, 100)
		run("a long build", 10*time.Minute, 100, report.KindWarning)
		run("a short rest", 20*time.Second, 0, report.KindWarning)
		run("more of the build", time.Minute, 100, report.KindWarning)
		run("its end", 30*time.Second, 0, report.KindWarning, report.KindWarningCleared)
	})
}
