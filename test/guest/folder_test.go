package guest_test

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// deleteFolder is shell code that deletes the state folder. One rm fails if the guest saves a file meanwhile.
const deleteFolder = "until rm -rf .clawguest; do :; done"

func TestTheFolderComesBackUnderARun(t *testing.T) {
	for name, damage := range map[string]string{
		"deleted":     deleteFolder,
		"emptied":     "rm -rf .clawguest/*",
		"moved":       "mv .clawguest elsewhere",
		"truncated":   ": > .clawguest/journal.jsonl",
		"overwritten": "tr -c '\\n' x < .clawguest/journal.jsonl > garbage; cat garbage > .clawguest/journal.jsonl",
		"rolled back": "cp saved/* .clawguest",
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Do("run", "--", "true").Want(0)
			s.Shell("cp -r .clawguest saved").Wait().Want(0)
			run := s.Start("run", "--", "sleep", "1000")
			agent := sandbox.AgentPID(s.Await(sandbox.Running))
			before := s.Reports()

			s.Shell(damage).Wait().Want(0)
			s.Do("run", "--detach", "--", "sleep", "1000").Want(0, "nothing was started")
			s.Expect(sandbox.Running)
			equal(t, "reports", len(s.Reports()), len(before))

			// Only the folder can tell the next guest of the agent.
			run.Signal(syscall.SIGKILL).Wait()
			s.Do("run", "--detach", "--", "sleep", "1000").Want(0)
			equal(t, "agent", sandbox.AgentPID(s.Expect(sandbox.Running)), agent)

			s.Shell(damage).Wait().Want(0)
			s.Do("stop").Want(0, "stopped")
			equal(t, "the agent lives", alive(agent), false)
			s.Expect(sandbox.Is(report.StatusStopped, ""))
		})
	}
}

func TestTheFolderComesBackUnasked(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))
	s.Shell(deleteFolder).Wait().Want(0)
	s.AwaitFile(".clawguest/processes.json", strconv.Itoa(agent))
	s.AwaitFile(".clawguest/journal.jsonl", "run_started")
}

func TestAPausedGuestVouchesForNothing(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))
	run.Signal(syscall.SIGSTOP)
	s.Kill(agent, syscall.SIGKILL)
	equal(t, "terminal", s.Await(sandbox.Is(report.StatusOffline, report.GuestLost)).Terminal, false)
	s.Do("status", "--check").Want(1)
	s.Do("gate", "--agent").Want(1, "the guest went silent")
	s.Do("restart").Want(1, "kill -CONT")
	run.Signal(syscall.SIGCONT).Wait().Want(137)
}

func TestStopResumesAPausedGuest(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	run.Signal(syscall.SIGSTOP)
	s.Await(sandbox.Has(report.GuestLost))
	s.Do("stop").Want(0)
	s.Expect(sandbox.Is(report.StatusStopped, ""))
}

func TestStopReturnsThoughANewRunFollowsAtOnce(t *testing.T) {
	s := parallel(t)
	s.Shell(fmt.Sprintf("for run in 1 2 3 4; do %s run -- sleep 1000; done", s.Program))
	last := 0
	for range 3 {
		last = sandbox.AgentPID(s.Await(func(doc report.Document) bool { return doc.Ready() && sandbox.AgentPID(doc) != last }))
		s.Do("stop").Want(0)
		equal(t, "the agent lives", alive(last), false)
	}
}

func TestAShellWithoutTheSandboxIDSeesTheDeath(t *testing.T) {
	s := parallel(t)
	bare := slices.Clone(s.Env)
	s.Setenv("DAYTONA_SANDBOX_ID=one")
	s.Do("run", "--", "sh", "-c", "kill -9 $$").Want(137)
	s.Env = bare
	s.Do("gate").Want(0)
	s.Expect(sandbox.Is(report.StatusStopped, report.Killed))
	s.Setenv("DAYTONA_SANDBOX_ID=one")
	s.Expect(sandbox.Is(report.StatusStopped, report.Killed))
	s.Setenv("DAYTONA_SANDBOX_ID=two")
	s.Expect(sandbox.Is(report.StatusIdle, ""))
}

func TestAGateBesideAPausedGuestIsRecordedWhenItGoesOn(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	run.Signal(syscall.SIGSTOP)
	s.Await(sandbox.Has(report.GuestLost))
	s.Do("gate", "--tool", "no-such-tool").Want(1, "records this when it goes on")
	run.Signal(syscall.SIGCONT)
	s.Await(sandbox.Has(report.ToolMissing))
}
