//go:build real

package bench_test

import (
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// BenchmarkShortRuns times `run -- true` a thousand times over on one state folder. The
// journal fills and is compacted meanwhile, so it shows the first hundred runs and the slowest.
func BenchmarkShortRuns(b *testing.B) {
	s := sandbox.New(b)
	figures := map[string]float64{}
	for hundred := range 11 {
		var cpu, wall []time.Duration
		for range 100 {
			run, began := s.Exec(s.Program, "run", "--", "true"), time.Now()
			testenv.Must(b, run.Run())
			wall, cpu = append(wall, time.Since(began)), append(cpu, run.ProcessState.UserTime()+run.ProcessState.SystemTime())
		}
		for name, times := range map[string][]time.Duration{"cpu-ms": cpu, "ms": wall} {
			median := quantile(times, 0.5)
			if hundred == 0 {
				figures["first-"+name] = median
			}
			figures["slowest-"+name] = max(figures["slowest-"+name], median)
		}
	}
	show(b, figures)
}
