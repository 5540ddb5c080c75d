package harm_test

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAnAgentHasAsLongToSaveAsThePlatformGivesIt(t *testing.T) {
	s, hub := parallel(t), sandbox.StartHub(t)
	hub.Enrol(s, "grpc", "c1")
	run := s.Start("run", "--deliver-timeout", "1m", "--sidecar", "bridge=sleep 1000", "--", "sh", "-c", "trap '"+awaitGo+"; : >saved; exit 0' TERM; : >up; while :; do sleep 0.02; done")
	s.AwaitFile("up", "")
	s.Await(sandbox.Runs("bridge", 0))
	run.Signal(syscall.SIGTERM)
	hub.Await(t, "c1", sandbox.Warns("stopping"))
	time.Sleep(3500 * time.Millisecond)
	s.Expect(sandbox.Runs("bridge", 0))
	s.Write("go", "")
	run.Wait().Want(0)
	s.AwaitFile("saved", "")
	equal(t, "the warning", sandbox.Warns("stopping")(hub.Await(t, "c1", sandbox.Is(report.StatusStopped, ""))), false)
	s.ExpectRaised()
}

func TestAnAgentBeneathAShellThatDiesOfTheStopStillSaves(t *testing.T) {
	for _, sender := range []string{toProcess, toGroup} {
		t.Run(sender, func(t *testing.T) {
			s := parallel(t)
			s.Write("agent", "#!/bin/sh\ntrap 'echo got >>got; sleep 3; echo saved >>got; exit' TERM; : >up; while :; do sleep 0.02; done")
			run := s.Start("run", "--", "sh", "-c", "./agent; :")
			s.AwaitFile("up", "")
			testenv.Must(t, syscall.Kill(map[string]int{toProcess: run.PID, toGroup: -run.PID}[sender], syscall.SIGTERM))
			run.Wait().Want(143)
			equal(t, "what the agent did", s.Read("got"), "got\nsaved\n")
			s.ExpectRaised()
		})
	}
}

func TestAForcedKillIsReported(t *testing.T) {
	for name, stop := range map[string]func(*sandbox.Sandbox, *sandbox.Process){
		"a signal": func(_ *sandbox.Sandbox, run *sandbox.Process) { run.Signal(syscall.SIGTERM) },
		"stop":     func(s *sandbox.Sandbox, _ *sandbox.Process) { s.Do("stop").Want(0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			run := s.Start("run", "--stop-timeout", "200ms", "--", "sh", "-c", "trap '' TERM; : >up; exec sleep 1000")
			s.AwaitFile("up", "")
			stop(s, run)
			run.Wait().Want(137)
			equal(t, "the reason", s.Expect(sandbox.Is(report.StatusStopped, report.Killed)).Failure.Reason, "stop_timeout")
		})
	}
}

func TestAStopEndsNoOtherProcessOfTheCaller(t *testing.T) {
	s := parallel(t)
	run := s.Shell(`{ ` + awaitGo + `; : >lived; } & exec "$CLAWGUEST" run -- sh -c 'sleep 1000 & echo $! >job; wait'`)
	job := pidIn(s, "job")
	s.Do("stop").Want(0)
	run.Wait().Want(143)
	equal(t, "the agent's job living", job.Alive(), false)
	s.Write("go", "")
	s.AwaitFile("lived", "")
}

func TestKillingTheGroupKillsTheAgent(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--", "sh", "-c", "echo $$ >agent; exec sleep 1000")
	agent := pidIn(s, "agent")
	testenv.Must(t, syscall.Kill(-run.PID, syscall.SIGKILL))
	awaitState(t, agent, func(stat proc.Stat) bool { return stat.PID == 0 || stat.Dead })
}

func pidIn(s *sandbox.Sandbox, name string) proc.ID {
	s.T.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(s.AwaitFile(name, "\n")))
	testenv.Must(s.T, err)
	stat, _ := proc.Look(pid)
	return stat.ID
}

func awaitState(t *testing.T, id proc.ID, want func(proc.Stat) bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if stat, _ := proc.Look(id.PID); !want(stat) {
			return fmt.Errorf("the process is %+v", stat)
		}
		return nil
	})
}

// interactiveShell starts bash on a terminal, and returns a function that types at it.
func interactiveShell(t *testing.T) (s *sandbox.Sandbox, typed func(string)) {
	s = parallel(t)
	ours, theirs := openTerminal(t)
	defer theirs.Close()
	t.Cleanup(func() { ours.Close() })
	screen, err := os.Create(s.Path("screen"))
	testenv.Must(t, err)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, ours)
	}()
	cmd := s.Exec(testenv.Program(t, "bash"), "--norc", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "CLAWGUEST="+s.Program)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = theirs, theirs, theirs, true
	s.Launch(cmd)
	return s, func(keys string) {
		_, err := ours.WriteString(keys)
		testenv.Must(t, err)
	}
}

const ctrlC, ctrlZ = "\x03", "\x1a"

func TestCtrlCEndsAScriptsLoop(t *testing.T) {
	s, typed := interactiveShell(t)
	s.Write("loop", `for task in a b; do "$CLAWGUEST" run -- sh -c "echo $task >>tasks; exec sleep 1000"; done`)
	typed("bash loop\n")
	s.AwaitFile("tasks", "a")
	typed(ctrlC + "echo $? >status\n")
	equal(t, "the script's status", s.AwaitFile("status", "\n"), "130\n")
	equal(t, "the tasks", s.Read("tasks"), "a\n")
	s.ExpectRaised()
}

