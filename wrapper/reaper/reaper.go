// Package reaper starts this process's children and collects their exits, and those of their orphans.
package reaper

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
)

// Reaper owns every wait in this process, since a second waiter would steal exit
// statuses from the first. Once one exists, commands go through [Reaper.Run].
type Reaper struct {
	// mu is held from a fork until its pid is in waiting, so that no exit is missed.
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
	oom     oomBias
	// stopped, if set, is told of each signal that stops a child.
	stopped func(pid int, by syscall.Signal)
	// InheritedChildren says that this process had children before it became a supervisor, as after `tee log & exec clawguest`.
	InheritedChildren bool
}

// The returns this process's reaper, starting it on the first call.
var The = sync.OnceValue(func() *Reaper {
	r := &Reaper{waiting: map[int]chan<- syscall.WaitStatus{}}
	r.InheritedChildren = unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for {
			r.reap()
			<-exits
		}
	}()
	return r
})

// reap collects every child that has ended, orphans too, as PID 1 or a subreaper must.
func (r *Reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		ended, waited := r.waiting[pid]
		switch {
		case waited && !status.Stopped():
			delete(r.waiting, pid)
			ended <- status
		case waited && r.stopped != nil:
			r.stopped(pid, status.StopSignal())
		}
	}
}

// OnStop sets a function to call with each child that stops, and the signal that stopped it. The function must not block.
func (r *Reaper) OnStop(stopped func(pid int, by syscall.Signal)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = stopped
}

// Start starts cmd, and returns a channel that gets its exit status.
func (r *Reaper) Start(cmd *exec.Cmd) (proc.ID, <-chan syscall.WaitStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.oom.asChild()()
	if err := cmd.Start(); err != nil {
		return proc.ID{}, nil, err
	}
	ended := make(chan syscall.WaitStatus, 1)
	r.waiting[cmd.Process.Pid] = ended
	// The child cannot be reaped before mu is released, so this is the child.
	stat, err := proc.Look(cmd.Process.Pid)
	if err != nil {
		log.Printf("cannot read the start time of a new process: %v", err)
	}
	return proc.ID{PID: cmd.Process.Pid, Started: stat.Started}, ended, nil
}

// Started reports whether any of the pids is a child that someone is waiting for.
func (r *Reaper) Started(pids ...int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(pids, func(pid int) bool { return r.waiting[pid] != nil })
}

// commandGrace bounds each wait for a command that was killed or has ended: one
// stuck on a dead mount cannot die, and a descendant may hold its pipes.
const commandGrace = 500 * time.Millisecond

// Run is cmd.Run, with the command's whole process group killed when ctx ends.
func (r *Reaper) Run(ctx context.Context, cmd *exec.Cmd) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	cmd.WaitDelay = commandGrace
	id, ended, err := r.Start(cmd)
	if err != nil {
		return err
	}
	select {
	case status := <-ended:
		if status != 0 {
			err = ExitError{status}
		}
	case <-ctx.Done():
		_ = syscall.Kill(-id.PID, syscall.SIGKILL)
		err = ctx.Err()
		select {
		case <-ended:
		case <-time.After(commandGrace):
			log.Printf("cannot end process %d, which SIGKILL has not ended", id.PID)
			return err
		}
	}
	// The status is taken already, so this only finishes copying the output.
	_ = cmd.Wait()
	return err
}

// ExitError is the error of a command that did not exit with 0.
type ExitError struct{ Status syscall.WaitStatus }

// ExitCode is -1 after a signal, as in os/exec.
func (e ExitError) ExitCode() int { return e.Status.ExitStatus() }

func (e ExitError) Error() string {
	if e.Status.Signaled() {
		return "signal: " + e.Status.Signal().String()
	}
	return fmt.Sprintf("exit status %d", e.ExitCode())
}
