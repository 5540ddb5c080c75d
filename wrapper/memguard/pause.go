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
)

const (
	// pausedFile, in the state folder, lists the paused processes, so that the next guest can resume them if this one dies.
	pausedFile    = "guard-paused.json"
	pausedVersion = 1

	// stopTimeout bounds the wait for a shell to stop, and listTimeout that for the list, while memory is running out.
	stopTimeout, listTimeout = 10 * time.Millisecond, 5 * time.Millisecond
)

type pausedList struct {
	Version   int       `json:"version"`
	BootID    string    `json:"boot_id"`
	Processes []proc.ID `json:"processes"`
}

// ResumePaused resumes the processes that a dead guest's guard left paused.
func ResumePaused(stateDir string) {
	path := filepath.Join(stateDir, pausedFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return
	}
	var list pausedList
	if json.Unmarshal(content, &list) == nil && list.Version == pausedVersion && list.BootID == proc.BootID() {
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
	// paused lists the processes that it has stopped, parents first.
	paused []proc.ID
	// written is closed when the latest change to the file has been made. It is nil before the first.
	written chan struct{}
}

func (pa *pauser) has(id proc.ID) bool { return slices.Contains(pa.paused, id) }

// pause stops those processes, and the rest of their commands above them. So a build starts no
// further job, and a shell with job control does not see its job stop and go on to the next command.
func (pa *pauser) pause(s *snapshot, processes []process) {
	var added []process
	for _, p := range processes {
		for _, member := range s.lineage(p) {
			if !pa.has(member.ID) && mayPause(member.ID) {
				added, pa.paused = append(added, member), append(pa.paused, member.ID)
			}
		}
	}
	if len(added) == 0 {
		return
	}
	content, _ := json.Marshal(pausedList{pausedVersion, proc.BootID(), pa.paused}) // It has only numbers and strings.
	pa.changeFile(func(path string) error { return atomicfile.Write(path, content, 0o600) })
	for _, p := range added {
		if parent := s.processes[p.Parent]; pa.has(parent.ID) && mayControlJob(parent, p) {
			awaitStop(parent.ID)
		}
		p.Signal(syscall.SIGSTOP)
	}
}

// mayPause is false for a process that someone else has stopped, which is theirs
// to resume, and for one under a debugger, which would take the signal for a breakpoint.
func mayPause(id proc.ID) bool {
	stat, err := proc.Look(id.PID)
	return err == nil && stat.ID == id && !stat.Stopped && !id.HasTracer()
}

func (pa *pauser) resumeAll() {
	if len(pa.paused) > 0 {
		resume(pa.paused)
		pa.paused = nil
		pa.changeFile(os.Remove)
	}
}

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

// lineage returns the processes to pause with p, the topmost first and p last.
func (s *snapshot) lineage(p process) []process {
	line := []process{p}
	for len(line) <= len(s.processes) {
		parent := s.processes[p.Parent]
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

func awaitStop(id proc.ID) {
	for began := time.Now(); time.Since(began) < stopTimeout; time.Sleep(time.Millisecond) {
		if stat, err := proc.Look(id.PID); err != nil || stat.Stopped {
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
