package stream_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// scriptedAgent has a name that clawguest does not know. It hangs on a prompt that says so, and fails one that says so.
const scriptedAgent = `#!/bin/sh
echo $$ >pid
while read -r prompt; do
	case $prompt in
	*hang*) echo hanging >state; read -r prompt ;;
	*fail*) echo '{"type":"result","is_error":true,"result":"Something odd."}' ;;
	*) cat healthy ;;
	esac
done
`

func startScriptedPod(t *testing.T, variables ...string) *pod {
	s := player(t)
	s.Setenv(append(variables, "AMP_BIN="+s.Write("some-agent", scriptedAgent))...)
	return startPod(s, "amp")
}

// hang gives the scripted agent a prompt that it never answers, and returns its pid.
func (p *pod) hang() int {
	p.prompt("hang")
	p.AwaitFile("state", "hanging")
	pid, err := strconv.Atoi(strings.TrimSpace(p.Read("pid")))
	testenv.Must(p.T, err)
	return p.awaitAgent(pid)
}

func TestAnUnknownAgentsDeathReachesTheReaderAndThePodLivesOn(t *testing.T) {
	p := startScriptedPod(t)
	p.Await(isWarm)
	p.Do("status").Want(0, "no prompt yet")
	p.prompt("fail")
	p.expectEnding("Something odd.")
	p.Await(sandbox.Is(report.StatusDegraded, report.ModelError))
	if strings.Contains(p.Read("stdout"), "clawguest") {
		t.Error("an error of a living agent was changed")
	}

	p.Kill(p.hang(), syscall.SIGKILL)
	p.expectEnding("Amp exited with status signal: 9 (SIGKILL)", killedWords())
	p.Await(sandbox.Has(report.TurnInterrupted))
	p.prompt("work")
	p.expectEnding()
	p.Await(hasWorked)
	p.stdin.Close()
	p.run.Wait().Want(0)
	p.expectEnding()
	// The wrapper gives its error twice, and a reader may go by either.
	if n := strings.Count(p.Read("stdout"), "clawguest"); n != 2 {
		t.Errorf("the cause was added %d times", n)
	}
}

func TestAnUnknownAgentIsFoundBeneathAnUnknownWrapper(t *testing.T) {
	for name, script := range map[string]string{
		// The stream shows what the wrapper is, and the agent gets none of the flags that would show it.
		"translator": `ln -s "$HARNESS" bridge; AMP_BIN=./no-flags exec ./bridge amp`,
		"filter":     `cat begin; ./some-agent --output-format stream-json | cat; exec sleep 1000`,
	} {
		t.Run(name, func(t *testing.T) {
			s := player(t)
			s.Write("some-agent", scriptedAgent)
			s.Write("no-flags", "#!/bin/sh\nexec ./some-agent\n")
			s.Setenv("HARNESS=" + testenv.Binary(t, "testenv/harness-server"))
			p := &pod{Sandbox: s}
			p.run, p.stdin = startPiped(s, s.Program, "run", "--", s.Write("wrapper", "#!/bin/sh\n"+script+"\n"))
			p.Kill(p.hang(), syscall.SIGKILL)
			p.Await(sandbox.Is(report.StatusDegraded, report.TurnInterrupted))
		})
	}
}

func TestTheDeathOfHarnessServerItselfFailsThePrompt(t *testing.T) {
	p := startScriptedPod(t)
	p.hang()
	p.Kill(sandbox.AgentPID(p.Await(sandbox.Running)), syscall.SIGKILL)
	p.run.Wait().Want(137)
	p.expectEnding("clawguest: agent was killed by SIGKILL")
}

func TestAPodThatIsStoppedInATurnFailsThePrompt(t *testing.T) {
	p := startScriptedPod(t)
	p.hang()
	p.run.Signal(syscall.SIGTERM).Wait()
	p.expectEnding("(terminated)")
}

func TestAStallThatIsEndedBeneathHarnessServerHasOneEnding(t *testing.T) {
	p := startScriptedPod(t, "CLAWGUEST_STALL_AFTER=1s", "CLAWGUEST_KILL_STALLED=1ms")
	p.prompt("hang")
	p.run.Wait().Want(124)
	p.expectEnding("(turn_stalled)")
}

func TestAFailedGateWaitsForAReaderThatAttachesLate(t *testing.T) {
	p := startScriptedPod(t, "CLAWGUEST_TOOLS=no-such-tool")
	failure := p.Await(func(doc report.Document) bool { return doc.Run != nil && doc.Run.ExitCode != nil }).Failure
	if printed := p.Read("stdout"); printed != "" {
		t.Errorf("before any prompt, the guest printed %q", printed)
	}
	p.prompt("work")
	p.run.Wait().Want(125)
	p.expectEnding(failure.Message, failure.Remedy)
}

func TestPromptsThatFailOutsideATurnAreAFailure(t *testing.T) {
	s := player(t)
	s.Setenv("CODEX_BIN=no-such-program")
	p := startPod(s, "codex")
	for range 3 {
		p.prompt("work")
		p.expectEnding("failed to spawn")
	}
	if doc := p.Await(sandbox.Is(report.StatusDegraded, report.ModelError)); doc.Failure.Reason != "not_begun" || doc.Run.Unprompted {
		t.Errorf("the failure is %+v, in the run %+v", doc.Failure, doc.Run)
	}
}

func TestOtherSubcommandsOfHarnessServerRunAsTheyAre(t *testing.T) {
	p := startPod(player(t), "--version")
	p.run.Wait().Want(0)
	if printed := p.Read("stdout"); !strings.HasPrefix(printed, "harness-server ") || len(p.Reports()) > 0 {
		t.Errorf("it printed %q, and the reports are %v", printed, p.Reports())
	}
}
