package activity

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/proc"
)

// launchers are programs that start an agent, and are none themselves.
var launchers = []string{"sh", "bash", "dash", "ash", "zsh", "timeout", "time", "sudo", "su", "runuser", "tini", "dumb-init", "npm", "uv", "uvx"}

func isLauncher(p proc.Stat) bool {
	// A script's process has the script's name, and its interpreter is in the command line.
	program, _, _ := strings.Cut(strings.Join(p.Argv(), " "), " ")
	return slices.Contains(launchers, filepath.Base(program))
}

// Launches reports whether nothing but shells and other launchers stand between the root and that process.
func (t Tree) Launches(p proc.Stat) bool {
	above := ancestry(t.Processes, p.Parent)
	return !slices.ContainsFunc(t.Processes, func(other proc.Stat) bool { return slices.Contains(above, other.ID) && !isLauncher(other) })
}

// agent returns the agent's own processes and those above them, parents first. A shell or another
// launcher is no agent by itself, so what it has started counts too, unless that is beside a known program.
func (t Tree) agent() proc.Table {
	own := t.Processes.Filter(func(p proc.Stat) bool { return p.ID == t.Root })
	for i := 0; i < len(own); i++ {
		parent := own[i]
		isAboveProgram, launches := t.leadsToProgram(parent) && !t.Programs.Has(parent.ID), isLauncher(parent)
		own = append(own, t.Processes.Children(parent).Filter(func(child proc.Stat) bool {
			if isAboveProgram {
				return t.leadsToProgram(child)
			}
			return launches && child.Group == parent.Group
		})...)
	}
	return own
}

// leadsToProgram reports whether a process is one of the programs, or an ancestor of one.
func (t Tree) leadsToProgram(p proc.Stat) bool {
	return slices.ContainsFunc(t.Programs, func(program proc.Stat) bool {
		return slices.Contains(ancestry(t.Processes, program.PID), p.ID)
	})
}

// ancestry returns the process with that pid and its ancestors, as far as they are in the table.
func ancestry(table proc.Table, pid int) (line []proc.ID) {
	// The table is not read in one instant, so a reused pid could make a cycle.
	for range table {
		i := slices.IndexFunc(table, func(p proc.Stat) bool { return p.PID == pid })
		if i < 0 {
			break
		}
		line, pid = append(line, table[i].ID), table[i].Parent
	}
	return line
}

// commands splits the processes that are not the agent's into trees. Each begins with a child of the agent, or with an orphan.
func (t Tree) commands(agent proc.Table) (trees []proc.Table) {
	others := t.Processes.Filter(func(p proc.Stat) bool { return !agent.Has(p.ID) })
	isOther, children := map[int]bool{}, map[int]proc.Table{}
	for _, p := range others {
		isOther[p.PID], children[p.Parent] = true, append(children[p.Parent], p)
	}
	for _, p := range others {
		if isOther[p.Parent] {
			continue
		}
		tree := proc.Table{p}
		for i := 0; i < len(tree); i++ {
			tree = append(tree, children[tree[i].PID]...)
		}
		trees = append(trees, tree)
	}
	return trees
}

// isHelper reports whether a group's first process serves the agent. Agents give a command a session of its
// own. A tool server stays in theirs, and reads its requests from a pipe that was made for it.
func (r *round) isHelper(first proc.Stat) bool {
	i := slices.IndexFunc(r.agent, func(p proc.Stat) bool { return p.PID == first.Parent })
	if i < 0 || first.Session != r.agent[i].Session {
		return false
	}
	if parent := r.agent[i]; r.tree.leadsToProgram(parent) && !r.tree.Programs.Has(parent.ID) {
		return true
	}
	return isChannel(first.FileType(0)) && isChannel(first.FileType(1)) && first.File(0) != r.agent[i].File(0)
}

func isChannel(kind os.FileMode) bool { return kind == os.ModeNamedPipe || kind == os.ModeSocket }
