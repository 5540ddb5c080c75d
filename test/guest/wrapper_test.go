//go:build real

package guest_test

import (
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAWrapperRestartsAGatewayThatWasKilled(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		s := sandbox.WithOpenClaw(t, release.Lean())
		run := s.Start("run", "--openclaw", "--", "sh", "-c", "openclaw gateway run; until [ -e go ]; do sleep 0.05; done; openclaw gateway run")
		s.Await(sandbox.Running)
		found := regexp.MustCompile(`beneath the command is process (\d+)`).FindAllStringSubmatch(s.AwaitFile(".clawguest/guest.log", "beneath the command"), -1)
		pid, err := strconv.Atoi(found[len(found)-1][1])
		testenv.Must(t, err)

		s.Kill(pid, syscall.SIGKILL)
		doc := s.Await(func(doc report.Document) bool { return doc.Status == report.StatusStarting })
		if class := doc.Failure.Class; class != report.Killed && (class != report.Vanished || testenv.KernelTellsStatus()) {
			t.Errorf("the failure is %+v", doc.Failure)
		}
		s.Write("go", "")
		s.Await(sandbox.Running)
		s.Do("stop").Want(0)
		run.Wait()
		s.Expect(sandbox.Is(report.StatusStopped, ""))
		s.ExpectRaised(doc.Failure.Class)
	})
}
