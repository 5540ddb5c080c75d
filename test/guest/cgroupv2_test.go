//go:build real && vm

package guest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestInVMNoScoreChangesUnderTheGroupKill(t *testing.T) {
	testenv.Need(t, cgroups.V2(), "needs cgroup v2; TestCgroupV2 runs it in a VM")
	s := sandbox.New(t)
	s.Limit(cgroups.Limits{Memory: guardedLimit, GroupKill: true})
	s.Start("run", "--", sandbox.Victim(t), "hold=60", "worker=grow=10:30,touch=grown")
	testenv.Eventually(t, func() error {
		for _, p := range proc.LookAll(s.Group.PIDs()) {
			if score := p.OOMScore(); score != ownScore() {
				t.Fatalf("%v has the score %d", p.Argv(), score)
			}
		}
		_, err := os.Stat(s.Path("grown"))
		return err
	})
}

func TestInVMASuddenEndIsBlamedOnMemoryOnlyOnEvidence(t *testing.T) {
	limits := cgroups.Limits{Memory: memoryLimit, GroupKill: true}
	s := onV2(t, limits)
	s.Start("run", "--memory-guard", "off", "--termination-log", "cause", "--", sandbox.Victim(t), "await=go", "command=hog")
	equal(t, "the warning with the guard off", sandbox.Warns("oom_group_kill")(awaitJournal(s, sandbox.Running)), true)
	s.Write("go", "")
	awaitJournal(s, func(doc report.Document) bool { return doc.Status == report.StatusOffline })
	if probe := s.Do("status", "--check").Want(1).Stdout; strings.Contains(probe, "memory.oom.group") {
		t.Errorf("a failed probe repeats the warning:\n%s", probe)
	}
	equal(t, "the termination log", s.Read("cause"), "")
	// The guest may or may not have had time to see the pressure.
	want := "vanished/unwatched"
	if sandbox.Has(report.MemoryPressure)(s.Status()) {
		want = "vanished/likely_oom"
	}

	s.Limit(limits) // a new container
	s.Start("run", "--termination-log", "cause", "--", sandbox.Victim(t), "exit=0").Wait().Want(0)
	last := s.Expect(sandbox.Is(report.StatusStopped, "")).LastFailure
	equal(t, "the next run's verdict", fmt.Sprint(last.Class, "/", last.Reason), want)
	equal(t, "the termination log after a clean end", s.Read("cause"), "")
}

func TestInVMAnAgentHeldAtMemoryHigh(t *testing.T) {
	s := onV2(t, cgroups.Limits{High: memoryLimit})
	s.Start("run", "--", sandbox.Victim(t), "await=go", "hog")
	awaitJournal(s, sandbox.Running)
	s.Write("go", "")
	equal(t, "the reason", awaitJournal(s, sandbox.Is(report.StatusDegraded, report.MemoryPressure)).Failure.Reason, "throttled")
}

func TestInVMTheCounterMovesBeneathTheGuest(t *testing.T) {
	s := onV2(t, cgroups.Limits{})
	s.Group = cgroups.NewSysbox(t, cgroups.Limits{Memory: memoryLimit})
	untilOneKill(s, sandbox.Has(report.ToolOOMKilled), "run", "--", sandbox.Victim(t), "tool=hog", "await=go", "hog")
	testenv.Must(t, os.WriteFile(filepath.Join(s.Group.Dir(), "cgroup.subtree_control"), []byte("+memory"), 0))
	s.Write("go", "")
	awaitJournal(s, func(doc report.Document) bool {
		return sandbox.Is(report.StatusStopped, report.OOMKilled)(doc) || doc.Status == report.StatusOffline && s.Group.OOMKills() > 2
	})
}

func TestInVMAFrozenAgent(t *testing.T) { wantFreezeToBeSeen(onV2(t, cgroups.Limits{})) }

func TestInVMTheMachineIsTheLimit(t *testing.T) {
	s, machine := sandbox.New(t), cgroup.Self().Usable()
	s.Limit(cgroups.Limits{})
	s.Do("gate", "--json").Want(0, "the machine has "+catalog.Bytes(machine.Limit))
	s.Start("run", "--", sandbox.Victim(t), fmt.Sprint("hold=", (machine.Limit*83/100-machine.Used)>>20), "worker=creep")
	awaitScore(t, awaitStep(s, "creep").ID, 1000)
	pressure := awaitJournal(s, sandbox.Is(report.StatusDegraded, report.MemoryPressure)).Failure
	equal(t, "the limit", pressure.Evidence.LimitBytes, machine.Limit)
}
