package finder

import (
	"context"
	"fmt"
	"log"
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
	// Judged says that its end was found to be no death, or that the death has been explained.
	Judged atomic.Bool

	// filters are the processes of the pipeline from its stdout to the command's, or nil until such a pipeline is found.
	filters atomic.Pointer[proc.Table]
}

// follow watches a process until ctx ends.
func follow(ctx context.Context, stat proc.Stat) *Process {
	p := &Process{ID: stat.ID, Since: time.Now().Add(-stat.Age()), Done: make(chan struct{})}
	stat.Follow(ctx, func(status syscall.WaitStatus, known bool) {
		p.Status, p.StatusKnown, p.EndedAt = status, known, time.Now()
		close(p.Done)
	})
	return p
}

// trace looks in the tree for the pipeline from the process to stdout, unless that is known. A shell starts
// the parts of a pipeline one by one, so the first look may be too early.
func (p *Process) trace(stat proc.Stat, tree proc.Table, stdout os.FileInfo) {
	if p.filters.Load() != nil {
		return
	}
	if filters, traced := tracePipeline(stat, tree, stdout); traced {
		p.filters.Store(&filters)
		log.Printf("filters on the output of process %d: %d", p.PID, len(filters))
	}
}

// tracePipeline returns the processes that read a writer's stdout as their stdin, and so on, and whether that leads to end.
func tracePipeline(writer proc.Stat, tree proc.Table, end os.FileInfo) (filters proc.Table, traced bool) {
	stream := func(p proc.Stat, fd int) os.FileInfo {
		info, _ := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", p.PID, fd)) // Nil is the same file as nothing.
		return info
	}
	for writers := (proc.Table{writer}); len(writers) > 0; writers = writers[1:] {
		stdout := stream(writers[0], 1)
		if os.SameFile(stdout, end) {
			traced = true
		} else if stdout != nil && stdout.Mode().Type() == os.ModeNamedPipe {
			readers := tree.Filter(func(p proc.Stat) bool { return !filters.Has(p.ID) && os.SameFile(stream(p, 0), stdout) })
			writers, filters = append(writers, readers...), append(filters, readers...)
		}
	}
	return filters, traced
}

// outputArrived reports whether all that a process printed has reached the command's stdout, now that it has ended. A wrapper may otherwise be holding some back.
func (p *Process) outputArrived() bool {
	filters := p.filters.Load()
	return filters != nil && !slices.ContainsFunc(*filters, proc.Stat.Alive)
}

// EndedWellBehindFilter reports whether the process exited with 0, and its output has passed through filters, which may have dropped the end of its turn.
func (p *Process) EndedWellBehindFilter() bool {
	select {
	case <-p.Done:
		return p.StatusKnown && p.Status == 0 && p.outputArrived() && len(*p.filters.Load()) > 0
	default:
		return false
	}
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
