package guest_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestASpentBudgetShowsTheRootCause(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--restart", "on-failure", "--restart-limit", "3", "--restart-delay", "1ms", "--",
		"sh", "-c", "echo >>lives; [ -e again ] && exit 1; touch again; kill -SEGV $$").Want(1)
	s.Expect(sandbox.Is(report.StatusStopped, report.Crashed))
	s.Expect(sandbox.Warns("restarts_spent"))
	equal(t, "the number of lives", len(s.Read("lives")), 4)
}

func TestAHealthyStretchRefillsTheBudget(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--restart", "on-failure", "--restart-limit", "1", "--restart-delay", "1ms", "--restart-refill", "10ms", "--",
		"sh", "-c", "echo >>lives; sleep 0.5; [ $(wc -l <lives) -ge 4 ]").Want(0)
	doc := s.Expect(sandbox.Is(report.StatusStopped, ""))
	equal(t, "the last failure", doc.LastFailure.Class, report.Exited)
}

func TestADueRestartShowsItsCause(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--restart", "on-failure", "--restart-delay", "1h", "--", "sleep", "1000")
	s.Kill(sandbox.AgentPID(s.Await(sandbox.Running)), syscall.SIGKILL)
	equal(t, "terminal", s.Await(sandbox.Is(report.StatusStarting, report.Killed)).Terminal, false)
	s.Do("status", "--check").Want(1)

	s.Do("restart").Want(0)
	first := sandbox.AgentPID(s.Expect(sandbox.Running))
	s.Do("restart").Want(0)
	if second := sandbox.AgentPID(s.Expect(sandbox.Runs(report.Agent, 2))); second == first || alive(first) {
		t.Errorf("agent %d was not replaced", first)
	}
	s.Do("retry").Want(1, "not OpenClaw")
	s.Do("stop").Want(0)
	run.Wait().Want(143)
	s.ExpectRaised(report.Killed)
	s.Do("stop").Want(0, "nothing is running")
	s.Do("restart").Want(1, "clawguest run")
}

func TestSidecars(t *testing.T) {
	s := parallel(t)
	s.Setenv("MARK=kept")
	bridge := s.Write("own-bridge", "#!/bin/sh\necho \"$1|$MARK|$PWD|$(cat /proc/$$/comm)\" >seen\nwhile :; do sleep 1; done\n")
	run := s.Start("run", "--restart-limit", "1", "--restart-delay", "1ms",
		"--sidecar", "bridge="+bridge+" 'a $b'", "--sidecar", "once=true", "--", "sleep", "1000")
	equal(t, "what the sidecar saw", s.AwaitFile("seen", "\n"), "a $b|kept|"+s.Dir+"|own-bridge\n")
	s.Await(sandbox.Warns("sidecar_done"))

	s.Kill(sandbox.ProcessOf(s.Await(sandbox.Runs("bridge", 0)), "bridge").PID, syscall.SIGKILL)
	s.Await(sandbox.Runs("bridge", 1))
	s.Kill(sandbox.ProcessOf(s.Await(sandbox.Running), "bridge").PID, syscall.SIGKILL)
	s.Await(sandbox.Warns("restarts_spent"))
	doc := s.Await(sandbox.Is(report.StatusDegraded, report.SidecarStopped))
	equal(t, "the restarts of a sidecar that exited 0", sandbox.ProcessOf(doc, "once").Restarts, 0)
	s.Do("status", "--check").Want(0)

	run.Signal(syscall.SIGTERM).Wait().Want(143)
	s.Expect(sandbox.Is(report.StatusStopped, ""))
}

func TestSidecarsEndWithTheAgent(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--sidecar", `bridge=sh -c 'echo $$ >pid; exec sleep 1000'`, "--", "sh", "-c", "until [ -s pid ]; do sleep 0.01; done; exit 4").Want(4)
	equal(t, "the sidecar's life", alive(pidIn(s, "pid")), false)
	s.ExpectRaised(report.Exited)
}

func TestWatchedProcess(t *testing.T) {
	s := parallel(t)
	// Every test's processes are in one table, so the name is this home's own.
	name := "w" + s.Dir[strings.LastIndex(s.Dir, "-"):]
	stranger := s.Write(name, "#!/bin/sh\nwhile :; do sleep 0.1; done\n")
	s.Start("run", "--watch", name, "--", "sleep", "1000")
	s.Await(sandbox.Running)

	first := s.Launch(s.Exec(stranger))
	s.Await(sandbox.Runs(name, 0))
	s.ExpectRaised()
	first.Signal(syscall.SIGKILL)
	s.Await(sandbox.Is(report.StatusDegraded, report.SidecarStopped))
	s.Launch(s.Exec(stranger))
	s.Await(sandbox.Running)
}
