// Package finder finds the agent's own process beneath a wrapper or a launcher, and decides whether its end is a death.
package finder

import (
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/internal/proc"
)

// launcherWindow is how soon a launcher starts its program, in the kernel's ticks of 10 ms.
const launcherWindow = 1500

// Find returns the agent's processes in the tree of the command root, newest last. They are the matches nearest to
// root, since any beneath those are tools, each followed down through its launchers. matches is given a command line.
func Find(root proc.ID, tree proc.Table, matches func(argv []string) bool) proc.Table {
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
		level = tree.Children(level...)
		found = level.Filter(isAgent)
	}
	for i := range found {
		// An agent gives each of its tools a process group, and a launcher does not.
		launched := func(p proc.Stat) bool {
			return p.Group == found[i].Group && p.Started-found[i].Started < launcherWindow && isAgent(p)
		}
		for next := tree.Children(found[i]).Filter(launched); len(next) > 0; next = tree.Children(found[i]).Filter(launched) {
			found[i] = next[0]
		}
	}
	slices.SortStableFunc(found, func(a, b proc.Stat) int { return cmp.Compare(a.Started, b.Started) })
	return found
}
