package proc

import (
	"os"
	"slices"
	"strconv"
)

// Table is every living process at one moment.
type Table []Stat

// Scan reads the table.
func Scan() Table { return LookAll(PIDs()) }

// PIDs lists every process.
func PIDs() (all []int) {
	for _, name := range names("/proc") {
		if pid, err := strconv.Atoi(name); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

// LookAll reads the living ones among those processes.
func LookAll(pids []int) (table Table) {
	for _, pid := range pids {
		if stat, err := Look(pid); err == nil && !stat.Dead {
			table = append(table, stat)
		}
	}
	return table
}

// Trees returns the processes that isRoot picks, and all their descendants.
func (t Table) Trees(isRoot func(Stat) bool) Table {
	var trees Table
	children := map[int]Table{}
	for _, stat := range t {
		if isRoot(stat) {
			trees = append(trees, stat)
		} else {
			children[stat.Parent] = append(children[stat.Parent], stat)
		}
	}
	for i := 0; i < len(trees); i++ {
		trees = append(trees, children[trees[i].PID]...)
	}
	return trees
}

// Named returns the oldest process that `pgrep -x name` would find.
func (t Table) Named(name string) (oldest Stat, found bool) {
	const kernelNameBytes = 15
	name = name[:min(len(name), kernelNameBytes)]
	for _, stat := range t {
		if stat.Name == name && stat.PID != os.Getpid() && (!found || stat.Started < oldest.Started) {
			oldest, found = stat, true
		}
	}
	return oldest, found
}

// Filter returns the processes that keep picks.
func (t Table) Filter(keep func(Stat) bool) (kept Table) {
	for _, stat := range t {
		if keep(stat) {
			kept = append(kept, stat)
		}
	}
	return kept
}

// Children returns the children of those processes.
func (t Table) Children(parents ...Stat) Table {
	return t.Filter(func(child Stat) bool {
		return slices.ContainsFunc(parents, func(parent Stat) bool { return parent.PID == child.Parent })
	})
}

// Has reports whether the process is in the table.
func (t Table) Has(id ID) bool {
	return slices.ContainsFunc(t, func(stat Stat) bool { return stat.ID == id })
}
