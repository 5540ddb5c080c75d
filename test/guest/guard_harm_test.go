//go:build real

package guest_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
	"github.com/clawguest/clawguest/testenv/vm"
)

// These tests hold the guard to its promise: it is never worse than no guard.

// guarded makes a sandbox in which the guard may end a process: by default under the VM's group kill, and elsewhere because it is asked to.
func guarded(t *testing.T, limit int64) *sandbox.Sandbox {
	s := limited(t, cgroups.Limits{Memory: limit, GroupKill: vm.Inside()})
	if !vm.Inside() {
		s.Setenv("CLAWGUEST_MEMORY_GUARD=on")
	}
	return s
}

// awaitStep waits for the victim whose first step is that one.
func awaitStep(s *sandbox.Sandbox, step string) (found proc.Stat) {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		all := withStep(s, step)
		if len(all) == 0 {
			return fmt.Errorf("no process begins with %s", step)
		}
		found = all[0]
		return nil
	})
	return found
}

func awaitScore(t *testing.T, id proc.ID, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := id.OOMScore(); got != want || !id.Alive() {
			return fmt.Errorf("process %d has the score %d, want %d", id.PID, got, want)
		}
		return nil
	})
}

func ownScore() int { return proc.ID{PID: os.Getpid()}.OOMScore() }

func TestScoresAreInherited(t *testing.T) {
	for _, mode := range []string{"auto", "on", "off"} {
		for _, score := range []int{ownScore(), 993} {
			// Root is the user who may lower the guest's own score.
			s := sandbox.New(t)
			s.Limit(cgroups.Limits{Memory: guardedLimit})
			s.Shell(fmt.Sprintf(`echo %d >/proc/self/oom_score_adj
				exec "$CLAWGUEST" run --memory-guard %s -- sh -c 'cat /proc/$$/oom_score_adj /proc/self/oom_score_adj >scores'`, score, mode)).Wait().Want(0)
			equal(t, "the scores with the guard "+mode, s.Read("scores"), fmt.Sprintf("%d\n%d\n", score, score))
		}
	}
}

func TestGuardActsFirstWhereScoresLeaveNoRoom(t *testing.T) {
	s := limited(t, cgroups.Limits{Memory: guardedLimit})
	s.Shell(`echo 993 >/proc/self/oom_score_adj; exec "$CLAWGUEST" run -- ` + sandbox.Victim(t) + ` hold=80 command=creep touch=survived`)
	doc := awaitJournal(s, sandbox.Has(report.ToolOOMKilled))
	s.AwaitFile("survived", "")
	equal(t, "the warning", sandbox.Warns("oom_steering_limited")(doc), true)
	equal(t, "the agent's score", proc.ID{PID: sandbox.AgentPID(doc)}.OOMScore(), 993)
}

func TestGuardPutsBackTheScoresOfACommandThatHasStoppedGrowing(t *testing.T) {
	s := limited(t, cgroups.Limits{Memory: 2 * guardedLimit})
	s.Start("run", "--", sandbox.Victim(t), "hold=130", "worker=grow=20:40,worker=sleep=1")
	command := awaitStep(s, "grow=20:40")
	awaitScore(t, command.ID, 1000)
	child := awaitStep(s, "sleep=1")
	awaitScore(t, command.ID, ownScore())
	awaitScore(t, child.ID, ownScore())
}

func TestGuardLeavesAnOutsidersLeakToTheKernel(t *testing.T) {
	for _, mode := range []string{"auto", "on"} {
		s := limited(t, cgroups.Limits{Memory: guardedLimit})
		s.Start("run", "--memory-guard", mode, "--", sandbox.Victim(t), "worker=hold=20,touch=steady")
		s.AwaitFile("steady", "")
		s.Shell("exec " + sandbox.Victim(t) + " grow=50:200").Wait().Want(137)
		equal(t, "the steady commands left with the guard "+mode, len(withStep(s, "hold=20")), 1)
		equal(t, "the guard's kills", cgroup.GuardKills(s.StateDir), 0)
	}
}

func TestGuardSparesAServerWhileSharedMemoryFills(t *testing.T) {
	s := guarded(t, guardedLimit)
	s.Start("run", "--", sandbox.Victim(t), "worker=grow=1:60", "command=share=200", "touch=ended")
	s.AwaitFile("ended", "")
	equal(t, "the servers left", len(withStep(s, "grow=1:60")), 1)
	equal(t, "the guard's kills", cgroup.GuardKills(s.StateDir), 0)
}

func TestGuardSparesAFixedHeapThatFits(t *testing.T) {
	// The last maps a little more once its heap is full, as a runtime does for a thread's stack.
	for _, heap := range [][]string{{"hold=472"}, {"hold=490"}, {"hold=486", "map=4"}} {
		steps := slices.Concat(heap, []string{"sleep=100", "exit=0"})
		for name, args := range map[string][]string{
			"the agent":                   slices.Concat([]string{"--", sandbox.Victim(t)}, steps),
			"an agent that would restart": slices.Concat([]string{"--restart", "on-failure", "--", sandbox.Victim(t)}, steps),
			"a command":                   {"--", sandbox.Victim(t), "shell=" + strings.Join(steps, ",")},
		} {
			s := guarded(t, 512<<20)
			result := s.Start(append([]string{"run"}, args...)...).Wait()
			if kills := cgroup.GuardKills(s.StateDir); result.Code != 0 || kills > 0 {
				t.Errorf("%s, with %v, exits %d after %d kills:\n%s", name, heap, result.Code, kills, result.Stderr)
			}
		}
	}
}

