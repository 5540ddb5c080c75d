package guest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// with returns the sandbox as a shell with those variables sees it.
func with(s *sandbox.Sandbox, variables ...string) *sandbox.Sandbox {
	other := *s
	other.Env = slices.Concat(s.Env, variables)
	return &other
}

func named(s *sandbox.Sandbox, id string) *sandbox.Sandbox { return with(s, "CLAWGUEST_ID="+id) }

// awaitRun waits until there is a run with that id, and its agent is ready.
func awaitRun(s *sandbox.Sandbox, id string) report.Document {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		if result := s.Do("status", "--id", id); result.Code != 0 {
			return fmt.Errorf("status says %s", result.Stderr)
		}
		return nil
	})
	return named(s, id).Await(sandbox.Running)
}

func otherRuns(s *sandbox.Sandbox) (ids []string) {
	var doc struct {
		OtherRuns []struct{ ID string } `json:"other_runs"`
	}
	testenv.Must(s.T, json.Unmarshal([]byte(s.Do("status", "--json").Want(0).Stdout), &doc))
	for _, other := range doc.OtherRuns {
		ids = append(ids, other.ID)
	}
	return ids
}

func TestRunsOfOneCommandAtOnceEachRunAndReport(t *testing.T) {
	s := parallel(t)
	hub := sandbox.StartHub(t)
	hub.Enrol(s, "grpc", "c1")
	ids := []string{"c1", "c1~2", "c1~3", "c1~4"}
	for range 2 {
		var started []*sandbox.Process
		for range ids {
			started = append(started, s.Start("run", "--", "sleep", "1000"))
		}
		agents := map[int]bool{}
		for _, id := range ids {
			agent := sandbox.AgentPID(awaitRun(s, id))
			agents[agent] = true
			hub.Await(t, id, func(doc report.Document) bool { return sandbox.Running(doc) && sandbox.AgentPID(doc) == agent })
		}
		equal(t, "the number of agents", len(agents), len(ids))
		equal(t, "the number of other runs", len(otherRuns(s)), len(ids)-1)

		s.Kill(sandbox.AgentPID(named(s, "c1~3").Status()), syscall.SIGKILL)
		s.Do("wait", "--id", "c1~3").Want(1, "killed")
		s.Do("postmortem", "--id", "c1~3").Want(0, "killed")
		hub.Await(t, "c1~3", sandbox.Has(report.Killed))
		s.Do("status", "--check").Want(0, "c1~3", "killed")
		s.Do("stop", "--id", "c1~2").Want(0)
		s.Expect(sandbox.Running)
		s.Do("stop").Want(0, "c1~4 goes on")
		s.Do("stop", "--all").Want(0, "c1~4: stopped")
		for _, run := range started {
			run.Wait()
		}
	}
	folders, err := os.ReadDir(filepath.Join(s.StateDir, "runs"))
	testenv.Must(t, err)
	equal(t, "the folders after two rounds", len(folders), len(ids)-1)
	s.Do("status", "--id", "c1~9").Want(2, "c1~4")
}

func TestARunInsideARunReportsUnderTheOuterToken(t *testing.T) {
	s := parallel(t)
	hub := sandbox.StartHub(t)
	hub.Enrol(s, "http", "c1")
	s.Do("run", "--", s.Program, "run", "--", "sh", "-c", "env; exit 3").Want(3, "CLAWGUEST_ID=c1")
	hub.Await(t, "c1~2", sandbox.Has(report.Exited))
}

func TestAnAgentsCommandsFindItsOwnRun(t *testing.T) {
	s := named(parallel(t), "c1")
	state := "--state-dir=" + s.Path("elsewhere")
	s.Do("run", "--detach", state, "--", "sleep", "1000").Want(0)
	script := fmt.Sprintf(`%s status --json; %[1]s gate --tool no-such-tool; %[1]s status --id c1 --check`, s.Program)
	s.Do("run", state, "--", "sh", "-c", script).Want(0, `{"id":"c1~2"`)
	s.Do("reports", state, "--id", "c1~2").Want(0, "no-such-tool")
	with(s, "CLAWGUEST_STATE_DIR="+s.Path("elsewhere")).ExpectRaised()

	hook := fmt.Sprintf(`echo '{"hook_event_name":"SessionStart","session_id":"a"}' | %s policy hook`, s.Program)
	s.Do("run", state, "--", "sh", "-c", hook).Want(0)
	sessions, _ := filepath.Glob(s.Path("elsewhere/runs/2/hooks/session-*"))
	equal(t, "the hook's files in its run's folder", len(sessions), 1)
}

func TestACommandWithAnotherHomeLeavesTheEnclosingRunAlone(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--", "env", "HOME="+s.Path("scratch"), s.Program, "stop").Want(0, "nothing is running")
}

