package wrapper

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// child is one process of the agent or of a sidecar, or the agent's own process beneath a wrapper.
type child struct {
	record
	// adopted marks a process that an earlier guest started, and warned that this has been reported.
	adopted, warned bool
	// done is closed when the process has ended, after status and endedAt are set.
	done    chan struct{}
	status  syscall.WaitStatus
	endedAt time.Time
	// statusLost marks a process whose exit status only its parent got. It is set before done is closed.
	statusLost bool
	// ready says that the agent has been ready.
	ready atomic.Bool
	// group is the process group that it began in, and stdout the file that it was given, or nil.
	group  int
	stdout os.FileInfo
	// follower follows the agent's own process beneath this one. It is nil for a sidecar.
	follower *finder.Follower
}

// setEnded records the end of the process. An adopted one has no status.
func (c *child) setEnded(status syscall.WaitStatus) {
	c.status, c.endedAt = status, time.Now()
	close(c.done)
}

func (c *child) hasStatus() bool { return !c.adopted && closed(c.done) && !c.statusLost }

// withInner returns the agent's own process beneath the child, if there is one that has not ended, and then the child.
func (c *child) withInner() []proc.ID {
	if inner := c.follower.Latest(); inner != nil && !closed(inner.Done) {
		return []proc.ID{inner.ID, c.ID}
	}
	return []proc.ID{c.ID}
}

// signal returns the signal that ended the child, or 0.
func (c *child) signal() syscall.Signal {
	if c.hasStatus() && c.status.Signaled() {
		return c.status.Signal()
	}
	return 0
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
		evidence.Signal = unix.SignalName(c.status.Signal())
		if evidence.Signal == "" {
			evidence.Signal = c.status.Signal().String()
		}
	default:
		evidence.ExitCode = new(c.status.ExitStatus())
	}
	return evidence
}
