// Package sandbox runs the real clawguest and clawguest-hub as an operator would,
// in a scratch home. It is not Go API.
package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/checkouts"
	"github.com/clawguest/clawguest/testenv/vm"
)

// Sandbox is a home folder and an environment that commands run in.
type Sandbox struct {
	T testing.TB
	// Dir is HOME and the working folder. The others are the defaults beneath it.
	Dir, StateDir, Workspace string
	// Program is clawguest.
	Program string
	Env     []string
	// Group, if set, holds what [Sandbox.Start] and [Sandbox.Shell] start.
	Group *cgroups.Group

	user *syscall.Credential
}

// New makes a sandbox with no OpenClaw and no hub. Every kind of agent has Workspace as its workspace.
func New(t testing.TB) *Sandbox {
	t.Helper()
	dir := testenv.ScratchHome(t)
	s := at(t, dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), testenv.Tag(dir)})
	s.Setenv("CLAWGUEST_WORKSPACE=" + s.Workspace)
	return s
}

func at(t testing.TB, dir string, env []string) *Sandbox {
	t.Helper()
	s := &Sandbox{
		T: t, Dir: dir, StateDir: filepath.Join(dir, ".clawguest"), Workspace: filepath.Join(dir, ".openclaw", "workspace"),
		Program: vm.Binary(t, "cmd/clawguest"), Env: append(env, testenv.RaceOptions(dir)),
	}
	testenv.Must(t, os.MkdirAll(s.Workspace, 0o700))
	return s
}

// Victim is the path of the program in testenv/victim.
func Victim(t testing.TB) string { return vm.Binary(t, "testenv/victim") }

// nobody is an id with no privilege.
const nobody = 65534

// DropRoot gives the home to an ordinary user, who runs every command from now on.
func (s *Sandbox) DropRoot() {
	s.T.Helper()
	if os.Geteuid() == 0 {
		testenv.Chown(s.T, s.Dir, nobody, nobody)
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// Limit puts what the sandbox starts in a new cgroup.
func (s *Sandbox) Limit(limits cgroups.Limits) { s.Group = cgroups.New(s.T, limits) }

// MountWorkspace puts a tmpfs with those options, such as "size=1m", on the workspace.
func (s *Sandbox) MountWorkspace(options string) {
	s.T.Helper()
	testenv.NeedRoot(s.T, "to mount a small disk")
	testenv.Must(s.T, syscall.Mount("tmpfs", s.Workspace, "tmpfs", 0, options))
	s.T.Cleanup(func() { testenv.Must(s.T, syscall.Unmount(s.Workspace, syscall.MNT_DETACH)) })
}

// Setenv adds variables, each NAME=VALUE.
func (s *Sandbox) Setenv(variables ...string) { s.Env = append(s.Env, variables...) }

// Path is a path in the home.
func (s *Sandbox) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write creates an executable file in the home, and returns its path.
func (s *Sandbox) Write(name, content string) string {
	s.T.Helper()
	path := s.Path(name)
	testenv.Must(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	// A fork while the file is open would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Must(s.T, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// Read returns a file of the home, or "" if there is none.
func (s *Sandbox) Read(name string) string {
	content, _ := os.ReadFile(s.Path(name))
	return string(content)
}

// AwaitFile waits for a file of the home to hold text, and returns all of it.
func (s *Sandbox) AwaitFile(name, text string) string {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		content, err := os.ReadFile(s.Path(name))
		if err == nil && !strings.Contains(string(content), text) {
			err = fmt.Errorf("%s holds %q, without %q", name, content, text)
		}
		return err
	})
	return s.Read(name)
}

// Checkout makes a healthy checkout of a repository such as "acme/api" in the workspace.
func (s *Sandbox) Checkout(name string) string {
	s.T.Helper()
	dir := checkouts.Healthy(s.T, filepath.Join(s.Workspace, filepath.Base(name)), name)
	if s.user != nil {
		testenv.Chown(s.T, dir, nobody, nobody)
	}
	return dir
}

// Exec prepares any program to run in the sandbox.
func (s *Sandbox) Exec(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.Dir, slices.Clone(s.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user, Setsid: true}
	return cmd
}

// Status is what `clawguest status --json` says.
func (s *Sandbox) Status() (doc report.Document) {
	s.T.Helper()
	testenv.Must(s.T, json.Unmarshal([]byte(s.Do("status", "--json").Want(0).Stdout), &doc))
	return doc
}

// Reports is what `clawguest reports` prints.
func (s *Sandbox) Reports() []report.Report {
	s.T.Helper()
	return decodeReports(s.T, s.Do("reports").Want(0).Stdout)
}

func decodeReports(t testing.TB, lines string) (reports []report.Report) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var r report.Report
		testenv.Must(t, json.Unmarshal([]byte(line), &r))
		reports = append(reports, r)
	}
	return reports
}

// Raised lists the class of every failure in the journal, in order.
func (s *Sandbox) Raised() (classes []report.Class) {
	s.T.Helper()
	for _, r := range s.Reports() {
		if r.Failure != nil {
			classes = append(classes, r.Failure.Class)
		}
	}
	return classes
}

// ExpectRaised fails the test unless the journal's failures are just these.
func (s *Sandbox) ExpectRaised(want ...report.Class) {
	s.T.Helper()
	if got := s.Raised(); !slices.Equal(got, want) {
		s.T.Errorf("the journal's failures are %v, want %v", got, want)
	}
}

// Await waits for the local status to meet a condition.
func (s *Sandbox) Await(want Condition) report.Document {
	s.T.Helper()
	return await(s.T, s.Status, want)
}

// Expect fails the test unless the local status meets a condition now.
func (s *Sandbox) Expect(want Condition) report.Document {
	s.T.Helper()
	doc := s.Status()
	if !want(doc) {
		s.T.Fatalf("unexpected status: %s", describe(doc))
	}
	return doc
}

// Kill signals a process that the sandbox started.
func (s *Sandbox) Kill(pid int, signal syscall.Signal) {
	s.T.Helper()
	if pid <= 1 {
		s.T.Fatalf("there is no process %d to signal", pid)
	}
	testenv.Must(s.T, syscall.Kill(pid, signal))
}