func TestARunWithItsOwnIDKeepsIt(t *testing.T) {
	s := parallel(t)
	named(s, "a").Do("run", "--detach", "--", "sleep", "1000").Want(0)
	named(s, "b").Do("run", "--detach", "--", "sleep", "1001").Want(0, "--id b")
	equal(t, "the id", named(s, "b").Expect(sandbox.Running).ID, "b")
	s.Do("stop", "--id", "b").Want(0)
	equal(t, "the id", s.Expect(sandbox.Running).ID, "a")
}

func TestOnlyTheSameCommandInTheSamePlaceIsJoined(t *testing.T) {
	s := named(parallel(t), "c1")
	s.Do("run", "--detach", "--", "sleep", "1000").Want(0)
	second := []string{"run", "--detach", "--", "sh", "-c", "echo hello; exec sleep 1000"}
	s.Do(second...).Want(0, "--id c1~2")
	s.AwaitFile(".clawguest/runs/2/agent.log", "hello")
	s.Shell(`mkdir other; cd other; "$CLAWGUEST" run --detach -- sleep 1000`).Wait().Want(0, "--id c1~3")
	// The first folder is free again, and the repeat must still find its run.
	s.Do("stop").Want(0)
	s.Do(second...).Want(0, "nothing was started", "c1~2")
	equal(t, "the other runs", strings.Join(otherRuns(s), " "), "c1~2 c1~3")
}

func TestAnotherCommandLeavesADeadGuestsAgentAlone(t *testing.T) {
	s := named(parallel(t), "c1")
	s.Do("run", "--detach", "--", "sleep", "1001").Want(0)
	run := s.Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(awaitRun(s, "c1~2"))
	run.Signal(syscall.SIGKILL).Wait()

	s.Do("run", "--", "sh", "-c", "echo ran").Want(0, "ran")
	equal(t, "the agent's life", alive(agent), true)
	named(s, "c1~2").Expect(sandbox.Has(report.GuestLost))

	run = s.Start("run", "--", "sleep", "1000")
	equal(t, "the adopted agent", sandbox.AgentPID(awaitRun(s, "c1~2")), agent)
	if said := run.Signal(syscall.SIGKILL).Wait().Stderr; !strings.Contains(said, "not started again") {
		t.Errorf("the run that adopted says %q", said)
	}
	s.Do("stop").Want(0, "c1~2: stopped what an earlier guest left")
	equal(t, "the agent's life", alive(agent), false)
}

func TestRunsWithAStateFolderEachShareNoID(t *testing.T) {
	s := parallel(t)
	hub := sandbox.StartHub(t)
	hub.Enrol(s, "grpc", "c1")
	in := func(folder string) *sandbox.Sandbox { return with(s, "CLAWGUEST_STATE_DIR="+s.Path(folder)) }
	first := in("a").Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(in("a").Await(sandbox.Running))
	in("b").Do("run", "--", "sh", "-c", "exit 3").Want(3)
	hub.Await(t, "c1~2", sandbox.Has(report.Exited))
	hub.Await(t, "c1", sandbox.Running)
	in("b").Do("gate", "--tool", "no-such-tool").Want(1)
	hub.Await(t, "c1~2", sandbox.Has(report.ToolMissing))

	// An agent that has lost its guest keeps its id.
	first.Signal(syscall.SIGKILL).Wait()
	in("c").Do("run", "--", "true").Want(0)
	equal(t, "the id", in("c").Status().ID, "c1~2")

	// The next run with the id reports that death.
	s.Kill(agent, syscall.SIGKILL)
	awaitGone(t, agent)
	in("d").Do("run", "--deliver-timeout", "1m", "--", "true").Want(0)
	hub.Await(t, "c1", func(doc report.Document) bool {
		return doc.LastFailure != nil && doc.LastFailure.Class == report.Vanished
	})
}

func TestAnAgentKeepsItsIDAfterAnotherUsersRunHasDied(t *testing.T) {
	testenv.NeedRoot(t, "to run as two users")
	root, user := sandbox.New(t), parallel(t)
	hub := sandbox.StartHub(t)
	loseGuest := func(s *sandbox.Sandbox) (agent int) {
		hub.Enrol(s, "grpc", "c1")
		guest := s.Start("run", "--", "sleep", "1000")
		agent = sandbox.AgentPID(s.Await(sandbox.Running))
		guest.Signal(syscall.SIGKILL).Wait()
		return agent
	}
	root.Kill(loseGuest(root), syscall.SIGKILL)
	loseGuest(user)

	beside := with(user, "CLAWGUEST_STATE_DIR="+user.Path("other"))
	beside.Do("run", "--", "true").Want(0)
	equal(t, "the id", beside.Status().ID, "c1~2")
}

