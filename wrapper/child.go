package wrapper

import (
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

// child is one process of the agent or of a sidecar, or the agent's core.
type child struct {
	record
	// adopted marks a process that an earlier guest started, and warned that this has been reported.
	adopted, warned bool
	// done is closed when the process has ended, after status and endedAt are set.
	done    chan struct{}
	status  syscall.WaitStatus
	endedAt time.Time
	// statusLost marks a core whose exit status only its parent got. It is set before done is closed.
	statusLost bool
	// ready says that the agent has been ready.
	ready atomic.Bool
	// core is the agent's latest core, which may have ended, or nil.
	core atomic.Pointer[child]
}

// setEnded records the end of the process. An adopted one has no status.
func (c *child) setEnded(status syscall.WaitStatus) {
	c.status, c.endedAt = status, time.Now()
	close(c.done)
}

func (c *child) hasStatus() bool { return !c.adopted && closed(c.done) && !c.statusLost }

// withCore returns the child's core, if it has one that has not ended, and then the child.
func (c *child) withCore() []proc.ID {
	if core := c.core.Load(); core != nil && !closed(core.done) {
		return []proc.ID{core.ID, c.ID}
	}
	return []proc.ID{c.ID}
}

func (c *child) process(state report.ProcessState, restarts int) *report.Process {
	return &report.Process{Name: c.Name, State: state, PID: c.PID, Restarts: restarts, Adopted: c.adopted}
}

// endedBy reports whether the signal ended the child, or the program under a
// shell, which then exits with 128 plus the signal.
func (c *child) endedBy(signal syscall.Signal) bool { return c.exitCode() == 128+int(signal) }

// exitCode returns the code that a shell would give, or ExitGuest if the status is unknown.
func (c *child) exitCode() int {
	switch {
	case !c.hasStatus():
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
	case !c.hasStatus():
	case c.status.Signaled():
		if evidence.Signal = unix.SignalName(c.status.Signal()); evidence.Signal == "" {
			evidence.Signal = c.status.Signal().String()
		}
	default:
		evidence.ExitCode = new(c.status.ExitStatus())
	}
	return evidence
}
