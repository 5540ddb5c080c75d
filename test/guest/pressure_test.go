//go:build real

package guest_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// In each case the agent holds the most, and what comes after it takes the sandbox past the threshold.
func TestOOMPressureSaysWhereTheMemoryWent(t *testing.T) {
	for name, c := range map[string]struct {
		step, reason string
		outside      bool
	}{
		"files":         {step: "fill=.openclaw/workspace/big:", reason: "files"},
		"an outsider":   {step: "hold=", reason: "other_process", outside: true},
		"a command":     {step: "hold="},
		"shared memory": {step: "share="},
	} {
		t.Run(name, func(t *testing.T) {
			// Each step passes the threshold by itself, and leaves 56 MiB for the programs, which take up to 25 in the VM.
			s := limited(t, cgroups.Limits{Memory: 384 << 20})
			s.MountWorkspace("size=200m,mode=777")
			step, pressed := c.step+"128", sandbox.Is(report.StatusDegraded, report.MemoryPressure)
			s.Start("run", "--", sandbox.Victim(t), "hold=200", "command=hold=128,await=end,exit=0", "await=go", "worker="+step)
			// A first shortage and its end show that the guest has measured the agent, whose own growth would otherwise be blamed.
			awaitJournal(s, pressed)
			s.Write("end", "")
			awaitJournal(s, sandbox.Running)
			if c.outside {
				s.Launch(s.Group.Enter(s.Exec(sandbox.Victim(t), step)))
			} else {
				s.Write("go", "")
			}
			equal(t, "the reason", awaitJournal(s, pressed).Failure.Reason, c.reason)
		})
	}
}

// The gauge's own test has a made-up clock and counter. This one shows that the kernel's counter is the one read.
func TestCPUThrottlingIsMeasured(t *testing.T) {
	s := limited(t, cgroups.Limits{CPUs: 0.02})
	busy := s.Shell(": >began; while :; do :; done")
	s.AwaitFile("began", "")
	root := t.TempDir()
	testenv.Must(t, errors.Join(os.Mkdir(root+"/proc", 0o755), os.Symlink(fmt.Sprint("/proc/", busy.PID), root+"/proc/self"), os.Symlink("/sys", root+"/sys")))
	group := cgroup.Under(root)
	equal(t, "the limit", group.CPUs(), 0.02)
	testenv.Eventually(t, func() error {
		if group.CPUThrottled() == 0 {
			return errors.New("no throttling is seen")
		}
		return nil
	})
}
