package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

// Process is a command that has been started.
type Process struct {
	PID int

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string
	ended          chan struct{}
}

// Result is how a command ended.
type Result struct {
	// Code is 128 plus the signal for a process that one ended.
	Code           int
	Stdout, Stderr string

	t    testing.TB
	args []string
}

// Do runs clawguest to its end, outside any [Sandbox.Group].
func (s *Sandbox) Do(args ...string) Result {
	s.T.Helper()
	return s.Launch(s.Exec(s.Program, args...)).Wait()
}

// Start starts clawguest, in the sandbox's group if it has one.
func (s *Sandbox) Start(args ...string) *Process {
	s.T.Helper()
	return s.Launch(s.confine(s.Exec(s.Program, args...)))
}

// Shell starts a script in which $CLAWGUEST is the program.
func (s *Sandbox) Shell(script string) *Process {
	s.T.Helper()
	cmd := s.Exec("/bin/sh", "-c", script)
	cmd.Env = append(cmd.Env, "CLAWGUEST="+s.Program)
	return s.Launch(s.confine(cmd))
}

func (s *Sandbox) confine(cmd *exec.Cmd) *exec.Cmd {
	if s.Group != nil {
		return s.Group.Enter(cmd)
	}
	return cmd
}

// Launch starts a command from [Sandbox.Exec]. Output that has nowhere else to go is
// kept in files, which unlike pipes make nobody wait for a descendant.
func (s *Sandbox) Launch(cmd *exec.Cmd) *Process {
	s.T.Helper()
	p := &Process{t: s.T, cmd: cmd, ended: make(chan struct{})}
	capture := func(path *string) *os.File {
		file, err := os.CreateTemp(s.Dir, ".output-")
		testenv.Must(s.T, err)
		*path = file.Name()
		return file
	}
	stdout, stderr := capture(&p.stdout), capture(&p.stderr)
	defer stdout.Close()
	defer stderr.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}
	testenv.Must(s.T, cmd.Start())
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		close(p.ended)
	}()
	s.T.Cleanup(func() {
		if s.T.Failed() && p.Alive() {
			output := p.Output()
			s.T.Logf("the end of the output of %v:\n%s", cmd.Args, output[max(0, len(output)-3000):])
		}
	})
	return p
}

// Alive reports whether the process has yet to end.
func (p *Process) Alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Signal signals the process, and returns it.
func (p *Process) Signal(signal syscall.Signal) *Process {
	p.t.Helper()
	testenv.Must(p.t, p.cmd.Process.Signal(signal))
	return p
}

// Output is stdout and then stderr, so far.
func (p *Process) Output() string { return contents(p.stdout) + contents(p.stderr) }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(testenv.Patience):
		p.t.Fatalf("%v has not ended", p.cmd.Args)
	}
	result := Result{Code: p.cmd.ProcessState.ExitCode(), Stdout: contents(p.stdout), Stderr: contents(p.stderr), t: p.t, args: p.cmd.Args}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Code = 128 + int(status.Signal())
	}
	return result
}

func contents(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// Want ends the test unless the command gave that exit code and printed each text.
func (r Result) Want(code int, texts ...string) Result {
	r.t.Helper()
	output := r.Stdout + r.Stderr
	shown := output[max(0, len(output)-4000):]
	if r.Code != code {
		r.t.Fatalf("%q exited with %d, want %d:\n%s", r.args, r.Code, code, shown)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			r.t.Fatalf("%q did not print %q:\n%s", r.args, text, shown)
		}
	}
	return r
}
