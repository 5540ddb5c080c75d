package wrapper

// This file keeps the shell's job control working. The shell knows only the guest, so the guest must
// suspend itself when the agent is suspended, and must give the agent the terminal in the foreground.

import (
	"context"
	"log"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/wrapper/signals"
)

const (
	// suspendPatience is how long after Ctrl-Z an agent may take to suspend itself.
	suspendPatience = 5 * time.Second
	// A new command's process group is checked at intervals that double from firstGroupCheck to lastGroupCheck.
	firstGroupCheck, lastGroupCheck = 5 * time.Millisecond, 3 * time.Second
)

// suspension remembers a request to suspend the job, until the agent obeys it.
type suspension struct {
	mu      sync.Mutex
	askedAt time.Time
}

// followStop suspends the guest if it was job control that stopped that child.
// If anything else stops the agent, the guest keeps running to report that.
func (s *Supervisor) followStop(pid int, by syscall.Signal) {
	s.suspension.mu.Lock()
	defer s.suspension.mu.Unlock()
	if time.Since(s.suspension.askedAt) > suspendPatience && (by != syscall.SIGTSTP || !hasTerminal()) {
		return
	}
	// The stop can overtake the guest's own Ctrl-Z, and is then left to [Supervisor.Signal].
	if s.processes.unhandledInGroup(syscall.SIGTSTP) {
		return
	}
	// It can also come second, when the job has been suspended and continued already.
	if stat, _ := proc.Look(pid); stat.Stopped {
		s.suspendWithAgent()
	}
}

// suspendWithAgent suspends the guest, so that the shell takes the terminal back, unless the agent still runs. The caller holds the lock.
func (s *Supervisor) suspendWithAgent() {
	if agent := s.agent.Load(); agent != nil && !s.Isolate {
		if stat, _ := s.processes.stat(agent.ID); !stat.Stopped {
			return
		}
	}
	s.suspension.askedAt = time.Time{}
	signals.Suspend()
}

func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err == nil {
		terminal.Close()
	}
	return err == nil
}

// followGroup gives the terminal to a new command that moves to a process group of its own, as timeout(1) does.
// Without the guest, that command would already lead the job's group, and so would keep the terminal.
func (s *Supervisor) followGroup(ctx context.Context) {
	if s.Isolate || unix.Getpgrp() != os.Getpid() || !hasTerminal() {
		return
	}
	for pause := firstGroupCheck; pause <= lastGroupCheck && s.clock.sleep(ctx, pause); pause *= 2 {
		s.passTerminal()
	}
}

// passTerminal gives the terminal to a command that leads a process group of its own, if the guest's job is in the foreground.
func (s *Supervisor) passTerminal() {
	agent := s.agent.Load()
	if agent == nil || s.Isolate || unix.Getpgrp() != os.Getpid() {
		return
	}
	stat, alive := s.processes.stat(agent.ID)
	if !alive || stat.Group != agent.PID || stat.Session == agent.PID {
		return
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return
	}
	defer terminal.Close()
	if foreground, _ := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP); foreground != os.Getpid() {
		return
	}
	if err := unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPGRP, agent.PID); err != nil {
		log.Printf("cannot give the agent the terminal: %v", err)
	}
	s.processes.signalGroup(agent.ID, syscall.SIGCONT) // It may have been stopped for using the terminal.
}
