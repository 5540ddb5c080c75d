package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// child is an agent's process. Nothing waits for it between turns, so one that dies then stays a zombie until the next prompt.
type child struct {
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
}

func start(program string, args ...string) (*child, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &child{cmd, stdin, bufio.NewReader(stdout)}, cmd.Start()
}

func (c *child) send(message object) error {
	if err := json.NewEncoder(c.stdin).Encode(message); err != nil {
		return fmt.Errorf("I/O error: %w", err)
	}
	return nil
}

// receive decodes the next line and returns it, or returns nil once the process has closed its stdout.
func (c *child) receive(into any) []byte {
	for {
		line, err := c.stdout.ReadBytes('\n')
		if err != nil {
			return nil
		}
		// A member of an unexpected type leaves the others readable.
		if json.Valid(line) {
			_ = json.Unmarshal(line, into)
			return line
		}
	}
}

// hasEnded reports whether the process has ended, and leaves it to be waited for.
func (c *child) hasEnded() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, c.cmd.Process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil || info.Signo != 0
}

// wait returns how the process ended, in Rust's words.
func (c *child) wait() string {
	_ = c.cmd.Wait()
	status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return fmt.Sprintf("signal: %d (%s)", status.Signal(), unix.SignalName(status.Signal()))
	}
	return fmt.Sprint("exit status: ", status.ExitStatus())
}
