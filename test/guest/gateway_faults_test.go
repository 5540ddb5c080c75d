//go:build real

package guest_test

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAsPID1(t *testing.T) {
	testenv.NeedRoot(t, "to make a pid namespace")
	s := sandbox.New(t)
	// An orphan that nobody reaps stays in /proc as a zombie.
	run := s.Launch(s.Exec(testenv.Program(t, "unshare"), "--pid", "--fork", "--mount-proc", s.Program, "run", "--", "sh", "-c",
		`(sleep 0.1 & echo $! >orphan); while [ -e /proc/$(cat orphan) ]; do sleep 0.02; done; echo $PPID >parent; kill -TERM 1; exec sleep 1000`))
	run.Wait().Want(143)
	equal(t, "the guest's pid", s.Read("parent"), "1\n")
	s.Expect(sandbox.Is(report.StatusStopped, ""))
}

func TestDiskWithNoInodes(t *testing.T) {
	s := sandbox.New(t)
	s.MountWorkspace("size=1g,nr_inodes=3000")
	s.Start("run", "--", "sh", "-c", `cd "$0"; mkdir many; i=0; while true >many/$i; do i=$((i+1)); done 2>/dev/null; exec sleep 1000`, s.Workspace)
	equal(t, "the reason", s.Await(sandbox.Is(report.StatusDegraded, report.DiskFull)).Failure.Reason, "inodes")
	testenv.Must(t, os.RemoveAll(s.Workspace+"/many"))
	s.Await(sandbox.Running)
}

func TestFullStateDiskStillReports(t *testing.T) {
	hub, s := sandbox.StartHub(t), sandbox.New(t)
	hub.Enrol(s, "grpc", "c1")
	s.MountWorkspace("size=64k")
	s.Setenv("CLAWGUEST_STATE_DIR="+s.Workspace+"/state", "CLAWGUEST_WORKSPACE="+s.Dir)
	s.Shell(`cat /dev/zero >.openclaw/workspace/fill; exec "$CLAWGUEST" run -- sh -c 'kill -SEGV $$'`).Wait().Want(139)
	hub.Await(t, "c1", sandbox.Is(report.StatusStopped, report.Crashed))
}

func TestGatewayThatNeverComesUp(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		s := sandbox.WithOpenClaw(t, release.Lean())
		squatter, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.Home.Port))
		testenv.Must(t, err)
		s.RunGateway("--restart", "on-failure").Wait().Want(125)
		equal(t, "the port's owner", s.Expect(sandbox.Is(report.StatusBootstrapFailed, report.PortInUse)).Failure.Evidence.PID, os.Getpid())
		squatter.Close()

		s.Do("run", "--openclaw", "--", "true").Want(0)
		s.Expect(sandbox.Is(report.StatusBootstrapFailed, report.StartFailed))

		s.Home.Set(t, "noSuchKey", true)
		s.RunGateway("--restart", "on-failure").Wait()
		s.Expect(sandbox.Is(report.StatusBootstrapFailed, report.ConfigInvalid))
		s.ExpectRaised(report.PortInUse, report.StartFailed, report.ConfigInvalid)
	})
}

func TestGatewayOutlivesItsGuest(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		s := sandbox.WithOpenClaw(t, release.Lean())
		first := s.RunGateway("--log", "log", "--sidecar", "bridge=sleep 1000")
		equal(t, "the processes of a starting run", len(s.Await(func(doc report.Document) bool { return sandbox.AgentPID(doc) != 0 }).Processes), 1)
		agent := sandbox.AgentPID(s.Await(sandbox.Runs("bridge", 0)))
		first.Signal(syscall.SIGKILL).Wait()

		run := s.RunGateway("--log", "log", "--unresponsive-after", "3s", "--kill-unresponsive", "5s", "--restart", "on-failure")
		equal(t, "the agent", sandbox.AgentPID(s.Await(sandbox.Running)), agent)
		s.Kill(agent, syscall.SIGSTOP)
		s.Await(sandbox.Is(report.StatusDegraded, report.Unresponsive))
		doc := s.Await(sandbox.Runs(report.Agent, 1))
		equal(t, "the reason for the kill", doc.LastFailure.Reason, "unresponsive")

		// Daytona reaches the gateway first, which exits 0.
		before := s.Raised()
		s.Kill(sandbox.AgentPID(doc), syscall.SIGTERM)
		run.Signal(syscall.SIGTERM).Wait()
		s.Expect(sandbox.Is(report.StatusStopped, ""))
		s.ExpectRaised(before...)
	})
}
