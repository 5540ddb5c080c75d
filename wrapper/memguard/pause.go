package memguard

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/statefile"
)

const (
	// pausedFile, in the state folder, lists the paused processes, so that the next guest can resume them if this one dies.
	pausedFile    = "guard-paused.json"
	pausedVersion = 1

	// stopTimeout bounds the wait for a shell to stop, and listTimeout that for the list, while memory is running out.
	stopTimeout, listTimeout = 10 * time.Millisecond, 5 * time.Millisecond
	// starvedStopTimeout replaces stopTimeout for a shell that only lacks a processor. If its job stopped first, it would see
	// that and go on to its next command. Losing the race for memory meanwhile is no worse than having no guard.
	starvedStopTimeout = 2 * time.Second
)

type pausedList struct {
	Version   int       `json:"version"`
	BootID    string    `json:"boot_id"`
	Processes []proc.ID `json:"processes"`
}

// ResumePaused resumes the processes that a dead guest's guard left paused.
func ResumePaused(stateDir string) {
	path := filepath.Join(stateDir, pausedFile)
	list, _ := statefile.Load[pausedList](path, pausedVersion) // A file that cannot be read lists nothing.
	if list.BootID == proc.BootID() {
		resume(list.Processes)
	}
	_ = os.Remove(path) // If it stays, the next guest resumes processes that already run.
}

// resume continues the processes from last to first, so that no parent finds its child stopped.
func resume(ids []proc.ID) {
	for _, id := range slices.Backward(ids) {
		id.Signal(syscall.SIGCONT)
	}
}

// pauser stops processes and resumes them.
type pauser struct {
	stateDir string
	// paused lists the processes that it has stopped, parents first, and listed those that the file holds.
	paused, listed []proc.ID
	// asleep lists those that were asleep when they were stopped, since the last call of [pauser.keepOnly].
	asleep []proc.ID
	// jobs are in paused, and wait for [pauser.pauseJobs].
	jobs []process
	// written is closed when the latest change to the file has been made. It is nil before the first.
	written chan struct{}
}

func (pa *pauser) has(id proc.ID) bool { return slices.Contains(pa.paused, id) }

func (pa *pauser) hasPID(pid int) bool {
	return slices.ContainsFunc(pa.paused, func(id proc.ID) bool { return id.PID == pid })
}

// pause stops a process that has just been read, and the rest of its command above it. So a build starts no further job, and
// a shell with job control does not see its job stop and go on to the next command. [pauser.pauseJobs] must follow.
func (pa *pauser) pause(p process, byPID func(int) process) {
	if pa.has(p.ID) {
		return
	}
	var parent process
	for _, member := range lineage(make([]process, 0, 16), p, byPID) {
		if !pa.has(member.ID) && isPausable(member) {
			pa.paused = append(pa.paused, member.ID)
			if !member.Runnable {
				pa.asleep = append(pa.asleep, member.ID)
			}
			if pa.has(parent.ID) && mayControlJob(parent, member) {
				pa.jobs = append(pa.jobs, member)
			} else {
				_ = syscall.Kill(member.PID, syscall.SIGSTOP) // It may have just ended.
			}
		}
		parent = member
	}
}

// pauseJobs stops each job once its shell has stopped. The shell needs a processor for that, so this comes after the other pauses.
func (pa *pauser) pauseJobs() {
	for _, job := range pa.jobs {
		awaitStop(job.Parent)
		job.Signal(syscall.SIGSTOP)
	}
	pa.jobs = pa.jobs[:0]
}

// isPausable is false for a process that someone else has stopped, which is theirs
// to resume, and for one under a debugger, which would take the signal for a breakpoint.
func isPausable(p process) bool { return !p.Stopped && !p.HasTracer() }

// keepOnly resumes the processes that are not in needed, and sees that the file lists the rest.
func (pa *pauser) keepOnly(needed map[proc.ID]bool) {
	resume(slices.DeleteFunc(slices.Clone(pa.paused), func(id proc.ID) bool { return needed[id] }))
	pa.paused = slices.DeleteFunc(pa.paused, func(id proc.ID) bool { return !needed[id] })
	pa.asleep = pa.asleep[:0]
	switch {
	case len(pa.paused) == 0 && len(pa.listed) > 0:
		pa.listed = nil
		pa.changeFile(os.Remove)
	case slices.ContainsFunc(pa.paused, func(id proc.ID) bool { return !slices.Contains(pa.listed, id) }):
		pa.listed = slices.Clone(pa.paused)
		content, _ := json.Marshal(pausedList{pausedVersion, proc.BootID(), pa.paused}) // It has only numbers and strings.
		pa.changeFile(func(path string) error { return atomicfile.Write(path, content, 0o600) })
	}
}

func (pa *pauser) resumeAll() { pa.keepOnly(nil) }

// changeFile makes the changes in order, and does not let a slow disk hold up the guard.
func (pa *pauser) changeFile(change func(path string) error) {
	previous, done := pa.written, make(chan struct{})
	pa.written = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		if err := change(filepath.Join(pa.stateDir, pausedFile)); err != nil {
			log.Printf("cannot keep the list of paused processes: %v", err)
		}
	}()
	select {
	case <-done:
	case <-time.After(listTimeout):
	}
}

// lineage fills an empty line with the processes to pause with p, the topmost first and p last.
func lineage(line []process, p process, byPID func(int) process) []process {
	// A pid that is reused between two readings could make a loop of parents.
	const deepest = 1000
	line = append(line, p)
	for len(line) < deepest {
		parent := byPID(p.Parent)
		if parent.role == roleOutsider || parent.role == roleAgent && !mayControlJob(parent, p) {
			break
		}
		line, p = append(line, parent), parent
	}
	slices.Reverse(line)
	return line
}

// mayControlJob reports whether the parent could be a shell that runs the child as a job.
func mayControlJob(parent, child process) bool {
	return parent.Threads == 1 && parent.Session == child.Session && parent.Group != child.Group
}

// awaitStop waits for a process that has been sent SIGSTOP to obey it.
func awaitStop(pid int) {
	for began := time.Now(); time.Since(began) < starvedStopTimeout; time.Sleep(time.Millisecond) {
		if stat, err := proc.Look(pid); err != nil || stat.Stopped || !stat.Runnable && time.Since(began) >= stopTimeout {
			return
		}
	}
}

// signal stops or continues a process that pause has stopped, and does nothing to any other.
func (pa *pauser) signal(id proc.ID, signal syscall.Signal) {
	if pa.has(id) {
		id.Signal(signal)
	}
}
