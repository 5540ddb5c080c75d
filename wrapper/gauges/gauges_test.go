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

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// recorder is an agent with no processes, which keeps its reports.
type recorder struct {
	ended atomic.Bool
	mu    sync.Mutex
	kinds []report.Kind
}

func (*recorder) Processes() []proc.ID { return []proc.ID{{PID: 1 << 30}} }
func (*recorder) Tree() proc.Table     { return nil }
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
			Cgroup: cgroup.Under(root), Agent: func() Agent { return agent },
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
