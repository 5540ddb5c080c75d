package guest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestDetachHoldsNoneOfTheCallersPipes(t *testing.T) {
	s := parallel(t)
	// cat ends only when every process that has the pipe has gone.
	s.Shell(`{ "$CLAWGUEST" run --detach -- sh -c 'echo hello; exec sleep 1000' 7>&1; echo "exit $?"; } 2>&1 | cat`).Wait().Want(0, "exit 0")
	agent := sandbox.AgentPID(s.Expect(sandbox.Running))
	s.AwaitFile(".clawguest/agent.log", "hello")

	s.Do("run", "--detach", "--", "sh", "-c", "echo hello; exec sleep 1000").Want(0, "nothing was started")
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
	names := []string{"."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		info, err := os.Stat(s.StateDir + "/" + name)
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
}

// stubOpenClaw gives the sandbox a config, and an openclaw that runs a script and is never ready.
func stubOpenClaw(s *sandbox.Sandbox, script string) {
	s.Write("bin/openclaw", "#!/bin/sh\n"+script+"\n")
	s.Write("bin/node", "#!/bin/sh\necho v24.16.0\n")
	s.Setenv("PATH=" + s.Path("bin") + ":" + os.Getenv("PATH"))
	config := fmt.Sprintf(`{"gateway":{"port":%d},"agents":{"defaults":{"model":"anthropic/a"}}}`, testenv.FreePort(s.T))
	s.Shell("echo '" + config + "' >.openclaw/openclaw.json").Wait().Want(0)
}

func TestDetachHasOneDeadline(t *testing.T) {
	s := parallel(t)
	// Each start ends inside the deadline, and the restarts would go on for hours.
	stubOpenClaw(s, "sleep 0.3; exit 1")
	run := []string{"run", "--detach", "--restart", "on-failure", "--restart-limit", "1000", "--start-timeout", "4s", "--", "openclaw"}
	for range 2 {
		// The command is paused until there is a cause to show, since a busy machine may take longer than the deadline over that.
		command := s.Start(run...)
		s.AwaitFile(".clawguest/guest.log", "run_started")
		command.Signal(syscall.SIGSTOP)
		s.Await(sandbox.Has(report.StartFailed))
		said := command.Signal(syscall.SIGCONT).Wait().Want(125, "was not ready within 4s").Stderr
		if !strings.HasPrefix(said, "clawguest: gateway exited with code 1") || strings.Count(said, "\n") > 4 {
			t.Errorf("the hub would not show the cause in %q", said)
		}
	}
	equal(t, "terminal", s.Status().Terminal, false)
}

func TestARepeatWaitsForAStartInProgress(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--detach", "--start-timeout", "1s", "--wait", "1h", "--file", "staged", "--", "sleep", "1000").Want(125, "was not ready within 1s")
	s.Await(sandbox.Is(report.StatusStarting, ""))
	repeat := s.Start("run", "--detach", "--", "sleep", "1000")
	time.Sleep(time.Second)
	equal(t, "the repeat waiting", repeat.Alive(), true)
	s.Write(".openclaw/workspace/staged", "text")
	repeat.Wait().Want(0, "its agent is ready")
}

func TestARepeatHandsOverTheHubAndTheToken(t *testing.T) {
	s := parallel(t)
	run := []string{"run", "--detach", "--", "sleep", "1000"}
	s.Setenv("CLAWGUEST_ID=c1")
	s.Do(run...).Want(0)
	first, second := sandbox.StartHub(t), sandbox.StartHub(t)

	first.Enrol(s, "grpc", "c1")
	s.Setenv("CLAWGUEST_HUB_TOKEN=cg1_stale")
	s.Do(run...).Want(0, "taken the new hub")
	s.Await(sandbox.Warns("hub_token_refused"))
	first.Enrol(s, "grpc", "c1")
	s.Do(run...).Want(0, "taken the new hub")
	first.Await(t, "c1", func(doc report.Document) bool {
		return sandbox.Running(doc) && !sandbox.Warns("hub_token_refused")(doc)
	})

	second.Enrol(s, "http", "c2")
	s.Do(run...).Want(0, "its id is c1, and not c2")
	second.Enrol(s, "http", "c1")
	s.Do(run...).Want(0, "taken the new hub")
	second.Await(t, "c1", sandbox.Running)
	if said := s.Do(run...).Want(0).Stderr; strings.Contains(said, "hub") {
		t.Errorf("a repeat with the same settings says %q", said)
	}
	testenv.Eventually(t, func() error {
		if got, want := len(second.Reports(t, "c1")), len(s.Reports()); got != want {
			return fmt.Errorf("the hub has %d reports of %d", got, want)
		}
		return nil
	})
}

func TestChoicesThatStopTheGatewayAreWithheld(t *testing.T) {
	s := parallel(t)
	stubOpenClaw(s, `grep -o -e fallbacks\": -e timeoutSeconds\": .openclaw/openclaw.json | wc -l >>starts; exit 1`)
	s.Do("run", "--fallback", "anthropic/b", "--model-timeout", "90s", "--", "openclaw").Want(1)
	equal(t, "the choices at each start", s.Read("starts"), "2\n1\n0\n")
	// They were not the cause, so the next run has them again.
	s.Do("run", "--", "openclaw").Want(1)
	equal(t, "the choices at each start", s.Read("starts"), "2\n1\n0\n2\n1\n0\n")
}

func TestASidecarWithNoProgramFailsTheGate(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--detach", "--sidecar", "bridge=no-such-bridge --token TASK-TEXT", "--", "touch", "started").Want(125, "the program of sidecar bridge is missing")
	doc := s.Expect(sandbox.Is(report.StatusBootstrapFailed, report.ToolMissing))
	equal(t, "the processes", len(doc.Processes), 0)
}

func TestAGatesFailureHasItsTime(t *testing.T) {
	s := parallel(t)
	for _, flag := range []string{"--repo=acme/api", "--agent"} {
		var gate struct{ Failure report.Failure }
		s.Setenv("CLAWGUEST_STATE_DIR=" + s.Path(flag[2:6]))
		testenv.Must(t, json.Unmarshal([]byte(s.Do("gate", "--json", flag).Want(1).Stdout), &gate))
		equal(t, "the time", gate.Failure.At, s.Status().Failure.At)
	}
}
