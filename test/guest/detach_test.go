package guest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestDetachHoldsNoneOfTheCallersPipes(t *testing.T) {
	s := parallel(t)
	// cat ends only when every holder of the pipe has gone.
	s.Shell(`{ "$CLAWGUEST" run --detach -- sh -c 'echo hello; exec sleep 1000' 7>&1; echo "exit $?"; } 2>&1 | cat`).Wait().Want(0, "exit 0")
	agent := sandbox.AgentPID(s.Expect(sandbox.Running))
	s.AwaitFile(".clawguest/agent.log", "hello")

	s.Do("run", "--detach", "--", "sleep", "1000").Want(0, "nothing was started")
	s.Do("run", "--", "sleep", "1000").Want(125, "nothing was started")
	equal(t, "the agent", sandbox.AgentPID(s.Expect(sandbox.Running)), agent)
	s.Do("stop").Want(0)
	equal(t, "the agent's life", alive(agent), false)
	s.Do("wait").Want(0)
}

func TestDetachReturnsAFailure(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--detach", "--repo", "acme/api", "--", "sleep", "1000").Want(125, "workspace incomplete: ")
	s.Do("run", "--detach", "--", "no-such-program").Want(127, "start_failed")
}

func TestRacingRunsStartOneAgent(t *testing.T) {
	s := parallel(t)
	var runs []*sandbox.Process
	for range 5 {
		runs = append(runs, s.Start("run", "--detach", "--", "sh", "-c", "echo >>lives; exec sleep 1000"))
	}
	for _, run := range runs {
		run.Wait().Want(0)
	}
	equal(t, "the agents started", s.AwaitFile("lives", "\n"), "\n")
}

var loggedRun = []string{"run", "--log", "log", "--sidecar", "bridge=sleep 1000", "--", "sh", "-c", "while :; do echo tick; sleep 0.05; done"}

// abandon leaves an agent and a sidecar whose guest has been killed.
func abandon(s *sandbox.Sandbox) (agent, bridge int) {
	run := s.Start(loggedRun...)
	doc := s.Await(sandbox.Runs("bridge", 0))
	run.Signal(syscall.SIGKILL).Wait()
	return sandbox.AgentPID(doc), sandbox.ProcessOf(doc, "bridge").PID
}

func TestANewRunAdoptsWhatADeadGuestLeft(t *testing.T) {
	s := parallel(t)
	agent, bridge := abandon(s)
	equal(t, "terminal", s.Expect(sandbox.Is(report.StatusOffline, report.GuestLost)).Terminal, true)
	s.Do("status", "--check").Want(1)
	s.Do("wait").Want(1)
	s.AwaitFile("log", s.Read("log")+"tick\n")

	run := s.Start(loggedRun...)
	doc := s.Await(func(doc report.Document) bool { return sandbox.Running(doc) && sandbox.Runs("bridge", 0)(doc) })
	equal(t, "the agent", sandbox.AgentPID(doc), agent)
	equal(t, "the bridge", sandbox.ProcessOf(doc, "bridge").PID, bridge)
	s.Expect(sandbox.Warns("adopted"))

	s.Kill(agent, syscall.SIGKILL)
	run.Wait().Want(125)
	s.Expect(sandbox.Is(report.StatusStopped, report.Vanished))
	equal(t, "the bridge's life", alive(bridge), false)
}

func TestStopEndsWhatADeadGuestLeft(t *testing.T) {
	s := parallel(t)
	agent, bridge := abandon(s)
	s.Do("stop").Want(0, "earlier guest")
	equal(t, "anything living", alive(agent) || alive(bridge), false)
	s.Expect(sandbox.Is(report.StatusStopped, ""))
}

func TestAReusedPIDIsNotAdopted(t *testing.T) {
	s := parallel(t)
	agent, _ := abandon(s)
	s.Kill(agent, syscall.SIGKILL)
	awaitGone(t, agent)
	stranger := s.Launch(s.Exec("sleep", "1000"))
	records := s.Read(".clawguest/processes.json")
	forged := strings.Replace(records, fmt.Sprintf(`"pid":%d,`, agent), fmt.Sprintf(`"pid":%d,`, stranger.PID), 1)
	if forged == records || !json.Valid([]byte(forged)) {
		t.Fatalf("cannot put another pid in %s", records)
	}
	s.Write(".clawguest/processes.json", forged)

	s.Start(loggedRun...)
	doc := s.Await(sandbox.Running)
	if sandbox.AgentPID(doc) == stranger.PID || !stranger.Alive() {
		t.Error("a stranger was taken for the agent")
	}
	equal(t, "the last failure", doc.LastFailure.Class, report.Vanished)
}

func TestTheLogKeepsItsNewestBytes(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--log", "log", "--log-limit", "1MiB", "--", "seq", "2000000").Want(0)
	var stat syscall.Stat_t
	testenv.Must(t, syscall.Stat(s.Path("log"), &stat))
	if used := stat.Blocks * 512; used > 1<<20+64<<10 {
		t.Errorf("the log takes %d bytes of disk", used)
	}
	kept, whole := strings.TrimLeft(s.Read("log"), "\x00"), s.Shell("seq 2000000").Wait().Stdout
	if len(kept) < 1<<20 || !strings.HasSuffix(whole, kept) {
		t.Errorf("the log's %d bytes are not the end of the output", len(kept))
	}
}

func TestStateIsPrivate(t *testing.T) {
	s := parallel(t)
	s.Shell(`umask 0; "$CLAWGUEST" run --detach -- sleep 1000`).Wait().Want(0)
	entries, err := os.ReadDir(s.StateDir)
	testenv.Must(t, err)
	names, sockets := []string{"."}, 0
	for _, entry := range entries {
		if names = append(names, entry.Name()); entry.Type()&os.ModeSocket != 0 {
			sockets++
		}
	}
	equal(t, "the number of sockets", sockets, 1)
	for _, name := range names {
		info, err := os.Stat(s.StateDir + "/" + name)
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
}
