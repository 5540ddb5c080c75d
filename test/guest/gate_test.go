package guest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestGateJSON(t *testing.T) {
	s := parallel(t)
	s.Checkout("acme/api")
	s.Setenv(`ELASTICCLAW_GITHUB_REPOS=[{"repo":"acme/web","permissions":"read"}]`)
	gate := func(code int) (line struct {
		Status  string
		Failure *report.Failure
		Checks  []report.Check
	}) {
		out := s.Do("gate", "--json", "--repo", "acme/api").Want(code).Stdout
		equal(t, "the number of lines", strings.Count(out, "\n"), 1)
		testenv.Must(t, json.Unmarshal([]byte(out), &line))
		return line
	}
	if line := gate(1); line.Status != "fail" || line.Failure.Subject != "repo acme/web" || line.Checks[0].Result != report.Pass {
		t.Errorf("the gate says %+v", line)
	}
	s.Checkout("acme/web")
	if line := gate(0); line.Status != "ok" || line.Failure != nil {
		t.Errorf("the gate says %+v", line)
	}
	s.Expect(sandbox.Is(report.StatusIdle, ""))
}

func TestGateOutputSurvivesTheHub(t *testing.T) {
	s := parallel(t)
	args := []string{"gate", "--tool", "absent", "--env", "ABSENT"}
	for i := range 40 {
		args = append(args, "--repo", fmt.Sprint("acme/service-", i))
	}
	result := s.Do(args...).Want(1)
	if out := result.Stdout + result.Stderr; len(out) > 1200 || strings.Count(out, "\n") > 4 || !strings.HasPrefix(out, "workspace incomplete: ") {
		t.Errorf("the gate printed %d bytes:\n%s", len(out), out)
	}
}

func TestGateOnATerminal(t *testing.T) {
	s := parallel(t)
	s.Checkout("acme/api")
	screen := func(variables ...string) string {
		ours, theirs, err := pty.Open()
		testenv.Must(t, err)
		defer ours.Close()
		cmd := s.Exec(s.Program, "gate", "--repo", "acme/api", "--repo", "acme/web", "--wait", "700ms")
		cmd.Stdout, cmd.Stderr, cmd.Env = theirs, theirs, append(cmd.Env, variables...)
		s.Launch(cmd)
		theirs.Close()
		shown, _ := io.ReadAll(ours) // a terminal ends with EIO
		return string(shown)
	}
	if shown := screen("TERM=xterm"); !strings.Contains(shown, "\x1b[31m") || !strings.Contains(shown, "waiting: missing") || !strings.Contains(shown, "repo acme/api") {
		t.Errorf("the terminal shows %q", shown)
	}
	if shown := screen("TERM=xterm", "NO_COLOR=1"); strings.Contains(shown, "\x1b[31m") {
		t.Errorf("with NO_COLOR the terminal shows %q", shown)
	}
}

func TestGateBesideARun(t *testing.T) {
	s := parallel(t)
	s.Do("gate", "--agent").Want(1, "agent is not running")
	run := s.Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))
	for range 9 {
		s.Do("gate", "--agent", "--repo", "acme/api").Want(1)
	}
	equal(t, "terminal", s.Expect(sandbox.Is(report.StatusWorkspaceIncomplete, report.WorkspaceIncomplete)).Terminal, false)
	s.Do("gate", "--agent", "--tool", "git").Want(0)
	s.Expect(sandbox.Has(report.WorkspaceIncomplete))

	// The run has taken up the repository, though its gate failed.
	dir := s.Checkout("acme/api")
	s.Await(sandbox.Running)
	testenv.Must(t, os.Rename(dir, s.Path("away")))
	s.Await(sandbox.Has(report.WorkspaceIncomplete))
	testenv.Must(t, os.Rename(s.Path("away"), dir))
	equal(t, "the agent", sandbox.AgentPID(s.Await(sandbox.Running)), agent)

	s.Kill(agent, syscall.SIGKILL)
	run.Wait()
	s.Do("gate", "--repo", "acme/api").Want(0)
	s.Do("gate", "--agent", "--repo", "acme/api").Want(1, "killed by SIGKILL")
	s.Expect(sandbox.Is(report.StatusStopped, report.Killed))
}

func TestGateDeliversBeforeItExits(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	for _, scheme := range []string{"grpc", "http"} {
		s := sandbox.New(t)
		hub.Enrol(s, scheme, scheme)
		s.Do("gate", "--repo", "acme/api").Want(1)
		equal(t, "the status by "+scheme, hub.Guest(t, scheme).Status, report.StatusWorkspaceIncomplete)
	}
}

func TestAMuteHubDoesNotFailTheGate(t *testing.T) {
	s := parallel(t)
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer mute.Close()
	s.Setenv("CLAWGUEST_HUB_TOKEN=any")
	for _, scheme := range []string{"grpc", "http"} {
		s.Do("gate", "--hub", scheme+"://"+mute.Addr().String()).Want(0)
	}
}
