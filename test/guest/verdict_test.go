package guest_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestVerdicts(t *testing.T) {
	t.Parallel()
	const heap = "echo 'FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory' >&2; "
	for name, c := range map[string]struct {
		script string
		code   int
		class  report.Class
		signal string
	}{
		"a finished job":          {"true", 0, "", ""},
		"exit 3":                  {"exit 3", 3, report.Exited, ""},
		"a bare exit 137":         {"exit 137", 137, report.Exited, ""},
		"kill -9":                 {"kill -9 $$", 137, report.Killed, "SIGKILL"},
		"a SIGTERM from outside":  {"kill -TERM $$", 143, report.Killed, "SIGTERM"},
		"a segfault":              {"kill -SEGV $$", 139, report.Crashed, "SIGSEGV"},
		"an abort":                {"kill -ABRT $$", 134, report.Crashed, "SIGABRT"},
		"a quoted heap error":     {heap + "exit 1", 1, report.Exited, ""},
		"a heap error then abort": {heap + "kill -ABRT $$", 134, report.HeapExhausted, "SIGABRT"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Do("run", "--termination-log", "cause", "--", "sh", "-c", c.script).Want(c.code)
			doc := s.Expect(sandbox.Is(report.StatusStopped, c.class))
			equal(t, "terminal", doc.Terminal, true)
			s.Do("status", "--check").Want(1)
			s.Do("reports", "--follow").Want(0, `"kind":"run_ended"`)
			if c.class == "" {
				s.Do("wait").Want(0)
				equal(t, "the termination log", s.Read("cause"), "")
				return
			}
			s.Do("wait").Want(1, string(c.class))
			evidence := doc.Failure.Evidence
			equal(t, "the signal", evidence.Signal, c.signal)
			equal(t, "having an exit code", evidence.ExitCode != nil, c.signal == "")
			if !strings.HasPrefix(s.Read("cause"), string(c.class)+": "+doc.Failure.Message) {
				t.Errorf("the termination log holds %q", s.Read("cause"))
			}
		})
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--restart", "on-failure", "--", "no-such-program").Want(127)
	s.Expect(sandbox.Is(report.StatusBootstrapFailed, report.StartFailed))
	s.Do("run", "--", s.Dir).Want(126)
	s.Do("run", "--", s.Write("script", "#!/no/such/interpreter\n")).Want(127)
	s.Do("run", "--log", "/no/such/folder/log", "--", "true").Want(125, "--log")
	s.ExpectRaised(report.StartFailed, report.StartFailed, report.StartFailed, report.StartFailed)
}

func TestNeedsNoOtherProgram(t *testing.T) {
	s := parallel(t)
	s.Setenv("PATH=/nonexistent")
	s.Do("run", "--", sandbox.Victim(t), "exit=7").Want(7)
}

func TestAFailedGateStartsNothing(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--repo", "acme/api", "--", "touch", "started").Want(125, "workspace incomplete: ", "acme/api")
	doc := s.Expect(sandbox.Is(report.StatusWorkspaceIncomplete, report.WorkspaceIncomplete))
	if !doc.Terminal || len(doc.Processes) > 0 {
		t.Errorf("the status is %+v", doc)
	}
	s.Do("wait").Want(1)
}

func TestWaitAndFollowEndWithTheAgent(t *testing.T) {
	s := parallel(t)
	s.Expect(sandbox.Is(report.StatusIdle, ""))
	wait, follow := s.Start("wait"), s.Start("reports", "--follow")
	run := s.Start("run", "--linger", "1h", "--sidecar", "bridge=sleep 1000", "--", "sleep", "1000")
	doc := s.Await(sandbox.Runs("bridge", 0))
	s.Do("status", "--check").Want(0, "running")

	s.Kill(sandbox.AgentPID(doc), syscall.SIGKILL)
	wait.Wait().Want(1, "killed")
	follow.Wait().Want(0, `"class":"killed"`)
	doc = s.Expect(sandbox.Is(report.StatusStopped, report.Killed))
	if !doc.Terminal || !run.Alive() || !alive(sandbox.ProcessOf(doc, "bridge").PID) {
		t.Errorf("the agent should be over, and the sidecar lingering: %+v", doc)
	}
	s.Do("restart").Want(1, "no agent to restart")
	s.Do("stop").Want(0)
	run.Wait().Want(137)
	s.Expect(sandbox.Is(report.StatusStopped, report.Killed))

	reports := s.Reports()
	for i, r := range reports {
		equal(t, "seq", r.Seq, uint64(i+1))
	}
	equal(t, "the lines after seq 2", strings.Count(s.Do("reports", "--after", "2").Stdout, "\n"), len(reports)-2)
}
