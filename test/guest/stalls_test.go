package guest_test

import (
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

const stuckOnALock = "exec 9> f; flock 9; flock f true"

func TestAnyCommandIsJudgedOnRequest(t *testing.T) {
	for _, kind := range []string{"auto", "command"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := sandbox.New(t)
			s.Do("run", "--kind", kind, "--stall-after", "300ms", "--kill-stalled", "100ms", "--", "sh", "-c", stuckOnALock).Want(124)
			failure := s.Expect(sandbox.Is(report.StatusStopped, report.TurnStalled)).Failure
			if failure.Evidence.WaitingOn != report.WaitingOnLock || *failure.Evidence.ExitCode != 124 {
				t.Errorf("the failure is %+v", failure)
			}
		})
	}
}

func TestAStallEndsWhenTheCommandMovesAgain(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	s.Start("run", "--stall-after", "300ms", "--", "sh", "-c", "mkfifo p; read -r answer < p; while echo; do sleep 0.02; done")
	s.Await(func(doc report.Document) bool {
		return sandbox.Has(report.TurnStalled)(doc) && doc.Turn != nil && doc.Turn.WaitingOn == report.WaitingOnInput
	})
	s.Shell("echo yes > p").Wait().Want(0)
	s.Await(func(doc report.Document) bool { return sandbox.Running(doc) && doc.Turn == nil })
}

func TestAStalledCommandIsRestartedIfThatIsAskedFor(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	s.Do("run", "--stall-after", "300ms", "--kill-stalled", "100ms", "--restart", "on-failure", "--restart-delay", "0s",
		"--", "sh", "-c", "test -e f || { "+stuckOnALock+"; }").Want(0)
	if doc := s.Expect(sandbox.Is(report.StatusStopped, "")); doc.Processes[0].Restarts != 1 || doc.LastFailure.Class != report.TurnStalled {
		t.Errorf("the status is %+v", doc)
	}
}

func TestATimerIsAWarningAndEndsNothing(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	run := s.Start("run", "--stall-after", "300ms", "--kill-stalled", "1ms", "--", "sleep", "1000")
	s.Await(sandbox.Warns("turn_waiting"))
	time.Sleep(500 * time.Millisecond)
	s.ExpectRaised()
	s.Do("stop").Want(0)
	run.Wait()
	if doc := s.Status(); sandbox.Warns("turn_waiting")(doc) {
		t.Errorf("the warnings are %+v", doc.Warnings)
	}
}

func TestAPersonAtATerminalMayTakeTheirTime(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	control, terminal, err := pty.Open()
	testenv.Must(t, err)
	defer control.Close()
	defer terminal.Close()
	cmd := s.Exec(s.Program, "run", "--stall-after", "200ms", "--kill-stalled", "1ms", "--", "sh", "-c", "read -r answer")
	cmd.Stdin = terminal
	run := s.Launch(cmd)
	s.Await(sandbox.Running)
	time.Sleep(time.Second)
	_, err = control.WriteString("yes\n")
	testenv.Must(t, err)
	run.Wait().Want(0)
	s.ExpectRaised()
}
