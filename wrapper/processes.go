package wrapper

import (
	"context"
	"hash/crc32"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

// markVariable holds a random value for each child. Descendants inherit it, so it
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
	start(ctx context.Context, name string, argv []string, connect func(*exec.Cmd)) (*child, error)
	// adopt watches a process that an earlier guest recorded. It may have ended.
	adopt(record) *child
	// follow watches the agent's core, which is another's child, until ctx ends.
	follow(context.Context, proc.Stat) *child
	argv(proc.ID) []string
	// stat describes a process, and reports whether it is alive.
	stat(proc.ID) (stat proc.Stat, alive bool)
	signal(proc.ID, syscall.Signal)
	// signalGroup signals the process group that the process leads.
	signalGroup(proc.ID, syscall.Signal)
	// tree returns the child, if it is alive, and all its descendants.
	tree(*child) proc.Table
	// treeIn is tree for a table that has been read already.
	treeIn(proc.Table, *child) proc.Table
}

// isHealthy reports whether a process is alive and not on its way out.
func isHealthy(p processes, id proc.ID) bool {
	stat, alive := p.stat(id)
	return alive && !stat.Dying
}

// osProcesses implements processes on Linux.
type osProcesses struct {
	reaper  *Reaper
	records *Records
	environ []string
}

func (osProcesses) adopt(r record) *child {
	c := &child{record: r, done: make(chan struct{}), adopted: true}
	go func() {
		c.Await(context.Background())
		c.setEnded(0)
	}()
	return c
}

func (osProcesses) follow(ctx context.Context, core proc.Stat) *child {
	c := &child{record: record{Name: report.Agent, ID: core.ID, Since: time.Now().Add(-core.Age())}, done: make(chan struct{})}
	core.Follow(ctx, func(status syscall.WaitStatus, known bool) {
		c.statusLost = !known
		c.setEnded(status)
	})
	return c
}

func (osProcesses) argv(id proc.ID) []string { return id.Argv() }

func (osProcesses) stat(id proc.ID) (proc.Stat, bool) {
	stat, err := proc.Look(id.PID)
	return stat, err == nil && stat.ID == id && !stat.Dead
}

func (osProcesses) signal(id proc.ID, signal syscall.Signal) { id.Signal(signal) }

func (osProcesses) signalGroup(id proc.ID, signal syscall.Signal) { id.SignalGroup(signal) }

func (o osProcesses) tree(c *child) proc.Table { return o.treeIn(proc.Scan(), c) }

func (o osProcesses) treeIn(table proc.Table, c *child) proc.Table {
	self, _ := proc.Look(os.Getpid())
	// The session id of an adopted process that has ended may have been reused.
	ownSession := !c.adopted || c.Alive()
	return table.Trees(func(p proc.Stat) bool {
		switch {
		case p.PID == self.PID, p.Started < c.Started:
			return false
		case p.Session == c.PID && ownSession:
			return true
		case !c.adopted && p.Parent != self.PID:
			return false // the orphans of our own children are reparented to the guest, a subreaper
		}
		if mark := p.Variable(markVariable); mark != "" {
			return mark == c.Mark
		}
		if limit := p.Limit(markLimit); limit >= leastLimitMark && limit != self.Limit(markLimit) {
			return limit == c.limitMark()
		}
		// Any other orphan that left its session and cleared its environment counts as the
		// agent's, unless the guest is PID 1, which also inherits unrelated processes.
		return c.Name == report.Agent && p.Parent == self.PID && self.PID != 1 &&
			p.Session != self.Session && !o.reaper.started(p.Session) && !o.reaper.started(p.PID)
	})
}