// Whether or not the guard is in time to pause them, these jobs fit, so the outcome does not depend on a race.
func TestGuardSparesParallelJobsThatFit(t *testing.T) {
	s := guarded(t, 256<<20)
	job := strings.Repeat("hold=3,", 8) + "sleep=500,touch=done,exit=0"
	s.Start("run", "--", sandbox.Victim(t), "jobs=8,"+job, "exit=0").Wait().Want(0)
	s.AwaitFile("done", "")
	equal(t, "the kills", s.Group.OOMKills()+cgroup.GuardKills(s.StateDir), 0)
}

func TestOOMGuardLeavesTheAgentToTheKernel(t *testing.T) {
	s := guarded(t, guardedLimit)
	s.Start("run", "--", sandbox.Victim(t), "hold=90", "creep").Wait().Want(137)
	if kernel, guard := s.Group.OOMKills(), cgroup.GuardKills(s.StateDir); kernel == 0 || guard > 0 {
		t.Errorf("the kernel made %d kills, and the guard %d", kernel, guard)
	}
	equal(t, "a report before the kill", slices.Contains(s.Raised(), report.MemoryPressure), true)
}

func TestGuardHidesItsPausesFromJobControl(t *testing.T) {
	s := guarded(t, 512<<20)
	// A shell with job control gives 147 for a job that it sees stopped, and goes on to the next line.
	script := s.Write("script", "set -m\n"+sandbox.Victim(t)+" grow=1000:480 exit=0\necho $? >>codes\n"+sandbox.Victim(t)+" hog\necho $? >>codes\n")
	s.Start("run", "--", testenv.Program(t, "bash"), script).Wait().Want(0)
	equal(t, "the exit codes", s.Read("codes"), "0\n137\n")
}

func TestTheNextGuestResumesAPausedCommand(t *testing.T) {
	s := guarded(t, 512<<20)
	// The command comes close enough to the limit to be paused, again and again.
	args := []string{"run", "--", sandbox.Victim(t), "worker=sleep=2" + strings.Repeat(",hold=475,release", 500)}
	run := s.Start(args...)
	command := awaitStep(s, "sleep=2")
	stopped := func(pid int) bool {
		stat, err := proc.Look(pid)
		testenv.Must(t, err)
		return stat.Stopped
	}
	for caught := false; !caught; {
		if !stopped(command.PID) {
			continue
		}
		run.Signal(syscall.SIGSTOP)
		testenv.Eventually(t, func() error {
			if !stopped(run.PID) {
				return errors.New("the guest has not stopped")
			}
			return nil
		})
		// On a slow disk the list of paused processes comes a little after the pause.
		caught = stopped(command.PID) && s.Read(".clawguest/guard-paused.json") != ""
		if !caught {
			run.Signal(syscall.SIGCONT)
		}
	}
	run.Signal(syscall.SIGKILL).Wait()
	equal(t, "the command being left stopped", stopped(command.PID), true)
	s.Setenv("CLAWGUEST_MEMORY_GUARD=off")
	s.Start(args...)
	testenv.Eventually(t, func() error {
		if stopped(command.PID) {
			return fmt.Errorf("process %d is still stopped", command.PID)
		}
		return nil
	})
}

// The command nears the limit slowly, since beside so many processes a busy machine can make the guard late.
func TestGuardCountsTheKernelsMemory(t *testing.T) {
	const children = 1500
	s := guarded(t, 1<<30)
	s.Start("run", "--", "sh", "-c", "for i in $(seq "+strconv.Itoa(children)+"); do sleep 1000 & done; "+sandbox.Victim(t)+" hold=512 creep; touch ended; wait")
	s.AwaitFile("ended", "")
	if kernel, guard := s.Group.OOMKills(), cgroup.GuardKills(s.StateDir); kernel != 0 || guard != 1 {
		t.Errorf("the kernel made %d kills, and the guard %d:\n%s", kernel, guard, s.Read(".clawguest/guest.log"))
	}
	equal(t, "the idle children left", len(withStep(s, "1000")), children)
}

// The VM's kernel, like any before 6.15, seldom tells the exit status of an agent beneath a wrapper.
func TestOOMOfACommandDoesNotExplainACleanExitBeneathAWrapper(t *testing.T) {
	files := sandbox.New(t)
	files.DropRoot()
	begin := files.Write("begin", `{"type":"system","subtype":"init","session_id":"s","claude_code_version":"2.1.358"}`+"\n")
	end := files.Write("end", `{"type":"result","subtype":"success","is_error":false,"session_id":"s"}`+"\n")
	ended := func(doc report.Document) bool { return doc.Run != nil && doc.Run.ExitCode != nil }
	s, doc := untilTheGuardWins(t, ended, "--kind", "stream", "--", sandbox.Victim(t),
		"as=claude,print="+begin+",hold=98,sleep=1200,command=creep,print="+end+",exit=0", "sleep=300", "exit=0")
	equal(t, "the exit code", *doc.Run.ExitCode, 0)
	if raised := s.Raised(); slices.Contains(raised, report.OOMKilled) || !slices.Contains(raised, report.ToolOOMKilled) {
		t.Errorf("the failures are %v", raised)
	}
}
