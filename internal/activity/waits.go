package activity

import (
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

const (
	// maxThreads limits the threads of one process that are asked for their calls.
	maxThreads = 64
	// maxHeartbeat is the longest timeout that an event loop is taken to have only for its housekeeping.
	maxHeartbeat = time.Second
)

// engineClients wait for work that a container engine or a cluster does, in processes that are not its own.
var engineClients = []string{"docker", "docker-compose", "docker-buildx", "podman", "nerdctl", "buildctl", "kubectl", "helm"}

// WorksElsewhere reports whether a program of that name has its work done in a container or on another machine.
func WorksElsewhere(name string) bool { return name == "ssh" || slices.Contains(engineClients, name) }

// blocked is what one process waits on.
type blocked struct {
	on       Object
	terminal bool
	// timed says that a thread will wake by itself.
	timed bool
	// files names what another process would have open if it could end the wait.
	files []string
}

// waitOf returns the wait that explains why a group stands still.
func (r *round) waitOf(processes proc.Table, isAgent bool) (wait Wait) {
	var chosen blocked
	var parentWakes bool
	for i, p := range processes {
		b := r.blockedOn(p, isAgent)
		parentWakes = parentWakes || b.on == Child && b.timed
		wait.Terminal = wait.Terminal || b.terminal
		wait.Hidden = wait.Hidden || r.count(p).hidden || slices.Contains(engineClients, p.Name)
		if i == 0 || b.on >= chosen.on {
			chosen, wait.On, wait.Name = b, b.on, p.Name
		}
	}
	// A parent that wakes by itself may then write to its child.
	if wait.On == Input && !wait.Terminal && parentWakes {
		wait.On = Timer
	}
	r.addPeers(&wait, chosen.files, processes)
	return wait
}

func (r *round) blockedOn(p proc.Stat, isAgent bool) blocked {
	call, hasChildren := p.MainCall(), r.parents[p.PID]
	file := r.filesOf(p.ID)[call.FD]
	_, isSocket := r.sockets[file]
	switch {
	case call.Kind == proc.Locking:
		return blocked{on: Lock, files: []string{file}}
	case call.Kind == proc.Sleeping, p.Name == "sleep":
		if sleepsForEver(p) {
			return blocked{on: Unknown}
		}
		return blocked{on: Timer}
	case call.Kind == proc.AwaitingChild:
		return blocked{on: Child}
	case call.Kind == proc.OpeningPipe:
		return blocked{on: Input}
	case call.Kind == proc.Writing && !isSocket:
		return blocked{on: Output}
	case call.Kind == proc.Reading && isTerminal(file):
		return blocked{on: Input, terminal: true}
	case call.Kind == proc.Reading && !isSocket && hasChildren && call.FD != 0:
		return blocked{on: Child}
	case call.Kind == proc.Reading && !isSocket && (call.FD < 0 || isChannel(p.FileType(call.FD))):
		return blocked{on: Input, files: []string{file}}
	}
	return r.infer(p, call, isAgent)
}

// infer names the wait of a process whose call does not show it, from what the process has open and what its threads do.
func (r *round) infer(p proc.Stat, main proc.Call, isAgent bool) blocked {
	calls := []proc.Call{main}
	if p.Threads > 1 {
		calls = append(calls, p.OtherCalls(maxThreads)...)
	}
	input := r.awaitedInput(p, calls)
	b := blocked{on: Unknown, terminal: isTerminal(input), timed: slices.ContainsFunc(calls, func(c proc.Call) bool { return c.Timed })}
	var listens, connected bool
	for _, socket := range r.socketsOf(proc.Table{p}) {
		listens, connected = listens || socket.Listens, connected || socket.Outgoing
		if socket.Outgoing && socket.Peer != "" {
			b.files = append(b.files, socket.Peer)
		}
	}
	lock := slices.IndexFunc(calls, func(c proc.Call) bool { return c.Kind == proc.Locking })
	switch {
	case lock >= 0:
		b.on, b.files = Lock, []string{r.filesOf(p.ID)[calls[lock].FD]}
	case connected && (isAgent || !listens):
		b.on = Network
	case listens:
		b.on = Clients
	case r.parents[p.PID] && (!isAgent || input == ""):
		b.on = Child
	case input != "" && main.Timeout <= maxHeartbeat:
		b.on, b.files = Input, []string{input}
	case b.timed && !sleepsForEver(p):
		b.on = Timer
	}
	return b
}

// awaitedInput returns the name of the stdin or the terminal that a thread reads or an event loop watches, or "".
func (r *round) awaitedInput(p proc.Stat, calls []proc.Call) string {
	files := r.filesOf(p.ID)
	for _, call := range calls {
		var fds []int
		switch {
		case call.Kind == proc.Reading:
			fds = []int{call.FD}
		case call.Kind == proc.EventLoop:
			fds = p.PolledForInput(call.FD)
		case call.Kind == proc.Polling && !call.Timed && p.Threads == 1 && isTerminal(files[0]):
			fds = []int{0} // This is how a line editor waits.
		}
		for _, fd := range fds {
			if files[fd] != "" && files[fd] == files[0] || isTerminal(files[fd]) {
				return files[fd]
			}
		}
	}
	return ""
}

func isTerminal(file string) bool {
	return strings.HasPrefix(file, "/dev/pts/") && file != "/dev/pts/ptmx" || strings.HasPrefix(file, "/dev/tty") || file == "/dev/console"
}

// sleepsForEver knows the two usual ways to wait without end, both of which use a timer.
func sleepsForEver(p proc.Stat) bool {
	argv := p.Argv()
	switch p.Name {
	case "sleep":
		return slices.Contains(argv, "infinity") || slices.Contains(argv, "inf")
	case "tail":
		return !slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, "--pid") })
	default:
		return false
	}
}
