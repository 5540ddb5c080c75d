package wrapper

import (
	"context"
	"hash/crc32"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/reaper"
	"github.com/clawguest/clawguest/wrapper/signals"
)

// markVariable holds a random value for a child that is marked. Descendants inherit it, so it
// identifies an orphan even after setsid.
const markVariable = "CLAWGUEST_PROCESS"

// A sidecar also carries its mark as a huge value of a limit that Linux keeps and no longer
// enforces. A daemon inherits that even if it clears its environment.
const markLimit, leastLimitMark = unix.RLIMIT_LOCKS, 1 << 40

func (r record) limitMark() int64 { return leastLimitMark + int64(crc32.ChecksumIEEE([]byte(r.Mark))) }

// processes is the supervisor's access to the operating system's processes. Tests replace it.
type processes interface {
	// start records and starts a process. If ctx ends first, it returns an error and
	// runs nothing, or it returns a child that the caller must terminate.
	start(context.Context, launch) (*child, error)
	// adopt watches a process that an earlier guest recorded. It may have ended.
	adopt(record) *child
	// stat describes a process, and reports whether it is alive.
	stat(proc.ID) (stat proc.Stat, alive bool)
	signal(proc.ID, syscall.Signal)
	// ignores reports whether the process ignores the signal.
	ignores(proc.ID, syscall.Signal) bool
	// signalGroup signals the process, and those of its descendants that are in its process group.
	signalGroup(proc.ID, syscall.Signal)
	// reachedGroup reports whether a signal that the guest has just got was sent to its whole process
	// group. groupStopSignal returns the one that has just asked that group to stop, or 0.
	reachedGroup(syscall.Signal) bool
	groupStopSignal() syscall.Signal
	// unhandledInGroup reports whether the group has just been sent a signal that the guest has yet to handle.
	unhandledInGroup(syscall.Signal) bool
	// tree returns the child, if it is alive, and all its descendants.
	tree(*child) proc.Table
	// treeIn is tree for a table that has been read already.
	treeIn(proc.Table, *child) proc.Table
	close()
}

// launch says how to start a process.
type launch struct {
	name string
	argv []string
	// connect sets its streams.
	connect func(*exec.Cmd) (release func())
	// isolate gives it a session of its own, and mark sets markVariable.
	isolate, mark bool
}

// isHealthy reports whether a process is alive and not on its way out.
func isHealthy(p processes, id proc.ID) bool {
	stat, alive := p.stat(id)
	return alive && !stat.Dying
}

// osProcesses implements processes on Linux.
type osProcesses struct {
	reaper  *reaper.Reaper
	records *Records
	environ []string
	// witness is started with the first process that shares the guest's process group.
	witness atomic.Pointer[signals.Witness]
}

func (*osProcesses) adopt(r record) *child {
	stat, _ := proc.Look(r.PID)
	c := &child{record: r, done: make(chan struct{}), adopted: true, group: stat.Group}
	go func() {
		c.Await(context.Background())
		c.setEnded(0)
	}()
	return c
}

func (*osProcesses) stat(id proc.ID) (proc.Stat, bool) {
	stat, err := proc.Look(id.PID)
	return stat, err == nil && stat.ID == id && !stat.Dead
}

func (*osProcesses) signal(id proc.ID, signal syscall.Signal) { id.Signal(signal) }

func (*osProcesses) ignores(id proc.ID, signal syscall.Signal) bool { return id.Ignores(signal) }

func (o *osProcesses) signalGroup(id proc.ID, signal syscall.Signal) {
	leader, alive := o.stat(id)
	switch {
	case !alive:
	case leader.Group == id.PID:
		id.SignalGroup(signal)
	default: // The group is the caller's, and has other members.
		for _, p := range proc.Scan().Trees(func(p proc.Stat) bool { return p.ID == id }) {
			if p.Group == leader.Group {
				p.Signal(signal)
			}
		}
	}
}

func (o *osProcesses) reachedGroup(signal syscall.Signal) bool {
	return o.witness.Load().Reached(signal)
}

func (o *osProcesses) unhandledInGroup(signal syscall.Signal) bool {
	return o.witness.Load().Holds(signal)
}

func (o *osProcesses) groupStopSignal() syscall.Signal { return o.witness.Load().StopSignal() }

func (o *osProcesses) close() { o.witness.Swap(nil).Close() }

func (o *osProcesses) tree(c *child) proc.Table { return o.treeIn(proc.Scan(), c) }

func (o *osProcesses) treeIn(table proc.Table, c *child) proc.Table {
	self, _ := proc.Look(os.Getpid())
	// The session id of an adopted process that has ended may have been reused.
	ownSession := !c.adopted || c.Alive()
	return table.Trees(func(p proc.Stat) bool {
		switch {
		case p.PID == self.PID, p.Started < c.Started:
			return false
		case p.ID == c.ID, p.Session == c.PID && ownSession:
			return true
		case !c.adopted && p.Parent != self.PID:
			return false // the orphans of our own children are reparented to the guest, a subreaper
		}
		if mark := p.Variable(markVariable); mark != "" && mark != os.Getenv(markVariable) {
			return mark == c.Mark
		}
		if limit := p.Limit(markLimit); limit >= leastLimitMark && limit != self.Limit(markLimit) {
			return limit == c.limitMark()
		}
		// Any other orphan counts as the agent's, unless it may be a stranger: the guest's caller may have left it
		// children, and PID 1 inherits orphans from other sessions.
		mayBeStranger := o.reaper.InheritedChildren || self.PID == 1 && p.Session != self.Session
		return c.Name == report.Agent && !c.adopted && !mayBeStranger && !o.reaper.Started(p.Session, p.Group, p.PID)
	})
}