func TestABackgroundRunThatReadsTheTerminalWaitsForTheForeground(t *testing.T) {
	s, typed := interactiveShell(t)
	typed(`"$CLAWGUEST" run -- sh -c 'echo $$ >agent; read -r line; echo "$line" >got' &` + "\n")
	awaitState(t, pidIn(s, "agent"), func(stat proc.Stat) bool { return stat.Stopped })
	typed("wait; jobs >jobs\n")
	s.AwaitFile("jobs", "Stopped")
	typed("fg\nfor the agent\n")
	equal(t, "the agent's input", s.AwaitFile("got", "\n"), "for the agent\n")
}

func TestCtrlZSuspendsTheJobIfItSuspendsTheAgent(t *testing.T) {
	for name, c := range map[string]struct{ script, keys string }{
		"the default action": {"", ctrlZ},
		"a handler":          {`trap "kill -STOP \$\$" TSTP;`, ctrlZ},
		"by itself":          {"kill -TSTP $$;", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, typed := interactiveShell(t)
			typed(`"$CLAWGUEST" run -- sh -c '` + c.script + ` : >up; until read -r line; do :; done; exit 7'; echo $? >suspended` + "\n")
			if c.keys != "" {
				s.AwaitFile("up", "")
				typed(c.keys)
			}
			equal(t, "the job's status", s.AwaitFile("suspended", "\n"), "148\n")
			typed("fg; echo $? >status\nfor the agent\n")
			equal(t, "the exit code", s.AwaitFile("status", "\n"), "7\n")
			s.ExpectRaised(report.Exited)
		})
	}
	t.Run("an agent that ignores it", func(t *testing.T) {
		s, typed := interactiveShell(t)
		typed(`"$CLAWGUEST" run -- sh -c 'trap "" TSTP; : >up; read -r line; exit 7'; echo $? >status` + "\n")
		s.AwaitFile("up", "")
		s.Await(sandbox.Running) // A guest that does not know its agent yet suspends itself.
		typed(ctrlZ)
		time.Sleep(200 * time.Millisecond)
		typed("for the agent\n")
		equal(t, "the exit code", s.AwaitFile("status", "\n"), "7\n")
	})
}

// The guest hears of Ctrl-Z twice, by the signal and by the agent's stop, and in either order.
func TestOneCtrlZSuspendsTheJobOnce(t *testing.T) {
	s, typed := interactiveShell(t)
	for round := range 40 {
		up, suspended, status := fmt.Sprint("up-", round), fmt.Sprint("suspended-", round), fmt.Sprint("status-", round)
		typed(`"$CLAWGUEST" run -- sh -c ': >` + up + `; read -r line'; : >` + suspended + "; fg; echo $? >" + status + "\n")
		s.AwaitFile(up, "")
		typed(ctrlZ)
		s.AwaitFile(suspended, "")
		typed("for the agent\n")
		if code := s.AwaitFile(status, "\n"); code != "0\n" {
			t.Fatalf("in round %d, fg gives %s", round, code)
		}
	}
}

func TestACommandThatMakesAProcessGroupKeepsTheTerminal(t *testing.T) {
	s, typed := interactiveShell(t)
	typed(`"$CLAWGUEST" run -- timeout 1000 sh -c ': >up; read -r line; echo "$line" >got'` + "\n")
	s.AwaitFile("up", "")
	typed("for the agent\n")
	equal(t, "the agent's input", s.AwaitFile("got", "\n"), "for the agent\n")
}

func TestAnAgentThatIsStillSavingWhenItsShellHasLongGoneIsNotKilled(t *testing.T) {
	s := parallel(t)
	s.Write("agent", "#!/bin/sh\ntrap '"+awaitGo+"; : >saved; exit' TERM; : >up; while :; do sleep 0.02; done")
	run := s.Start("run", "--", "sh", "-c", "(trap '' TERM; exec sleep 1000) & echo $! >job; ./agent; :")
	s.AwaitFile("up", "")
	job := pidIn(s, "job")
	run.Signal(syscall.SIGTERM).Wait().Want(143)
	equal(t, "a job that ignores SIGTERM living", job.Alive(), false)
	s.Do("reports").Want(0, "leftovers_killed")
	s.Write("go", "")
	s.AwaitFile("saved", "")
}

func TestASIGINTThatEndsNothingHidesNothing(t *testing.T) {
	for name, c := range map[string]struct{ script, logged string }{
		"it is ignored":      {"trap '' INT", "asked to stop by a signal"},
		"a new turn follows": {"trap 'cat begin' INT; cat turn", "stopping -> attaching (done)"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			run := s.Start("run", "--", "sh", "-c", "sleep 1000 >/dev/null 2>&1 & echo $! >job; trap ': >passed' USR1; "+c.script+"; : >up; "+awaitGo+"; exit 3")
			s.AwaitFile("up", "")
			s.Await(sandbox.Running)
			run.Signal(syscall.SIGINT)
			s.AwaitFile(".clawguest/guest.log", c.logged)
			// The guest handles signals in order, so it is done with SIGINT once it has passed on another.
			run.Signal(syscall.SIGUSR1)
			s.AwaitFile("passed", "")
			s.Write("go", "")
			run.Wait().Want(3)
			s.Expect(sandbox.Is(report.StatusStopped, report.Exited))
			equal(t, "the job living", pidIn(s, "job").Alive(), true)
		})
	}
}
