package harm_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// inTurn is the script of an agent that stays in a turn until the test says "go".
const inTurn = `trap "exit 0" USR1; cat begin; echo $$ >agent; ` + awaitGo

// awaitAgent waits until the guest follows the agent that wrote its pid to the file "agent".
func awaitAgent(s *sandbox.Sandbox) proc.ID {
	agent := pidIn(s, "agent")
	s.AwaitFile(".clawguest/guest.log", fmt.Sprint("beneath the command is process ", agent.PID))
	return agent
}

// awaitPipeline is like awaitAgent, and also waits until the guest has seen where the agent's output goes. A shell may
// start a filter well after the agent, and without it an exit with 0 proves nothing.
func awaitPipeline(s *sandbox.Sandbox) proc.ID {
	agent := awaitAgent(s)
	s.AwaitFile(".clawguest/guest.log", fmt.Sprintf("filters on the output of process %d:", agent.PID))
	return agent
}

// wantInterrupted waits for an interrupted turn. A kernel before 6.15 seldom tells how another's child ended.
func wantInterrupted(s *sandbox.Sandbox, reason report.Class) {
	s.T.Helper()
	failure := s.Await(sandbox.Is(report.StatusDegraded, report.TurnInterrupted)).Failure
	if failure.Reason != string(reason) && (failure.Reason != string(report.Vanished) || testenv.KernelTellsStatus()) {
		s.T.Errorf("the failure is %+v, want the reason %s", failure, reason)
	}
}

func TestAWrapperThatHoldsOutputBackIsHealthy(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--", "sh", "-c", `./claude '`+inTurn+`; cat end' | { head -n 1; rest=$(cat); sleep 2; echo "$rest"; }; : >pushed`)
	awaitAgent(s)
	s.Write("go", "")
	equal(t, "the output", run.Wait().Want(0).Stdout, begin+end)
	s.AwaitFile("pushed", "")
	s.ExpectRaised()
}

func TestADeathInATurnIsReportedAndTheWrapperGoesOn(t *testing.T) {
	const wrappersError = `{"type":"result","subtype":"error_during_execution","is_error":true,"session_id":"s"}`
	for name, c := range map[string]struct {
		filter, then string
		signal       syscall.Signal
		reason       report.Class
	}{
		"a kill":                      {"", awaitGo, syscall.SIGKILL, report.Killed},
		"a crash":                     {"", awaitGo, syscall.SIGSEGV, report.Crashed},
		"a timeout":                   {"", awaitGo, syscall.SIGTERM, report.Killed},
		"exit 0 of a long-lived form": {"--input-format stream-json | cat", awaitGo, syscall.SIGUSR1, report.Exited},
		"a retry at once":             {"| cat", "cat begin; " + awaitGo, syscall.SIGKILL, report.Killed},
		"an ending of the wrapper's":  {"", "echo '" + wrappersError + "'; " + awaitGo, syscall.SIGKILL, report.Killed},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			retry := "./claude 'cat turn'"
			if strings.HasPrefix(c.then, "cat begin") {
				c.then, retry = "./claude '"+c.then+"; cat end'", ":"
			}
			run := s.Start("run", "--", "sh", "-c", "./claude '"+inTurn+"' "+c.filter+"; "+c.then+"; "+retry+"; "+awaitGo)
			awaitPipeline(s).Signal(c.signal)
			wantInterrupted(s, c.reason)
			s.Do("postmortem").Want(0, "turn_interrupted")
			s.Write("go", "")
			s.Await(sandbox.Running)
			s.AwaitFile(".clawguest/guest.log", "another agent has taken the place")
			s.Write("go", "")
			run.Wait().Want(0)
			s.Expect(sandbox.Is(report.StatusStopped, ""))
			s.ExpectRaised(report.TurnInterrupted)
		})
	}
}

func TestADeathStandsIfTheWrapperEndsWithoutAnotherAgent(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--", "sh", "-c", "./claude '"+inTurn+"'; "+awaitGo+"; sleep 1000 & echo $! >job")
	awaitAgent(s).Signal(syscall.SIGKILL)
	wantInterrupted(s, report.Killed)
	s.Write("go", "")
	run.Wait().Want(0)
	if doc := s.Status(); doc.Status != report.StatusStopped || !slices.Contains([]report.Class{report.Killed, report.Vanished}, doc.Failure.Class) {
		t.Errorf("the status is %+v", doc)
	}
	equal(t, "the wrapper's job living", pidIn(s, "job").Alive(), true)
}

func TestADeathBetweenTurnsShowsUntilThereIsAnotherAgent(t *testing.T) {
	s := parallel(t)
	// This wrapper is slow to collect its child, so any kernel tells how that ended.
	s.Start("run", "--", "sh", "-c", "(./claude 'echo $$ >agent; cat turn; sleep 1000' & exec sleep 1000) & "+awaitGo+"; ./claude '"+awaitGo+"'")
	agent := awaitAgent(s)
	time.Sleep(500 * time.Millisecond)
	agent.Signal(syscall.SIGKILL)
	s.Await(sandbox.Is(report.StatusStarting, report.Killed))
	s.Write("go", "")
	s.Await(sandbox.Running)
}

func TestAWrapperMayKillItsAgentAfterEachTurn(t *testing.T) {
	s := parallel(t)
	// The kill must follow the turn at once, so the shell prints the end itself.
	run := s.Start("run", "--", "sh", "-c", "./claude '"+inTurn+`; echo "$(cat end)"; kill -9 $$'; sleep 2`)
	awaitAgent(s)
	s.Write("go", "")
	run.Wait().Want(0)
	s.ExpectRaised()
}

func TestAFilterMayDropTheEndOfAGoodTurn(t *testing.T) {
	t.Parallel()
	const agent, filter = "./claude '" + inTurn + "; cat end'", "grep --line-buffered -v result"
	for name, script := range map[string]string{
		"the last command":          agent + " | " + filter,
		"before another command":    agent + " | " + filter + "; sleep 1",
		"a filter that starts late": "cat turn; mkfifo pipe; " + agent + " 1<>pipe & sleep 1; (exec " + filter + " <pipe); wait",
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			run := s.Start("run", "--", "sh", "-c", script)
			s.AwaitFile(".clawguest/guest.log", fmt.Sprintf("filters on the output of process %d: 1", awaitAgent(s).PID))
			s.Write("go", "")
			run.Wait().Want(0)
			if testenv.KernelTellsStatus() { // Otherwise nothing shows that the agent ended well.
				s.ExpectRaised()
			}
		})
	}
}
