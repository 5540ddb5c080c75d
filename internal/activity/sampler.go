package activity

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sockets"
)

// Tree says which processes to sample.
type Tree struct {
	// Machine is every process that can be seen, and Processes those of the agent's tree.
	Machine, Processes proc.Table
	// Root is the command that was started. Programs are the processes of a known agent in the tree, if any.
	Root     proc.ID
	Programs proc.Table
}

// Sampler compares each reading with the one before. The zero value is ready for use, by one goroutine.
type Sampler struct {
	since time.Time
	// last is nil before the first sample.
	last *reading
}

// reading is what one sample leaves for the next.
type reading struct {
	at       time.Time
	counters map[proc.ID]counters
	// groups has each command by its first process, and the agent by the zero value.
	groups  map[proc.ID]Group
	traffic Traffic
	// connections are the agent's own, by name.
	connections map[string]connection
	// owners caches the processes that have a file open, by the file's name.
	owners map[string][]proc.ID
}

// round is the work on one sample.
type round struct {
	reading
	last    *reading
	tree    Tree
	sockets sockets.Table
	// agent is the processes of [Sample.Agent], and parents has the pids in the tree that have children.
	agent   proc.Table
	parents map[int]bool
	// files caches the open files of each process, and opened the reverse.
	files  map[proc.ID]map[int]string
	opened map[string][]proc.ID
}

// Sample reads the tree. Whatever it sees for the first time counts as having just moved.
func (s *Sampler) Sample(tree Tree, now time.Time) Sample {
	if s.last == nil {
		s.since, s.last = now, &reading{at: now}
	}
	table, err := sockets.Read()
	r := &round{
		last: s.last, tree: tree, sockets: table, agent: tree.agent(), parents: map[int]bool{}, files: map[proc.ID]map[int]string{},
		reading: reading{at: now, counters: map[proc.ID]counters{}, groups: map[proc.ID]Group{}, owners: map[string][]proc.ID{}},
	}
	for _, p := range tree.Processes {
		r.parents[p.Parent] = true
	}
	r.measureTraffic()
	sample := Sample{Since: s.since, At: now, Agent: r.sampleAgent(), Recognised: len(tree.Programs) > 0, SocketsHidden: err != nil, Traffic: r.traffic}
	for _, processes := range tree.commands(r.agent) {
		sample.Commands = append(sample.Commands, r.sampleCommand(processes))
	}
	slices.SortFunc(sample.Commands, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Processes[0].Started, b.Processes[0].Started), cmp.Compare(a.Processes[0].PID, b.Processes[0].PID))
	})
	s.last = new(r.reading)
	return sample
}

func (r *round) sampleAgent() Group {
	g := r.newGroup(proc.ID{}, r.agent)
	moved := r.anyMoved(r.agent, func(p proc.Stat) threshold {
		// An adapter above the program has a runtime too, and may poll for the output of a command that is stuck.
		if r.tree.Programs.Has(p.ID) || p.Threads > 1 && r.tree.leadsToProgram(p) {
			return agentWork
		}
		return commandWork(p)
	})
	if moved || r.longCommandEnded() {
		g.MovedAt = r.at
	}
	g.Wait = r.waitOf(r.agent, true)
	r.groups[proc.ID{}] = g
	return g
}

// longCommandEnded reports whether a command that lasted for more than one interval has ended since the last sample. The agent
// has its result to work on then. A short one may be a routine of the agent's, which must not hide a command that hangs.
func (r *round) longCommandEnded() bool {
	interval := r.at.Sub(r.last.at)
	for first, g := range r.last.groups {
		if first != (proc.ID{}) && r.last.at.Sub(g.StartedAt) > interval && !r.tree.Processes.Has(first) {
			return true
		}
	}
	return false
}

func (r *round) sampleCommand(processes proc.Table) Group {
	first := processes[0]
	g := r.newGroup(first.ID, processes)
	g.Helper = r.isHelper(first)
	if r.anyMoved(processes, commandWork) {
		g.MovedAt = r.at
	}
	if g.MovedAt.Before(r.at) {
		g.MovedAt = later(g.MovedAt, r.lastByte(processes))
		g.Wait = r.waitOf(processes, false)
	}
	r.groups[first.ID] = g
	return g
}

// newGroup carries a group over from the last sample. One that has gained or lost a process has moved.
func (r *round) newGroup(key proc.ID, processes proc.Table) Group {
	g := Group{MovedAt: r.at}
	for _, p := range processes {
		g.Processes = append(g.Processes, p.ID)
	}
	if len(processes) > 0 {
		g.StartedAt = time.Now().Add(-processes[0].Age())
	}
	if before, seen := r.last.groups[key]; seen && slices.Equal(before.Processes, g.Processes) {
		g.MovedAt = before.MovedAt
	}
	return g
}

func (r *round) filesOf(id proc.ID) map[int]string {
	if r.files[id] == nil {
		r.files[id] = id.Files()
	}
	return r.files[id]
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