func TestRunsShareAReadOnlyHome(t *testing.T) {
	s := named(parallel(t), "c1")
	s.Shell("mkdir -m 500 locked").Wait().Want(0)
	s.Setenv("CLAWGUEST_STATE_DIR=" + s.Path("locked/state"))
	s.Start("run", "--", "sleep", "1000")
	first := sandbox.AgentPID(s.Await(report.Document.Ready))
	s.Start("run", "--", "sleep", "1000")
	testenv.Eventually(t, func() error {
		if s.Do("status", "--check", "--id", "c1~2").Code != 0 {
			return fmt.Errorf("the other runs are %q", otherRuns(s))
		}
		return nil
	})
	s.Do("stop", "--all").Want(0, "c1~2: stopped")
	equal(t, "the first agent's life", alive(first), false)
}

func TestTheWorkspaceIsTheCurrentFolder(t *testing.T) {
	s := with(parallel(t), "CLAWGUEST_WORKSPACE=")
	s.Workspace = s.Path("work")
	s.Checkout("acme/api")
	s.Shell("mkdir -p work/api/api/deep; ln -s work/api/api link").Wait().Want(0)
	try := func(folder, flags string, code int, texts ...string) {
		t.Helper()
		s.Shell(fmt.Sprintf(`cd %s; "$CLAWGUEST" gate --no-record %s`, folder, flags)).Wait().Want(code, texts...)
		s.Shell(fmt.Sprintf(`cd %s; "$CLAWGUEST" run %s -- true`, folder, flags)).Wait().Want(125*code, texts...)
	}
	for _, folder := range []string{"work", "work/api", "work/api/api/deep", "link"} {
		try(folder, "--repo acme/api", 0)
	}
	try("work/api", "--repo acme/web", 1, "is missing")
	try("work/api", "--kind command --repo other/api", 1, "another repository")

	// An OpenClaw that is configured here does not mislead the gate.
	s.Shell("echo {} >.openclaw/openclaw.json").Wait().Want(0)
	try("work/api", "--repo acme/api", 0)
	s.Shell(`cd work/api; "$CLAWGUEST" gate --openclaw --repo acme/api`).Wait().Want(1, "repository acme/api is missing")
}

func TestEveryRefusalIsInTheTerminationLog(t *testing.T) {
	s := parallel(t)
	s.Write("bad.yaml", "stop_timout: 3s\ntermination_log: ended\n")
	s.Write("broken.yaml", "tools: [git\ntermination_log: ended\n")
	s.Write("file", "")
	for line, want := range map[string]string{
		"--nope --termination-log ended -- true":                "--nope",
		"--nope 1 stray --termination-log=ended -- true":        "--nope",
		"--termination-log ended --restart always -- true":      "on-failure",
		"--termination-log ended --wait":                        "--wait",
		"--termination-log ended":                               "needs a command",
		"--termination-log ended --hub ftp://hub -- true":       "grpc://",
		"--termination-log ended --config absent -- true":       "absent",
		"--termination-log ended --detach --log file/x -- true": "cannot open the log",
		"--termination-log ended --tool no-such-tool -- true":   "no-such-tool",
		"--config bad.yaml -- true":                             "stop_timout",
		"--config broken.yaml -- true":                          "not valid YAML",
	} {
		s.Do(strings.Fields("run " + line)...).Want(125)
		if got := s.Read("ended"); !strings.Contains(got, want) {
			t.Errorf("after %q the log holds %q", line, got)
		}
		_ = os.Remove(s.Path("ended"))
	}
	s.Do("run", "--nope", "--", "echo", "--termination-log", "ended").Want(125)
	equal(t, "the log that the agent's own flag names", s.Read("ended"), "")
}

func TestOnlyTheHubsSecretsAreWithheld(t *testing.T) {
	s := parallel(t)
	s.Setenv("CLAWGUEST_HUB=http://127.0.0.1:1", "CLAWGUEST_HUB_DATA=data", "ODD=a\nb")
	s.Write("bin/tool", "#!/bin/sh\nenv >"+s.Path("probe")+"; echo 1.0.0\n")
	s.Setenv("PATH=" + s.Path("bin") + ":" + os.Getenv("PATH"))
	variables := func(output string) string {
		all := strings.Split(output, "\x00")
		slices.Sort(all)
		return strings.Join(all, "\n")
	}
	alone := variables(s.Launch(s.Exec("env", "-0")).Wait().Stdout)
	for _, name := range strings.Fields("HUB_TOKEN HUB_SECRET HUB_SECRET_PREVIOUS HUB_DATABASE OPERATOR_TOKEN VIEWER_TOKEN WEBHOOK_SECRET WEBHOOK_URL ELASTICCLAW_TOKEN") {
		s.Setenv("CLAWGUEST_" + name + "=withheld-0000")
	}
	equal(t, "the agent's environment", variables(s.Do("run", "--", "env", "-0").Want(0).Stdout), alone)
	s.Do("run", "--detach", "--tool", "tool>=1", "--sidecar", "side=sh -c 'env >sidecar; exec sleep 1000'", "--", "sleep", "1000").Want(0)
	for _, file := range []string{"probe", "sidecar"} {
		equal(t, "a secret in the environment of the "+file, strings.Contains(s.AwaitFile(file, "HOME="), "withheld-0000"), false)
	}
}
