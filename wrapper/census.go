package wrapper

import (
	"slices"

	"github.com/clawguest/clawguest/internal/proc"
)

// A census says whose each process is, and which of them the memory guard should end.

// sizes holds the memory of each process at one moment, and the sandbox's use then.
type sizes struct {
	used int64
	held map[proc.ID]int64
}

// census is the processes under the memory limit, by their roles.
type census struct {
	sizes
	all proc.Table
	// root is the agent's own process, and tree is that with all its descendants.
	root proc.Stat
	tree proc.Table
	// cores is empty if the kind of agent knows none. agent is the cores and all above them, or else root alone.
	cores, agent proc.Table
	// wrappers is the part of tree that is neither agent nor commands: what a wrapper runs beside its core.
	wrappers proc.Table
	sidecars []proc.ID
}

func newCensus(all, tree proc.Table, root proc.ID, cores proc.Table) census {
	c := census{all: all, tree: tree, cores: cores}
	above := slices.Concat(cores, tree.Filter(func(p proc.Stat) bool { return p.ID == root }))
	for len(above) > 0 {
		p := above[0]
		if above = above[1:]; p.ID == root {
			c.root = p
		}
		if !c.agent.Has(p.ID) {
			c.agent = append(c.agent, p)
			above = append(above, tree.Filter(func(parent proc.Stat) bool { return parent.PID == p.Parent })...)
		}
	}
	if len(cores) > 0 {
		beside := tree.Children(c.agent.Filter(func(p proc.Stat) bool { return !cores.Has(p.ID) })...)
		c.wrappers = tree.Trees(func(p proc.Stat) bool { return beside.Has(p.ID) && !c.agent.Has(p.ID) })
	}
	return c
}

// mayBeAgent reports whether a descendant could be the real agent, beneath a shell, say. That is
// so only where no core is known, and the process has no process group of its own, as tools usually have.
func (c census) mayBeAgent(p proc.Stat) bool { return len(c.cores) == 0 && p.Group == c.root.Group }

// isCommand reports whether the kernel should take the process before the agent.
func (c census) isCommand(p proc.Stat) bool {
	return !c.agent.Has(p.ID) && !c.wrappers.Has(p.ID) && (!c.mayBeAgent(p) || len(c.tree.Children(p)) == 0)
}

// family returns the process and its descendants.
func (c census) family(head proc.Stat) proc.Table {
	return c.all.Trees(func(p proc.Stat) bool { return p.ID == head.ID })
}

// commands returns each command with its workers: a child of the agent or an orphan, with
// its descendants, and with any other such of its process group.
func (c census) commands() (commands []proc.Table) {
	parents := map[int]bool{}
	for _, p := range c.tree {
		parents[p.PID] = !c.agent.Has(p.ID)
	}
	byGroup := map[int]int{}
	for _, p := range c.tree {
		if c.agent.Has(p.ID) || parents[p.Parent] {
			continue
		}
		if i, ok := byGroup[p.Group]; ok && !c.isAgentsGroup(p.Group) {
			commands[i] = append(commands[i], c.family(p)...)
		} else {
			byGroup[p.Group] = len(commands)
			commands = append(commands, c.family(p))
		}
	}
	return commands
}

func (c census) isAgentsGroup(group int) bool {
	return slices.ContainsFunc(c.agent, func(p proc.Stat) bool { return p.Group == group })
}

// growth is how much those processes have taken since then.
func (c census) growth(then sizes, processes ...proc.Stat) (total int64) {
	for _, p := range processes {
		before, existed := then.held[p.ID]
		if !existed && p.Forked {
			// It shows the pages that it shares with its parent.
			for _, parent := range c.all.Filter(func(parent proc.Stat) bool { return parent.PID == p.Parent }) {
				before = min(c.held[parent.ID], c.held[p.ID])
			}
		}
		if !p.Dying {
			total += c.held[p.ID] - before
		}
	}
	return total
}

// fastest returns the set of processes that has grown most since then, and by how much.
func (c census) fastest(then sizes, sets []proc.Table) (best proc.Table, most int64) {
	for _, set := range sets {
		if growth := c.growth(then, set...); growth > most {
			best, most = set, growth
		}
	}
	return best, most
}

// substantial is the growth above which a process explains a fair share of the memory that has gone since then.
func (c census) substantial(then sizes) int64 { return (c.used - then.used) / 3 }

// victims returns the processes to end: those that have been greedy lately. The agent and the sidecars cost
// more to lose, so they are judged over a longer stretch. So is a command that explains little of the growth,
// since a guard that was held up measures the processes later than the use, and then sees mostly noise.
func (c census) victims(lately, earlier sizes) proc.Table {
	victims := c.greedy(lately)
	if len(victims) > 0 && (c.agent.Has(victims[0].ID) || !c.tree.Has(victims[0].ID) || c.growth(lately, victims...) <= c.substantial(lately)) {
		return c.greedy(earlier)
	}
	return victims
}

// greedy returns the processes that took most of the memory that has gone since then.
// It returns none if that was a process that clawguest did not start.
func (c census) greedy(then sizes) proc.Table {
	command, most := c.fastest(then, c.commands())
	var others []proc.Table
	for _, p := range c.agent {
		others = append(others, proc.Table{p})
	}
	for _, id := range c.sidecars {
		others = append(others, c.family(proc.Stat{ID: id}))
	}
	ours := map[proc.ID]bool{}
	for _, p := range slices.Concat(c.tree, slices.Concat(others...)) {
		ours[p.ID] = true
	}
	strangers := c.growth(then, c.all.Filter(func(p proc.Stat) bool { return !ours[p.ID] })...)
	// Files in a tmpfs take memory that no process shows, and are no reason to end the agent.
	other, growth := c.fastest(then, others)
	switch substantial := c.substantial(then); {
	case strangers > max(most, growth, substantial):
		return nil
	case growth > max(most, substantial):
		return other
	default:
		return c.narrow(then, command)
	}
}

// narrow spares the head of a command if that may be the agent, and the growth is that of a command beneath it.
func (c census) narrow(then sizes, command proc.Table) proc.Table {
	for len(command) > 0 && c.mayBeAgent(command[0]) {
		head, total := command[0], c.growth(then, command...)
		var families []proc.Table
		for _, child := range command.Children(head) {
			families = append(families, c.family(child))
		}
		inner, growth := c.fastest(then, families)
		if inner == nil || c.growth(then, head) > total/2 {
			break
		}
		// A small process whose children grow side by side is a pool of workers, such as make -j.
		if growth < total*3/4 && c.mayBeAgent(inner[0]) && c.held[head.ID] < c.held[inner[0].ID] {
			break
		}
		command = inner
	}
	return command
}
