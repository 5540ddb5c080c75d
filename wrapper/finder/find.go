// Package finder finds the agent's own process beneath a wrapper or a launcher, and decides whether its end is a death.
package finder

import (
	"cmp"
	"os"
	"slices"

	"github.com/clawguest/clawguest/internal/proc"
)

// launcherWindow is how soon a launcher starts its program, in the kernel's ticks of 10 ms.
const launcherWindow = 1500

// Wrappers is an agent that knows wrappers which start nothing but the agent, talk to it through pipes, and report its death.
type Wrappers interface {
	IsWrapper(argv []string) bool
}

// Find returns the agent's processes in the tree of the command root, newest last.
//
// It takes the processes nearest to root whose command lines match, since any beneath those are the
// agent's tools. If one is only a launcher, it takes the program that was launched. The child that a
// known wrapper talks to is also the agent, whatever its name. wrappers may be nil.
func Find(root proc.ID, tree proc.Table, matches func(argv []string) bool, wrappers Wrappers) proc.Table {
	isAgent := func(p proc.Stat) bool {
		if p.Forked || p.Dying {
			return false
		}
		argv := p.Argv()
		return len(argv) > 0 && matches(argv)
	}
	level := tree.Filter(func(p proc.Stat) bool { return p.ID == root })
	found := level.Filter(isAgent)
	for len(found) == 0 && len(level) > 0 {
		parents := level
		level = tree.Children(parents...)
		found = level.Filter(isAgent)
		if len(found) == 0 && wrappers != nil {
			found = wrappedBy(parents, tree, wrappers)
		}
	}
	for i := range found {
		// An agent gives each of its tools a process group, and a launcher does not.
		launched := func(p proc.Stat) bool {
			if p.Group != found[i].Group || p.Started-found[i].Started >= launcherWindow || !isAgent(p) {
				return false
			}
			// The command line is newer than the table, and a tool may have left the group in between.
			now, err := proc.Look(p.PID)
			return err == nil && now.Group == p.Group
		}
		for next := tree.Children(found[i]).Filter(launched); len(next) > 0; next = tree.Children(found[i]).Filter(launched) {
			found[i] = next[0]
		}
	}
	slices.SortStableFunc(found, func(a, b proc.Stat) int { return cmp.Compare(a.Started, b.Started) })
	return found
}

// wrappedBy returns the children to which the known wrappers among parents have given a stdin and a stdout of their own.
func wrappedBy(parents, tree proc.Table, wrappers Wrappers) (found proc.Table) {
	for _, parent := range parents {
		children := tree.Children(parent).Filter(func(p proc.Stat) bool { return !p.Forked && !p.Dying })
		if len(children) == 0 || !wrappers.IsWrapper(parent.Argv()) {
			continue
		}
		found = append(found, children.Filter(func(p proc.Stat) bool { return hasOwnChannel(p, parent, 0) && hasOwnChannel(p, parent, 1) })...)
	}
	return found
}

// hasOwnChannel reports whether a process's descriptor is a pipe or a socket that it has not inherited from its parent.
func hasOwnChannel(p, parent proc.Stat, fd int) bool {
	return p.FileType(fd)&(os.ModeNamedPipe|os.ModeSocket) != 0 && p.File(fd) != parent.File(fd)
}
