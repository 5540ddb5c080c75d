package finder

import (
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
)

// The table shows both children in their parent's group, as it does if it was read just before setsid.
func TestAToolThatHasJustLeftTheGroupIsNotTheLaunchedProgram(t *testing.T) {
	for script, isLaunched := range map[string]bool{"sleep 1000 & wait": true, "setsid sleep 1000 & wait": false} {
		cmd := exec.Command("sh", "-c", script)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		testenv.Must(t, cmd.Start())
		t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
		var parent, child proc.Stat
		testenv.Eventually(t, func() error {
			parent, _ = proc.Look(cmd.Process.Pid)
			children := proc.Scan().Children(parent).Filter(func(p proc.Stat) bool { return !p.Forked && slices.Equal(p.Argv(), []string{"sleep", "1000"}) })
			if len(children) == 0 {
				return fmt.Errorf("%q has not started its child", script)
			}
			child = children[0]
			return nil
		})
		t.Cleanup(func() { child.Signal(syscall.SIGKILL) })
		child.Group = parent.Group

		found := Find(parent.ID, proc.Table{parent, child}, func([]string) bool { return true }, nil)
		if want := map[bool]int{true: child.PID, false: parent.PID}[isLaunched]; len(found) != 1 || found[0].PID != want {
			t.Errorf("%q gives %+v, want process %d", script, found, want)
		}
	}
}
