//go:build real

package guest_test

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The guard races the kernel, so these tests grow slowly, and the benchmarks measure how fast it can be.
const guardedLimit = 128 << 20

func limited(t *testing.T, limits cgroups.Limits) *sandbox.Sandbox {
	s := sandbox.New(t)
	s.DropRoot()
	s.Limit(limits)
	return s
}

// untilTheGuardWins runs an agent where the guard ends what is greedy.
// A machine too busy to let the guest run for a quarter of a second gets another try.
func untilTheGuardWins(t *testing.T, want sandbox.Condition, args ...string) (*sandbox.Sandbox, report.Document) {
	t.Helper()
	for range 3 {
		s := guarded(t, guardedLimit)
		s.Start(append([]string{"run"}, args...)...)
		doc := awaitJournal(s, func(doc report.Document) bool { return want(doc) || s.Group.OOMKills() > 0 })
		if s.Group.OOMKills() == 0 {
			return s, doc
		}
		t.Logf("the kernel killed first; the guest's log says:\n%s", s.Read(".clawguest/guest.log"))
		s.Group.KillAll()
	}
	t.Fatal("the kernel killed first, each time")
	return nil, report.Document{}
}

// withStep finds the victims whose first step is that one.
func withStep(s *sandbox.Sandbox, step string) proc.Table {
	return proc.LookAll(s.Group.PIDs()).Filter(func(p proc.Stat) bool { return slices.Index(p.Argv(), step) == 1 })
}

func TestOOMGuardEndsTheGreedyCommandAlone(t *testing.T) {
	// The pause lets even a starved guard see that the large job has stopped growing.
	s, doc := untilTheGuardWins(t, sandbox.Has(report.ToolOOMKilled), "--", sandbox.Victim(t),
		"hold=10", "worker=hold=80,touch=steady", "await=steady", "sleep=1500", "command=worker=sleep=1,creep", "touch=survived")
	s.AwaitFile("survived", "")
	i := slices.IndexFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == report.ToolOOMKilled })
	if f := doc.Conditions[i]; f.Reason != "guard" || f.Evidence.UsedBytes < guardedLimit*9/10 || *f.Evidence.OOMKills != 0 {
		t.Errorf("the failure is %+v", f)
	}
	equal(t, "the count for the model", cgroup.GuardKills(s.StateDir), 1)
	equal(t, "the steady jobs", len(withStep(s, "hold=80")), 1)
	equal(t, "the command's steady workers", len(withStep(s, "sleep=1")), 1)
	equal(t, "the gate's warning of a group kill", sandbox.Warns("oom_group_kill")(doc), false)
}

func TestOOMGuardEndsAGreedyAgentAndRestartsIt(t *testing.T) {
	_, doc := untilTheGuardWins(t, sandbox.Runs(report.Agent, 1), "--restart", "on-failure", "--restart-delay", "0s", "--", sandbox.Victim(t),
		"worker=hold=1", "hold=100", "creep")
	equal(t, "the cause", fmt.Sprint(doc.LastFailure.Class, "/", doc.LastFailure.Reason), "oom_killed/guard")
}

func TestOOMGuardSteersTheKernelToAGrowingCommand(t *testing.T) {
	s := limited(t, cgroups.Limits{Memory: guardedLimit})
	s.Start("run", "--sidecar", "bridge="+sandbox.Victim(t), "--", sandbox.Victim(t), "hold=70", "worker=await=go,creep")
	doc := awaitJournal(s, sandbox.Runs("bridge", 0))
	s.Write("go", "")
	testenv.Eventually(t, func() error {
		if workers := withStep(s, "await=go"); len(workers) == 0 || workers[0].OOMScore() != 1000 {
			return fmt.Errorf("the worker %v is not the kernel's first choice", workers)
		}
		return nil
	})
	for _, p := range doc.Processes {
		equal(t, p.Name+"'s score", proc.ID{PID: p.PID}.OOMScore(), proc.ID{PID: os.Getpid()}.OOMScore())
	}
	awaitJournal(s, func(doc report.Document) bool {
		return sandbox.Has(report.ToolOOMKilled)(doc) || s.Group.OOMKills() > 1
	})
	equal(t, "the guard's own kills", cgroup.GuardKills(s.StateDir), 0)
}

// The tests called TestInVM need cgroup v2, and TestCgroupV2 runs them.

func onV2(t *testing.T, limits cgroups.Limits) *sandbox.Sandbox {
	testenv.Need(t, cgroups.V2(), "needs cgroup v2; TestCgroupV2 runs it in a VM")
	return limited(t, limits)
}

func TestFrozenAgent(t *testing.T) { wantFreezeToBeSeen(limited(t, cgroups.Limits{})) }

func wantFreezeToBeSeen(s *sandbox.Sandbox) {
	run := s.Start("run", "--", sandbox.Victim(s.T))
	thaw := s.Group.Freeze(sandbox.AgentPID(awaitJournal(s, sandbox.Running)))
	if failure := awaitJournal(s, sandbox.Is(report.StatusDegraded, report.Unresponsive)).Failure; failure.Reason != "frozen" {
		s.T.Errorf("the failure is %+v", failure)
	}
	thaw()
	awaitJournal(s, sandbox.Running)
	run.Signal(syscall.SIGTERM).Wait()
}
