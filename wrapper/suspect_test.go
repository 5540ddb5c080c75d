package wrapper

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// signalLog notes signals in place of sending them.
type signalLog struct {
	processes
	sent []syscall.Signal
}

func (l *signalLog) signal(_ proc.ID, signal syscall.Signal) { l.sent = append(l.sent, signal) }

func TestASuspectIsPausedOnlyIfItTookTheMemory(t *testing.T) {
	self, err := proc.Look(os.Getpid())
	testenv.Must(t, err)
	const taken = 1 << 40 // so much that this process's own changes are nothing beside it
	for share, want := range map[float64]string{0: "[]", 0.5: "[]", 0.9: fmt.Sprint([]syscall.Signal{syscall.SIGSTOP})} {
		signals := &signalLog{}
		g := guard{Supervisor: &Supervisor{processes: signals}, trend: trend{limit: 2 * taken, used: taken}, suspect: proc.Table{self}}
		g.climb = []sizes{{held: map[proc.ID]int64{self.ID: self.HeldBytes() - int64(share*taken)}}}
		paused := g.pauseSuspect()
		equal(t, fmt.Sprint("the signals for a share of ", share), fmt.Sprint(signals.sent), want)
		equal(t, "the processes to resume", len(paused), len(signals.sent))
	}
}

// pausedCensus makes a census wait until the suspect has stopped.
type pausedCensus struct {
	processes
	awaitStop func()
}

func (w pausedCensus) treeIn(table proc.Table, c *child) proc.Table {
	w.awaitStop()
	return w.processes.treeIn(table, c)
}

func TestAPausedSuspectIsEndedOrResumed(t *testing.T) {
	for name, c := range map[string]struct {
		swapFree, want string
		kills          int64
	}{
		"with no swap":      {"0 kB", "gone", 1},
		"with room in swap": {"1073741824 kB", "running", 0},
	} {
		t.Run(name, func(t *testing.T) {
			g, agent, command := guardWithASuspect(t, c.swapFree)
			g.processes = pausedCensus{g.processes, func() { awaitCondition(t, command, "stopped") }}
			g.act(agent, true, false)
			awaitCondition(t, command, c.want)
			awaitCondition(t, agent.ID, "running")
			equal(t, "the kills that were counted", cgroup.GuardKills(g.StateDir), c.kills)
		})
	}
}

// shellCore takes a shell for the real agent.
type shellCore struct{ *fakes }

func (shellCore) IsCore(argv []string) bool { return argv[0] == "sh" }

func TestEndingACommandExplainsOnlyTheDeathOfAnAgentThatMayPassItOn(t *testing.T) {
	for kind, want := range map[Agent]bool{shellCore{&fakes{}}: false, &fakes{}: true} {
		g, agent, command := guardWithASuspect(t, "0 kB")
		g.Agent = kind
		g.act(agent, true, false)
		awaitCondition(t, command, "gone")
		g.processes.signal(agent.ID, syscall.SIGKILL)
		<-agent.done
		equal(t, fmt.Sprintf("the kill explaining the death of %T", kind), g.oomKills.explains(agent), want)
	}
}

// lostRace kills the agent just before the guard's own kill, as the kernel may.
type lostRace struct {
	processes
	agent *child
}

func (r lostRace) signal(id proc.ID, signal syscall.Signal) {
	if signal == syscall.SIGKILL {
		r.processes.signal(r.agent.ID, signal)
		<-r.agent.done
	}
	r.processes.signal(id, signal)
}

func TestAnAgentKilledSinceTheCensusHasOutlivedNoKill(t *testing.T) {
	g, agent, _ := guardWithASuspect(t, "0 kB")
	g.Agent, g.processes = shellCore{&fakes{}}, lostRace{g.processes, agent}
	g.act(agent, true, false)
	equal(t, "memory explaining the agent's death", g.oomKills.explains(agent), true)
}

// guardWithASuspect starts a real agent and its command, and makes up a cgroup in which that command has just taken all the memory.
func guardWithASuspect(t *testing.T, swapFree string) (g *guard, agent *child, command proc.ID) {
	dir := t.TempDir()
	records, err := LoadRecords(dir)
	testenv.Must(t, err)
	s := New(Options{Agent: &fakes{}, Environ: os.Environ(), Records: records, Cgroup: &cgroup.Group{}, StateDir: dir})
	agent, err = s.processes.start(t.Context(), report.Agent, []string{"sh", "-c", "sleep 1000 & wait; exec sleep 1000"}, func(*exec.Cmd) {})
	testenv.Must(t, err)
	t.Cleanup(func() { s.killTree(agent) })
	var suspect proc.Table
	testenv.Eventually(t, func() error {
		if suspect = s.processes.tree(agent).Filter(func(p proc.Stat) bool { return p.Name == "sleep" }); len(suspect) != 1 {
			return fmt.Errorf("the agent's commands are %v", suspect)
		}
		return nil
	})
	command = suspect[0].ID

	const limit = 1 << 30
	root := t.TempDir()
	testenv.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/meminfo":        {Data: []byte("SwapFree: " + swapFree + "\n")},
		"proc/self/cgroup":    {Data: []byte("0::/\n")},
		"proc/self/mountinfo": {Data: []byte("1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n")},
		"cgroup/memory.max":   {Data: fmt.Appendln(nil, limit)},
		"cgroup/cgroup.procs": {Data: fmt.Appendln(nil, agent.PID, command.PID)},
	}))
	s.Cgroup = cgroup.Under(root)
	g = &guard{Supervisor: s, meter: s.Cgroup.Meter(), mayKill: true, trend: trend{limit: limit, used: limit}, suspect: suspect}
	t.Cleanup(g.meter.Close)
	g.meter.Refresh()
	g.climb = []sizes{{held: map[proc.ID]int64{command: -limit}}}
	return g, agent, command
}

// awaitCondition waits until a process is running, stopped or gone.
func awaitCondition(t *testing.T, id proc.ID, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		got := "running"
		if stat, alive := (osProcesses{}).stat(id); !alive {
			got = "gone"
		} else if stat.Stopped {
			got = "stopped"
		}
		if got != want {
			return fmt.Errorf("process %d is %s, want %s", id.PID, got, want)
		}
		return nil
	})
}
