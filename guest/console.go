package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/clawguest/clawguest/internal/stdio"
)

// With --detach the command starts itself again in the background. That guest's
// stderr is the log, and a pipe leads back to the command. Down the pipe goes what
// there is to print, then a zero byte and the command's exit code.
const (
	detachedVariable = "CLAWGUEST_DETACHED"
	callerFD         = 3
)

// Console is where a run speaks to people. Writing to it never blocks, because a
// reader that has stalled must not stall the supervisor.
type Console struct {
	lines chan func()
	// extraDescriptors are those beyond stderr that the guest inherited.
	extraDescriptors []int
	// agentOutput belongs to the goroutine that writes, and may be nil.
	agentOutput stdio.Relayed

	mu sync.Mutex
	// caller is the pipe to `run --detach`, until that has been released.
	caller *os.File
	// postponed is what the caller is told just before its release.
	postponed string
}

// NewConsole writes to stderr, and in a detached guest to its caller too.
func NewConsole() *Console {
	c := &Console{lines: make(chan func(), 64)}
	if Detached() {
		syscall.CloseOnExec(callerFD)
		c.caller = os.NewFile(callerFD, "caller")
		_ = os.Unsetenv(detachedVariable)
	}
	c.extraDescriptors = stdio.ExtraDescriptors()
	go func() {
		for write := range c.lines {
			write()
		}
	}()
	return c
}

// Detached reports whether this process is the guest that [Detach] started.
func Detached() bool { return os.Getenv(detachedVariable) == strconv.Itoa(os.Getppid()) }

// Write drops p if stderr is too far behind.
func (c *Console) Write(p []byte) (int, error) {
	text := string(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.caller != nil {
		_, _ = c.caller.WriteString(text)
	}
	c.queue(text)
	return len(p), nil
}

func (c *Console) queue(text string) {
	select {
	case c.lines <- func() { c.print(text) }:
	default:
	}
}

func (c *Console) print(text string) {
	if c.agentOutput != nil {
		c.agentOutput.AwaitStderr()
	}
	_, _ = io.WriteString(stdio.Blocking(os.Stderr), text)
}

// speakAfter has each line wait for the agent's earlier output, which it would otherwise cut in two.
func (c *Console) speakAfter(output stdio.Relayed) {
	select {
	case c.lines <- func() { c.agentOutput = output }:
	default:
	}
}

// Say prints a line in clawguest's name.
func (c *Console) Say(line string) { fmt.Fprintln(c, "clawguest: "+line) }

// sayAside is [Console.Say] for a line that is not about the agent. A waiting `run --detach` gets it
// last, since its own caller may keep only the first lines, which must have the cause of a failure.
func (c *Console) sayAside(line string) {
	text := "clawguest: " + line + "\n"
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.caller != nil {
		c.postponed += text
	}
	c.queue(text)
}

// ForChecklist returns where the checklist goes. A terminal is given as a file, so that it is seen to be one.
func (c *Console) ForChecklist() io.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.caller != nil:
		return c
	case term.IsTerminal(syscall.Stderr):
		return os.Stderr
	default:
		return stdio.Blocking(os.Stderr)
	}
}

// Release lets a waiting `run --detach` return with that exit code.
func (c *Console) Release(exitCode int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.caller != nil {
		_, _ = c.caller.Write(append([]byte(c.postponed), 0, byte(exitCode)))
		c.caller.Close()
		c.caller = nil
	}
}

// ReleaseStreams lets go of all that the guest inherited but stderr, so that nobody waits for its exit.
func (c *Console) ReleaseStreams() {
	stdio.Release(c.extraDescriptors...)
	stdio.ReleaseChannels(os.Stdin, os.Stdout)
}

// ReleaseStderr does that for stderr. Nothing that is said afterwards reaches a pipe.
func (c *Console) ReleaseStderr() {
	c.Flush()
	stdio.ReleaseChannels(os.Stderr)
}

// Flush gives stderr a moment to take what is queued.
func (c *Console) Flush() {
	flushed, timeout := make(chan struct{}), time.After(300*time.Millisecond)
	select {
	case c.lines <- func() { close(flushed) }:
	case <-timeout:
		return
	}
	select {
	case <-flushed:
	case <-timeout:
	}
}

// ErrNotReady says that a detached guest's agent had neither become ready nor failed for good by the deadline.
var ErrNotReady = errors.New("the agent is not ready")

// Detach runs this same command line in the background, and returns what that
// guest says once its agent is ready or has failed, or timeout has passed.
func Detach(logPath string, timeout time.Duration) (said []byte, exitCode int, err error) {
	log, err := stdio.OpenLog(logPath)
	if err != nil {
		return nil, 0, err
	}
	defer log.Close()
	program, err := os.Executable()
	if err != nil {
		return nil, 0, fmt.Errorf("cannot find clawguest's own program: %w; check that /proc is mounted", err)
	}
	answers, caller, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer answers.Close()
	if err := answers.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return nil, 0, err
	}
	stdio.WithholdExtraDescriptors() // Daytona's exec waits for every holder of its pipes.
	guest := &exec.Cmd{
		Path: program, Args: os.Args, Env: append(os.Environ(), detachedVariable+"="+strconv.Itoa(os.Getpid())),
		Stdout: log, Stderr: log, ExtraFiles: []*os.File{caller}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = guest.Start()
	caller.Close()
	if err != nil {
		return nil, 0, fmt.Errorf("cannot start the guest in the background: %w", err)
	}
	answer, err := io.ReadAll(answers)
	said, code, _ := bytes.Cut(answer, []byte{0})
	if len(code) != 1 && errors.Is(err, os.ErrDeadlineExceeded) {
		return said, 0, ErrNotReady
	}
	if len(code) != 1 {
		return said, 0, errors.New("the guest died before its agent was ready; see clawguest status and " + logPath)
	}
	return said, int(code[0]), nil
}
