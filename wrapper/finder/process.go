package finder

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

// Process is the agent's own process, whose parent is a wrapper or a launcher.
type Process struct {
	proc.ID
	Since time.Time
	// Done is closed when it has ended, after Status, StatusKnown and EndedAt are set.
	Done chan struct{}
	// StatusKnown is false if only its parent got the status, as is usual before Linux 6.15.
	Status      syscall.WaitStatus
	StatusKnown bool
	EndedAt     time.Time
	// Died says that its end was found to be a death.
	Died atomic.Bool

	// direct says that its stdout is the command's own, so that no wrapper can be holding back what it printed.
	direct bool
}

// follow watches a process until ctx ends. stdout is what the command was given, or nil.
func follow(ctx context.Context, stat proc.Stat, stdout os.FileInfo) *Process {
	p := &Process{ID: stat.ID, Since: time.Now().Add(-stat.Age()), Done: make(chan struct{})}
	if own, err := os.Stat(fmt.Sprintf("/proc/%d/fd/1", stat.PID)); err == nil && stdout != nil {
		p.direct = os.SameFile(own, stdout)
	}
	stat.Follow(ctx, func(status syscall.WaitStatus, known bool) {
		p.Status, p.StatusKnown, p.EndedAt = status, known, time.Now()
		close(p.Done)
	})
	return p
}

// Healthy reports whether the process is alive and not on its way out.
func (p *Process) Healthy() bool {
	stat, err := proc.Look(p.PID)
	return err == nil && stat.ID == p.ID && !stat.Dead && !stat.Dying
}

func (p *Process) failed() bool { return p.StatusKnown && p.Status != 0 }

func (p *Process) signalled() bool { return p.StatusKnown && p.Status.Signaled() }

// IsCrash reports whether a signal is one that a program's own fault raises.
func IsCrash(signal syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{
		syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGSEGV,
		syscall.SIGSYS, syscall.SIGTRAP, syscall.SIGXCPU, syscall.SIGXFSZ,
	}, signal)
}
