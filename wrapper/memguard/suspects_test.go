package memguard

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
)

// rootOnly is a run that knows nothing but the agent's process.
type rootOnly struct{ root proc.ID }

func (r rootOnly) Root() proc.ID           { return r.root }
func (rootOnly) Sort(proc.Table) Processes { return Processes{} }
func (rootOnly) RestartWouldFollow() bool  { return false }

// agentWithJobs starts a real agent with three jobs, and an outsider. It returns a guard whose last snapshot has none of them.
func agentWithJobs(t *testing.T) (g *guard, jobs proc.Table, others []process) {
	cmd := exec.Command("sh", "-c", "sleep 1000 & sleep 1000 & sleep 1000 & wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testenv.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	agent, err := proc.Look(cmd.Process.Pid)
	testenv.Must(t, err)
	testenv.Eventually(t, func() error {
		jobs = proc.Scan().Children(agent).Filter(func(p proc.Stat) bool { return !p.Forked && !p.Runnable })
		if len(jobs) < 3 {
			return fmt.Errorf("the jobs are %v", jobs)
		}
		return nil
	})
	_, others = commands(t, 1)
	others = append(others, process{Stat: agent})
	root := t.TempDir()
	testenv.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/self/cgroup":    {Data: []byte("0::/\n")},
		"proc/self/mountinfo": {Data: []byte("1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n")},
		"cgroup/cgroup.procs": {Data: fmt.Appendf(nil, "%d\n%d\n%d\n%d\n%d\n%d\n", os.Getpid(), agent.PID, jobs[0].PID, jobs[1].PID, jobs[2].PID, others[0].PID)},
	}))
	g = newGuard(Options{Cgroup: cgroup.Under(root), StateDir: t.TempDir(), Supervised: rootOnly{agent.ID}})
	g.history.latest = &snapshot{processes: map[int]process{}}
	return g, jobs, others
}

func TestNewAndGrownCommandsArePausedTogether(t *testing.T) {
	g, jobs, others := agentWithJobs(t)
	steady, grown := process{Stat: jobs[1], role: roleCommand}, process{Stat: jobs[2], role: roleCommand}
	steady.ResidentBytes, grown.ResidentBytes = 1<<30, -mebibyte
	g.history.latest.processes = map[int]process{steady.PID: steady, grown.PID: grown}

	g.pauseSuspects(t.Context())
	if want := []proc.ID{jobs[0].ID, grown.ID}; !slices.Equal(g.pauser.paused, want) {
		t.Errorf("the guard pauses %v, want %v", g.pauser.paused, want)
	}
	awaitStopped(t, process{Stat: jobs[0]}, true)
	awaitStopped(t, grown, true)
	for _, p := range append(others, steady) {
		awaitStopped(t, p, false)
	}
	g.pauser.resumeAll()
	awaitStopped(t, process{Stat: jobs[0]}, false)
	awaitStopped(t, grown, false)
}

func TestASuspectIsSteeredOnlyIfItIsBusyAndHasGrownMuch(t *testing.T) {
	_, all := commands(t, 3)
	st := steering{original: map[proc.ID]int{}}
	for i, c := range []struct {
		runnable bool
		gained   int64
	}{{true, 50}, {true, 5}, {false, 50}} {
		testenv.Must(t, all[i].SetOOMScore(600))
		all[i].Runnable, all[i].ResidentBytes = c.runnable, 100
		st.raiseSuspect(all[i], c.gained)
	}
	if got := fmt.Sprint(all[0].OOMScore(), all[1].OOMScore(), all[2].OOMScore()); got != "1000 600 600" {
		t.Errorf("a job, a server and a sleeper have the scores %s", got)
	}
}
