//go:build real

package guest_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
	"github.com/clawguest/clawguest/testenv/vm"
)

const memoryLimit = 64 << 20

var fullCounts = flag.Bool("full-counts", false, "judge 50 kills of each kind in each of the VM's layouts, and not 5")

// eachLayout runs test in this machine's cgroups or, inside the VM, in plain v2 and Sysbox's.
func eachLayout(t *testing.T, limit int64, test func(*testing.T, *sandbox.Sandbox)) {
	layouts := map[string]func(testing.TB, cgroups.Limits) *cgroups.Group{"plain": cgroups.New}
	if vm.Inside() {
		layouts["sysbox"] = cgroups.NewSysbox
	}
	for name, newGroup := range layouts {
		t.Run(name, func(t *testing.T) {
			s := sandbox.New(t)
			s.DropRoot()
			s.Group = newGroup(t, cgroups.Limits{Memory: limit})
			test(t, s)
		})
	}
}

// untilOneKill starts a run in which the kernel kills once, and waits for a status. The kernel now and
// then picks a second victim while the first is dying, and the run is then begun again from nothing.
func untilOneKill(s *sandbox.Sandbox, want sandbox.Condition, args ...string) (*sandbox.Process, report.Document) {
	s.T.Helper()
	for range 10 {
		testenv.Must(s.T, os.RemoveAll(s.StateDir))
		before, run := s.Group.OOMKills(), s.Start(args...)
		doc := awaitJournal(s, func(doc report.Document) bool { return want(doc) || s.Group.OOMKills() > before+1 })
		if s.Group.OOMKills() == before+1 {
			return run, doc
		}
		s.Group.KillAll()
		run.Wait()
	}
	s.T.Fatal("the kernel never killed just once")
	return nil, report.Document{}
}

// awaitJournal is Await without starting a process for each reading, which takes the VM most of a second.
func awaitJournal(s *sandbox.Sandbox, want sandbox.Condition) (doc report.Document) {
	s.T.Helper()
	reader := journal.NewReader(s.StateDir, journal.Options{Sandbox: journal.Sandbox(os.Getenv)})
	defer func() {
		if s.T.Failed() {
			s.T.Logf("the processes are %+v, and the guest's log says:\n%s", proc.LookAll(s.Group.PIDs()), s.Read(".clawguest/guest.log"))
		}
	}()
	testenv.Eventually(s.T, func() error {
		doc = reader.Document()
		if !want(doc) {
			return fmt.Errorf("the status is %s, with %+v, and the last failure is %+v", doc.Status, doc.Conditions, doc.LastFailure)
		}
		return nil
	})
	return doc
}

func TestCgroupV2(t *testing.T) {
	vm.Run(t, "test/guest", "^TestOOM|^TestInVM", vm.Binary(t, "cmd/clawguest"), sandbox.Victim(t))
}

// One guest sees both kinds in a random order, so no kill may explain the next.
func TestOOMKillsAndPlainKills(t *testing.T) {
	each := 200
	if vm.Inside() {
		// An emulated CPU takes most of a second to start each agent.
		each = map[bool]int{false: 5, true: 50}[*fullCounts]
	}
	eachLayout(t, memoryLimit, func(t *testing.T, s *sandbox.Sandbox) {
		args := []string{"run", "--restart", "on-failure", "--restart-limit", "1000", "--restart-delay", "0s", "--", sandbox.Victim(t), "await=go", "hog"}
		run, guestsTaken := s.Start(args...), 0
		// successor also ends if the guest does.
		successor := func(agent int) report.Document {
			return awaitJournal(s, func(doc report.Document) bool { return !run.Alive() || doc.Ready() && sandbox.AgentPID(doc) != agent })
		}
		kill := func(oom bool) *report.Failure {
			for {
				agent, before := sandbox.AgentPID(successor(0)), s.Group.OOMKills()
				if oom {
					s.Write("go", "")
				} else {
					s.Kill(agent, syscall.SIGKILL)
				}
				if doc := successor(agent); run.Alive() {
					return doc.LastFailure
				}
				// The kernel now and then picks a second victim while the first is dying.
				run.Wait().Want(137)
				guestsTaken++
				if s.Group.OOMKills() < before+2 || guestsTaken > max(each/20, 5) {
					t.Fatalf("the guest has died %d times, and the kernel counts %d kills", guestsTaken, s.Group.OOMKills()-before)
				}
				run = s.Start(args...)
			}
		}
		wrong := 0
		for n, draw := range rand.New(rand.NewPCG(1, 2)).Perm(2 * each) {
			want := map[bool]report.Class{true: report.OOMKilled, false: report.Killed}[draw < each]
			if got := kill(draw < each); got.Class != want {
				wrong++
				t.Errorf("kill %d is %+v, want %s", n, got, want)
			}
		}
		t.Logf("%d wrong verdicts in %d OOM kills and %d plain ones; %d more took the guest too", wrong, each, each, guestsTaken)
	})
}

func TestOOMBehindAShell(t *testing.T) {
	eachLayout(t, memoryLimit, func(t *testing.T, s *sandbox.Sandbox) {
		run, doc := untilOneKill(s, sandbox.Is(report.StatusStopped, report.OOMKilled), "run", "--", sandbox.Victim(t), "shell=hog")
		run.Wait().Want(137)
		failure := doc.Failure
		equal(t, "the message", failure.Message, "agent was killed at the sandbox's 64 MiB memory limit")
		if e := failure.Evidence; e.ExitCode == nil || e.Signal != "" || *e.OOMKills != 1 || e.LimitBytes != memoryLimit || e.PeakBytes < memoryLimit/2 {
			t.Errorf("the evidence is %+v", e)
		}
		s.Start("run", "--", sandbox.Victim(t), "exit=137").Wait().Want(137)
		s.Expect(sandbox.Is(report.StatusStopped, report.Exited))
	})
}

func TestOOMOfATool(t *testing.T) {
	eachLayout(t, memoryLimit, func(t *testing.T, s *sandbox.Sandbox) {
		// The helper's main thread has exited, which must not pass for a victim that is still dying.
		run, doc := untilOneKill(s, sandbox.Has(report.ToolOOMKilled), "run", "--", sandbox.Victim(t), "worker=thread", "tool=hog")
		s.Kill(sandbox.AgentPID(doc), syscall.SIGKILL)
		run.Wait().Want(137)
		s.Expect(sandbox.Is(report.StatusStopped, report.Killed))

		untilOneKill(s, func(doc report.Document) bool {
			return sandbox.Running(doc) && doc.LastFailure != nil && doc.LastFailure.Class == report.ToolOOMKilled
		}, "run", "--oom-quiet", "1s", "--", sandbox.Victim(t), "tool=hog")
	})
}

func TestOOMIsPrecededByMemoryPressure(t *testing.T) {
	// What is left of the limit must hold the guest and its launcher, or the kernel kills the agent instead.
	eachLayout(t, 256<<20, func(t *testing.T, s *sandbox.Sandbox) {
		s.Start("run", "--", sandbox.Victim(t), "hold=224", "await=release", "release")
		failure := awaitJournal(s, sandbox.Is(report.StatusDegraded, report.MemoryPressure)).Failure
		if failure.Evidence.TreeBytes < 190<<20 {
			t.Errorf("the agent's size is missing from %+v", failure)
		}
		s.Write("release", "")
		awaitJournal(s, sandbox.Running)
	})
}
