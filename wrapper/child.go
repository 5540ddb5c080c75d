package wrapper

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/report"
)

// markVariable is inherited by all that a process starts, so it tells whose an
// orphan was, even one that called setsid.
const markVariable = "CLAWGUEST_PROCESS"

// child is one life of the agent or of a sidecar.
type child struct {
	record
	// status is valid once done is closed, unless the child was adopted.
	status  syscall.WaitStatus
	done    chan struct{}
	adopted bool
}

func (s *Supervisor) start(name string, argv []string, connect func(*exec.Cmd)) (*child, error) {
	c := &child{record: record{Name: name, Mark: rand.Text(), Since: time.Now()}, done: make(chan struct{})}
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // a shell would run it
	}
	cmd.Env = append(slices.Clone(s.Environ), markVariable+"="+c.Mark)
	// A session of its own keeps it safe from signals meant for the guest's group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	connect(cmd)
	id, ended, err := s.reaper.start(cmd)
	if err != nil {
		return nil, err
	}
	_ = cmd.Process.Release() // frees a descriptor; the reaper does the waiting
	c.ID = id
	s.Records.put(c.record)
	go func() {
		c.status = <-ended
		close(c.done)
	}()
	return c, nil
}

// adopt takes over the process of that name that a dead guest left, if it lives.
func (s *Supervisor) adopt(name string) *child {
	left, ok := s.Records.get(name)
	if !ok {
		return nil
	}
	c := &child{record: left, done: make(chan struct{}), adopted: true}
	if !c.Alive() {
		s.sweep(c)
		return nil
	}
	go func() {
		c.Await(context.Background())
		close(c.done)
	}()
	return c
}

// terminate asks the child to end, and kills it after timeout.
func (c *child) terminate(signal syscall.Signal, timeout time.Duration) {
	c.SignalGroup(signal)
	c.SignalGroup(syscall.SIGCONT) // a stopped process handles no other signal
	select {
	case <-c.done:
	case <-time.After(timeout):
		c.SignalGroup(syscall.SIGKILL)
		<-c.done
	}
}

func (c *child) process(state report.ProcessState, restarts int) *report.Process {
	return &report.Process{Name: c.Name, State: state, PID: c.PID, Restarts: restarts, Adopted: c.adopted}
}

// endedBy reports whether the signal ended the child, or the program under a
// shell, which then exits with 128 plus the signal.
func (c *child) endedBy(signal syscall.Signal) bool {
	return !c.adopted && c.exitCode() == 128+int(signal)
}

// exitCode is what a shell would give.
func (c *child) exitCode() int {
	switch {
	case c.adopted:
		return ExitGuest
	case c.status.Signaled():
		return 128 + int(c.status.Signal())
	default:
		return c.status.ExitStatus()
	}
}

func (c *child) evidence() report.Evidence {
	evidence := report.Evidence{UptimeMS: time.Since(c.Since).Milliseconds()}
	switch {
	case c.adopted:
	case c.status.Signaled():
		if evidence.Signal = unix.SignalName(c.status.Signal()); evidence.Signal == "" {
			evidence.Signal = c.status.Signal().String()
		}
	default:
		evidence.ExitCode = new(c.status.ExitStatus())
	}
	return evidence
}

// family finds the child, if it lives, and all that descends from it.
func (s *Supervisor) family(c *child) proc.Table {
	self, _ := proc.Look(os.Getpid())
	// Sessions and pids of a dead guest's time may belong to others by now.
	ownSession := !c.adopted || c.Alive()
	return proc.Scan().Trees(func(p proc.Stat) bool {
		switch {
		case p.PID == self.PID, p.Started < c.Started:
			return false
		case p.Session == c.PID && ownSession:
			return true
		case !c.adopted && p.Parent != self.PID:
			return false // ours hang from the guest, which is a subreaper
		}
		if mark := p.Variable(markVariable); mark != "" {
			return mark == c.Mark
		}
		// An orphan that left its session and cleared its environment is taken for
		// the agent's, except by PID 1, which inherits strangers too.
		return c.Name == report.Agent && p.Parent == self.PID && self.PID != 1 &&
			p.Session != self.Session && !s.reaper.started(p.Session) && !s.reaper.started(p.PID)
	})
}

const (
	// sweepGrace lets git and its like remove their lock files.
	sweepGrace = 300 * time.Millisecond
	// sweepLimit gives up on what cannot be killed, such as a process under sudo.
	sweepLimit = time.Second
	sweepPoll  = 5 * time.Millisecond
)

// sweep ends whatever an ended child left behind.
func (s *Supervisor) sweep(c *child) {
	defer s.Records.remove(c.Name)
	asked := map[proc.ID]bool{}
	for began := time.Now(); time.Since(began) < sweepLimit; time.Sleep(sweepPoll) {
		left := s.family(c)
		if len(left) == 0 {
			return
		}
		for _, p := range left {
			if time.Since(began) > sweepGrace {
				p.Signal(syscall.SIGKILL)
			} else if !asked[p.ID] {
				asked[p.ID] = true
				p.Signal(syscall.SIGTERM)
			}
		}
	}
	// On a starved machine the loop may not have come round to killing.
	for _, p := range s.family(c) {
		p.Signal(syscall.SIGKILL)
	}
}
