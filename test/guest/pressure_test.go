//go:build real

package guest_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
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
			s := limited(t, cgroups.Limits{Memory: 256 << 20})
			s.MountWorkspace("size=200m,mode=777")
			// The first reading may come only after the first step, so a second step follows it. Where a
			// reading falls in the middle of a step, the gauge can overlook a sixteenth of the limit, so that step is larger.
			steps := []string{c.step + "56", "await=more", c.step + "18"}
			s.Start("run", "--", sandbox.Victim(t), "hold=160", "touch=held", "await=go", "worker="+strings.Join(steps, ","))
			s.AwaitFile("held", "")
			if c.outside {
				s.Launch(s.Group.Enter(s.Exec(sandbox.Victim(t), steps...)))
			} else {
				s.Write("go", "")
			}
			doc := awaitJournal(s, sandbox.Is(report.StatusDegraded, report.MemoryPressure))
			if doc.Failure.Reason != "" {
				equal(t, "the first reason", doc.Failure.Reason, c.reason)
			}
			s.Write("more", "")
			awaitJournal(s, func(doc report.Document) bool { return doc.Failure != nil && doc.Failure.Reason == c.reason })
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
