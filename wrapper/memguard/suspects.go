package memguard

import (
	"os"

	"github.com/clawguest/clawguest/internal/proc"
)

// This file is the guard's first reaction, which has to work while many jobs compete with it for a processor.
//
// A snapshot is too slow for that. It reads files that wait for a lock which a job may hold, and its garbage starts
// collections, each of which then stalls the guest for a tenth of a second or more. So the code here reads
// /proc/PID/stat alone, acts on each process before it reads the next, and allocates next to nothing.

// forEachSuspect calls act on each command or sidecar that has started or grown since
// the last snapshot, with the resident bytes that it has gained.
func (g *guard) forEachSuspect(act func(p process, gained int64)) {
	for _, pid := range g.meter.Neighbours() {
		if g.pauser.hasPID(pid) {
			continue
		}
		p := g.identify(pid)
		before, known := g.history.latest.find(p.ID)
		gained := p.ResidentBytes - before.ResidentBytes
		if (p.role == roleCommand || p.role == roleSidecar) && !p.Dying && (!known || gained >= noise) {
			act(p, gained)
		}
	}
}

// identify reads a process, and gives it the role that it had in the last snapshot, or else the
// one that it inherits. An orphan, or a process that has ended, counts as an outsider.
func (g *guard) identify(pid int) process {
	if pid <= 1 || pid == os.Getpid() {
		return process{}
	}
	stat, err := proc.Look(pid)
	if err != nil || stat.Dead {
		return process{}
	}
	p := process{Stat: stat}
	before, known := g.history.latest.find(p.ID)
	switch {
	case p.ID == g.Supervised.Root():
		p.role = roleAgent
	case known:
		p.role = before.role
	default:
		p.role = g.identify(p.Parent).role
		if p.role == roleAgent {
			p.role = roleCommand
		}
	}
	return p
}
