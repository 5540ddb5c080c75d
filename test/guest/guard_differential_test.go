//go:build real

package guest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// workload is a script in testdata/workloads, which prints a line that begins with "ok:" for each part that succeeds.
type workload struct {
	name string
	// parts is the number of those lines, and bystanders the number that need little memory.
	parts, bystanders int
	env               []string
}

// outcome is what a workload achieved in one sandbox.
type outcome struct {
	// succeeded holds the "ok:" lines, and one more if the agent lived to its end.
	succeeded               []string
	peak                    int64
	guardKills, kernelKills int64
	output                  string
}

const agentSurvived = "ok: the agent"

// run runs the workload as the command of an agent that holds ballast bytes.
func (w workload) run(t *testing.T, mode string, limit, ballast int64) (o outcome) {
	s := limited(t, cgroups.Limits{Memory: limit})
	script, err := os.ReadFile(filepath.Join("testdata", "workloads", w.name+".sh"))
	testenv.Must(t, err)
	s.Setenv(w.env...)
	cmd := s.Exec(s.Program, "run", "--memory-guard", mode, "--", sandbox.Victim(t),
		fmt.Sprint("hold=", max(ballast>>20, 1)), "script="+s.Write("workload", string(script)), "exit=0")
	// A PostgreSQL that is killed would otherwise leave its shared memory behind.
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWIPC
	run := s.Launch(s.Group.Enter(cmd))
	for began := time.Now(); run.Alive() && time.Since(began) < testenv.Patience; time.Sleep(5 * time.Millisecond) {
		o.peak = max(o.peak, s.Group.Held())
	}
	result := run.Wait()
	o.guardKills, o.kernelKills, o.output = cgroup.GuardKills(s.StateDir), s.Group.OOMKills(), result.Stdout+result.Stderr
	s.Group.KillAll()
	if result.Code != 0 {
		return o // Whatever its commands went on to do, nobody is left to use it.
	}
	for line := range strings.Lines(result.Stdout + agentSurvived) {
		if strings.HasPrefix(line, "ok:") {
			o.succeeded = append(o.succeeded, strings.TrimSpace(line))
		}
	}
	return o
}

// Whatever succeeds with no guard succeeds with one, and where the command cannot fit, the agent and the bystanders live.
func TestGuardIsNeverWorseThanNoGuard(t *testing.T) {
	for _, program := range []string{"make", "gcc", "java", "node"} {
		testenv.Program(t, program)
	}
	template := pgserver.Start(t)
	template.Run("pg_ctl", "stop")
	for _, w := range []workload{
		{name: "compile", parts: 1}, {name: "jvm", parts: 1}, {name: "node", parts: 1},
		{name: "postgres", parts: 3, bystanders: 2, env: []string{
			"PATH=" + template.Programs + ":" + os.Getenv("PATH"), "TEMPLATE=" + filepath.Join(template.Dir, "data"),
			"PGUSER=clawguest", "VICTIM=" + sandbox.Victim(t),
		}},
	} {
		t.Run(w.name, func(t *testing.T) {
			const limit = 768 << 20
			free := w.run(t, "off", limit, 0)
			if len(free.succeeded) != w.parts+1 {
				t.Fatalf("with memory to spare, only %q succeed:\n%s", free.succeeded, free.output)
			}
			t.Logf("it needs %d MiB", free.peak>>20)
			t.Run("it only just fits", func(t *testing.T) { w.compare(t, limit, limit*96/100-free.peak) })
			t.Run("it is too large", func(t *testing.T) { w.compare(t, free.peak*3/4, 0) })
			t.Run("it is too large beside a larger agent", func(t *testing.T) { w.compare(t, limit, limit-free.peak*3/4) })
		})
	}
}

// compare runs the workload with no guard and with each mode. A real workload's peak varies, and
// the guard races the kernel on a busy machine, so only a difference that comes three times running is a fault.
func (w workload) compare(t *testing.T, limit, ballast int64) {
	modes := []string{"auto", "on"}
	for try := 1; len(modes) > 0; try++ {
		alone := w.run(t, "off", limit, ballast)
		t.Logf("off: %q, after %d kills", alone.succeeded, alone.kernelKills)
		modes = slices.DeleteFunc(modes, func(mode string) bool {
			got := w.run(t, mode, limit, ballast)
			t.Logf("%s: %q, after %d kills by the kernel and %d by the guard", mode, got.succeeded, got.kernelKills, got.guardKills)
			lost := slices.ContainsFunc(alone.succeeded, func(part string) bool { return !slices.Contains(got.succeeded, part) })
			good := !lost && len(got.succeeded) >= w.bystanders+1
			if !good && try == 3 {
				t.Fatalf("with the guard %s only %q succeed, and with none %q:\n%s", mode, got.succeeded, alone.succeeded, got.output)
			}
			return good
		})
	}
}
