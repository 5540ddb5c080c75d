//go:build real

package guest_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// awaitTrouble waits for a degraded status with that class and reason, and checks that its message holds text.
func awaitTrouble(s *sandbox.Sandbox, class report.Class, reason, text string) {
	s.T.Helper()
	failure := s.Await(func(doc report.Document) bool {
		return sandbox.Is(report.StatusDegraded, class)(doc) && doc.Failure.Reason == reason
	}).Failure
	if !strings.Contains(failure.Message, text) {
		s.T.Errorf("the message %q lacks %q", failure.Message, text)
	}
}

// withOwnTMPDIR gives the sandbox a TMPDIR that is a small file system of its own.
func withOwnTMPDIR(t *testing.T) (s *sandbox.Sandbox, dir string) {
	testenv.NeedRoot(t, "to mount a small disk")
	s = parallel(t)
	dir = s.Path("tmp")
	testenv.Must(t, os.Mkdir(dir, 0o755))
	testenv.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m,mode=1777"))
	t.Cleanup(func() { testenv.Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	s.Setenv("TMPDIR=" + dir)
	return s, dir
}

func TestFullTMPDIR(t *testing.T) {
	s, dir := withOwnTMPDIR(t)
	s.Start("run", "--", "sh", "-c", "cat /dev/zero >$TMPDIR/fill; exec sleep 1000")
	awaitTrouble(s, report.DiskFull, "bytes", "TMPDIR")
	// Emptied, it has less room than would count as low on a large disk.
	testenv.Must(t, os.Remove(dir+"/fill"))
	s.Await(sandbox.Running)
}

func TestReadOnlyTMPDIR(t *testing.T) {
	s, dir := withOwnTMPDIR(t)
	testenv.Must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	s.Start("run", "--", "sleep", "1000")
	awaitTrouble(s, report.DiskFull, "read_only", "TMPDIR")
	testenv.Must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, ""))
	s.Await(sandbox.Running)
}

func TestNoDescriptorsLeft(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--", "sh", "-c", `ulimit -n 64; exec "$0" files`, sandbox.Victim(t))
	awaitTrouble(s, report.PidsExhausted, "descriptors", "64 open files")
}

func TestUserOutOfProcesses(t *testing.T) {
	testenv.NeedRoot(t, "to run as a user who has no other processes")
	t.Parallel()
	s := sandbox.New(t)
	user := 100_000 + os.Getpid()
	testenv.Chown(t, s.Dir, user, user)
	cmd := s.Exec(testenv.Program(t, "prlimit"), "--nproc=100", s.Program, "run", "--", sandbox.Victim(t), "fork")
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}
	run := s.Launch(cmd)
	awaitTrouble(s, report.PidsExhausted, "user_limit", "100 processes")
	run.Signal(syscall.SIGTERM).Wait().Want(143)
}

func TestSuspendedAgent(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))
	s.Kill(agent, syscall.SIGSTOP)
	awaitTrouble(s, report.Unresponsive, "suspended", "SIGSTOP")
	s.Do("restart").Want(0)
	s.Await(sandbox.Running)
}

func TestAgentHeldByADebugger(t *testing.T) {
	testenv.NeedRoot(t, "to trace a process that is not its child")
	s := parallel(t)
	s.Start("run", "--", "sleep", "1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	testenv.Must(t, unix.PtraceAttach(agent))
	awaitTrouble(s, report.Unresponsive, "traced", "debugger")
	testenv.Must(t, unix.PtraceDetach(agent))
	s.Await(sandbox.Running)
}

// A launcher that turns any end of the gateway into exit 1 is how OpenClaw runs with NODE_COMPILE_CACHE set.
func TestAnAgentBeneathTheCommandIsKilledForMemory(t *testing.T) {
	for name, c := range map[string]struct {
		wrapper string
		status  report.Status
		code    int
	}{
		"behind a launcher":               {"%s; exit 1", report.StatusStopped, 1},
		"beneath a wrapper that lives on": {"%s; exec sleep 1000", report.StatusStarting, 143},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Limit(cgroups.Limits{Memory: 1 << 30})
			stubOpenClaw(s, "exit 1")
			// The victim passes for a gateway by its command line, whose last word it never reaches.
			testenv.Must(t, os.Symlink(sandbox.Victim(t), s.Path("node")))
			run, _ := untilOneKill(s, sandbox.Is(c.status, report.OOMKilled),
				"run", "--openclaw", "--", "sh", "-c", fmt.Sprintf(c.wrapper, "./node touch=openclaw grow=500:2000 gateway"))
			s.Do("stop").Want(0)
			run.Wait().Want(c.code)
			s.Expect(sandbox.Is(report.StatusStopped, report.OOMKilled))
			equal(t, "a tool being blamed", slices.Contains(s.Raised(), report.ToolOOMKilled), false)
		})
	}
}
