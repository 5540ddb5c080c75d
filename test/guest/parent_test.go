package guest_test

import (
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestOutputArrivesByteForByte(t *testing.T) {
	s := parallel(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	s.Write("noise", string(noise))
	result := s.Do("run", "--", "sh", "-c", "cat noise; head -c 100000 noise >&2").Want(0)
	if result.Stdout != string(noise) || result.Stderr != string(noise[:100000]) {
		t.Errorf("got %d and %d bytes, or other bytes", len(result.Stdout), len(result.Stderr))
	}
	slow := s.Shell(`"$CLAWGUEST" run -- cat noise | { sleep 1; cat; }`).Wait().Want(0)
	equal(t, "a slow reader getting it all", slow.Stdout == string(noise), true)
}

func TestStdin(t *testing.T) {
	s := parallel(t)
	equal(t, "the default input", s.Shell(`echo hi | "$CLAWGUEST" run -- cat`).Wait().Want(0).Stdout, "hi\n")
	equal(t, "the input with --stdin=false", s.Shell(`echo hi | { "$CLAWGUEST" run --stdin=false -- cat; echo left; cat; }`).Wait().Want(0).Stdout, "left\nhi\n")
	equal(t, "the input with --stdin", s.Shell(`echo hi | "$CLAWGUEST" run --stdin -- cat`).Wait().Want(0).Stdout, "hi\n")
}

func TestNoDescendantIsLeftAfterAKill(t *testing.T) {
	s := parallel(t)
	// Each holds the agent's stdout; the second also ignores SIGTERM and has no mark.
	s.Write("daemon", "#!/bin/sh\ntrap '' TERM\necho $$ >\"$1\"\nexec sleep 1000\n")
	s.Do("run", "--", "sh", "-c", "sleep 1000 & echo $! >a; (setsid env -i ./daemon b &); setsid ./daemon c & "+
		"until [ -s b ] && [ -s c ]; do sleep 0.01; done; kill -9 $$").Want(137)
	for _, name := range []string{"a", "b", "c"} {
		if pid := pidIn(s, name); alive(pid) {
			s.Kill(pid, syscall.SIGKILL)
			t.Errorf("descendant %s lives on", name)
		}
	}
}

func TestASidecarsDaemonOutlivesARestartOfTheAgent(t *testing.T) {
	s := parallel(t)
	s.Write("daemon", "#!/bin/sh\necho $$ >pid\nexec sleep 1000\n")
	s.Write("sidecar", "#!/bin/sh\n(setsid env -i "+testenv.Tag(s.Dir)+" ./daemon &)\n: >orphaned\nexec sleep 1000\n")
	run := s.Start("run", "--sidecar", "bridge=./sidecar", "--", "sleep", "1000")
	daemon := pidIn(s, "pid")
	s.AwaitFile("orphaned", "")
	s.Do("restart").Want(0)
	equal(t, "the daemon living after a restart", alive(daemon), true)
	run.Signal(syscall.SIGTERM).Wait()
	awaitGone(t, daemon)
}

func TestTheAgentInheritsAllButTheHubsSecrets(t *testing.T) {
	s := parallel(t)
	s.Setenv("CLAWGUEST_HUB=http://127.0.0.1:1", "CLAWGUEST_HUB_TOKEN=guest-token-0000")
	const ignore = "trap '' HUP INT PIPE USR1; "
	ignored := s.Shell(ignore + "grep SigIgn /proc/self/status").Wait().Want(0).Stdout
	out := s.Shell(ignore+`exec "$CLAWGUEST" run -- cat /proc/self/status /proc/self/environ`).Wait().
		Want(0, ignored, "SigBlk:\t0000000000000000", "HOME=").Stdout
	if strings.Contains(out, "guest-token-0000") {
		t.Error("the agent has the guest's token")
	}
	const list = "ls /proc/self/fd"
	equal(t, "the agent's descriptors", s.Do("run", "--", "sh", "-c", list).Want(0).Stdout, s.Shell(list).Wait().Stdout)
}

func TestSignalsAreForwarded(t *testing.T) {
	s := parallel(t)
	// If the tests run under nohup, so would the guest, which then rightly ignores SIGHUP.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	run := s.Start("run", "--", "sh", "-c", "for s in HUP USR1 USR2; do trap \"echo $s >>got\" $s; done; trap 'exit 9' INT; : >got; while :; do sleep 0.02; done")
	s.Await(sandbox.Running)
	s.AwaitFile("got", "")
	for name, number := range map[string]syscall.Signal{"HUP": syscall.SIGHUP, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2} {
		run.Signal(number)
		s.AwaitFile("got", name)
	}
	run.Signal(syscall.SIGINT).Wait().Want(9)
	s.ExpectRaised()
}

func TestDaytonasStopIsNoFailure(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"the agent dies of it":      ": >up; exec sleep 1000",
		"the agent exits 143":       "trap 'exit 143' TERM; : >up; while :; do sleep 0.01; done",
		"the agent goes on writing": "trap '' TERM; : >up; while :; do echo working; sleep 0.01; done",
	} {
		t.Run(name, func(t *testing.T) {
			s, hub := parallel(t), sandbox.StartHub(t)
			hub.Enrol(s, "grpc", "c1")
			reader, writer, err := os.Pipe()
			testenv.Must(t, err)
			cmd := s.Exec(s.Program, "run", "--deliver-timeout", "1m", "--restart", "on-failure", "--sidecar", "bridge=sleep 1000", "--", "sh", "-c", script)
			cmd.Stdout, cmd.Stderr = writer, writer
			run := s.Launch(cmd)
			writer.Close()
			doc := s.Await(sandbox.Runs("bridge", 0))
			s.AwaitFile("up", "")

			reader.Close()
			for _, pid := range []int{sandbox.ProcessOf(doc, "bridge").PID, sandbox.AgentPID(doc), run.PID, run.PID} {
				_ = syscall.Kill(pid, syscall.SIGTERM)
			}
			run.Wait()
			s.ExpectRaised()
			hub.Await(t, "c1", sandbox.Is(report.StatusStopped, ""))
		})
	}
}

func TestAStopDuringTheGateStartsNothing(t *testing.T) {
	s := parallel(t)
	run := s.Start("run", "--repo", "acme/api", "--wait", "1h", "--", "sh", "-c", "echo >started")
	s.Await(sandbox.Is(report.StatusStarting, ""))
	run.Signal(syscall.SIGTERM).Wait().Want(143)
	s.Expect(sandbox.Is(report.StatusStopped, ""))
	equal(t, "the agent's trace", s.Read("started"), "")
}

func TestPTY(t *testing.T) {
	s := parallel(t)
	ours, theirs, err := pty.Open()
	testenv.Must(t, err)
	defer ours.Close()
	defer theirs.Close()
	testenv.Must(t, pty.Setsize(ours, &pty.Winsize{Rows: 30, Cols: 100}))
	modes := func() unix.Termios {
		termios, err := unix.IoctlGetTermios(int(theirs.Fd()), unix.TCGETS)
		testenv.Must(t, err)
		return *termios
	}
	before := modes()

	cmd := s.Exec(s.Program, "run", "--pty", "--", "sh", "-c",
		`trap 'stty size >size' WINCH; stty size >size; until read -r line; do :; done; echo "$line" >typed; exit 6`)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr.Setctty = theirs, theirs, true
	run := s.Launch(cmd)
	s.AwaitFile("size", "30 100")
	equal(t, "the terminal being raw", modes().Lflag&unix.ICANON, 0)
	testenv.Must(t, pty.Setsize(ours, &pty.Winsize{Rows: 40, Cols: 120}))
	s.AwaitFile("size", "40 120")
	_, err = ours.WriteString("hello\r")
	testenv.Must(t, err)
	run.Wait().Want(6)
	equal(t, "the input", s.Read("typed"), "hello\n")
	equal(t, "the terminal's modes", modes(), before)
}
