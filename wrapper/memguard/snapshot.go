package memguard

import (
	"os"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
)

// role says whose a process is, and so what the guard may do to it.
type role int

const (
	// roleOutsider is a process that the guest did not start. It is never touched.
	roleOutsider role = iota
	// roleAgent is the agent's own program, or a wrapper or launcher above it.
	roleAgent
	roleSidecar
	// roleCommand is any other descendant of the process that the guest started.
	roleCommand
)

// process is one process in a snapshot.
type process struct {
	proc.Stat
	role role
	// private is its private memory, in bytes.
	private int64
}

// snapshot is the processes under the memory limit at one moment, by pid.
type snapshot struct {
	at time.Time
	// took is how long the measuring took.
	took      time.Duration
	used      int64
	root      proc.ID
	processes map[int]process
}

// newSnapshot measures every process. previous may be nil.
func newSnapshot(meter *cgroup.Meter, supervised Supervised, previous *snapshot) *snapshot {
	began := time.Now()
	table := proc.LookAll(meter.Members()).Filter(func(p proc.Stat) bool { return p.PID != os.Getpid() })
	s := assignRoles(table, supervised.Sort(table))
	// The sizes are read last, just before the total that they are compared with.
	for _, stat := range table {
		p := s.processes[stat.PID]
		// Most processes are idle, and reading the size costs several times as much as the rest.
		if before, ok := previous.find(p.ID); ok && before.ResidentBytes == p.ResidentBytes && before.CPUTicks == p.CPUTicks {
			p.private = before.private
		} else {
			p.private = p.PrivateBytes()
		}
		s.processes[stat.PID] = p
	}
	s.used, s.at, s.took = meter.Used(), time.Now(), time.Since(began)
	return s
}

func assignRoles(table proc.Table, sorted Processes) *snapshot {
	s := &snapshot{root: sorted.Root, processes: make(map[int]process, len(table))}
	assign := func(processes proc.Table, role role) {
		for _, p := range processes {
			s.processes[p.PID] = process{Stat: p, role: role}
		}
	}
	assign(table, roleOutsider)
	assign(sorted.Tree, roleCommand)
	assign(table.Trees(func(p proc.Stat) bool { return slices.Contains(sorted.Sidecars, p.ID) }), roleSidecar)
	assign(sorted.Tree.Filter(func(p proc.Stat) bool { return p.ID == sorted.Root }), roleAgent)
	for _, own := range sorted.Agent {
		for p := s.processes[own.PID]; p.role == roleCommand; p = s.processes[p.Parent] {
			assign(proc.Table{p.Stat}, roleAgent)
		}
	}
	return s
}

// find returns that process, and not another with its pid. A nil snapshot has none.
func (s *snapshot) find(id proc.ID) (process, bool) {
	if s == nil {
		return process{}, false
	}
	p, ok := s.processes[id.PID]
	if !ok || p.ID != id {
		return process{}, false
	}
	return p, true
}

// byPID returns the process with that pid, or an outsider with no id if there is none.
func (s *snapshot) byPID(pid int) process { return s.processes[pid] }
