package activity

import (
	"os"
	"slices"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/stdio"
)

// daemons usually run as users of their own, whose open files cannot be read.
var daemons = []string{"postgres", "mysqld", "mariadbd", "mongod", "redis-server", "clickhouse-serv", "ollama"}

// addPeers finds the processes outside a group that could end its wait, and says whether they work.
func (r *round) addPeers(wait *Wait, files []string, group proc.Table) {
	if len(files) == 0 {
		return
	}
	key := group[0].ID
	if r.agent.Has(key) {
		key = proc.ID{}
	}
	wait.PeerMovedAt = r.last.groups[key].Wait.PeerMovedAt

	isPeer := map[proc.ID]bool{}
	for _, file := range files {
		owners := r.ownersOf(stdio.SourceOf(file))
		for _, id := range owners {
			isPeer[id] = !group.Has(id) && !r.agent.Has(id)
		}
		if socket, found := r.sockets[file]; len(owners) == 0 && wait.On == Network {
			wait.Hidden = wait.Hidden || !found || socket.Unix
			for _, p := range r.tree.Machine {
				isPeer[p.ID] = isPeer[p.ID] || slices.Contains(daemons, p.Name) && p.User() == socket.User
			}
		}
	}
	// The descendants of whatever started this program include the agent, so they say nothing of its own work.
	line := ancestry(r.tree.Machine, os.Getpid())
	callers := r.tree.Machine.Filter(func(p proc.Stat) bool { return isPeer[p.ID] && p.PID != os.Getpid() && slices.Contains(line, p.ID) })
	peers := r.tree.Machine.Trees(func(p proc.Stat) bool { return isPeer[p.ID] && !slices.Contains(line, p.ID) })
	peerWork := commandWork
	if wait.On == Network {
		peerWork = func(proc.Stat) threshold { return daemonWork }
	}
	callersMoved := r.anyMoved(callers, func(proc.Stat) threshold { return callerWork })
	if r.anyMoved(peers, peerWork) || callersMoved {
		wait.PeerMovedAt = r.at
	}
	wait.HasPeer = len(peers) > 0
}

// ownersOf returns the processes that have a file open. That takes a reading of every process's
// descriptors, so the answer is kept for as long as the file is waited on and those processes live.
func (r *round) ownersOf(file string) []proc.ID {
	if owners, known := r.owners[file]; known || file == "" {
		return owners
	}
	owners, known := r.last.owners[file]
	if !known || slices.ContainsFunc(owners, func(id proc.ID) bool { return !id.Alive() }) {
		owners = r.openFiles()[file]
	}
	r.owners[file] = owners
	return owners
}

// openFiles maps each file that is open on the machine to the processes that have it.
func (r *round) openFiles() map[string][]proc.ID {
	if r.opened == nil {
		r.opened = map[string][]proc.ID{}
		for _, p := range r.tree.Machine {
			for _, file := range r.filesOf(p.ID) {
				r.opened[file] = append(r.opened[file], p.ID)
			}
		}
	}
	return r.opened
}
