// Package cgroups gives a test a cgroup of its own, for real OOM kills and a real
// pids limit. It uses cgroup v1 where the machine has it, and otherwise v2, as in
// package vm. It changes no cgroup that it did not make, and is not Go API.
package cgroups

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

const mountPoint = "/sys/fs/cgroup"

// Limits are those of a new group. Zero means none.
type Limits struct {
	// Memory is in bytes, with no swap beside it.
	Memory int64
	// Pids counts threads as well as processes.
	Pids int64
	// CPUs is a quota, in cores.
	CPUs float64
	// High is memory.high, and GroupKill is memory.oom.group. Both need cgroup v2.
	High      int64
	GroupKill bool
}

// Group is a cgroup that lasts as long as its test.
type Group struct {
	t  testing.TB
	v2 bool
	// dirs has a folder for each hierarchy, that of the memory controller first.
	dirs []string
	// leaf is where the processes are in the Sysbox layout, and is otherwise empty.
	leaf string
}

// New makes a group beneath the test's own. When the test ends, whatever is left
// in it is killed, and it is removed.
func New(t testing.TB, limits Limits) *Group {
	t.Helper()
	testenv.NeedRoot(t, "to make a cgroup")
	g := &Group{t: t, v2: V2()}
	memory := g.add("memory")
	switch {
	case limits.Memory == 0:
	case g.v2:
		g.set(memory, "memory.max", limits.Memory)
		g.setIfPresent(memory, "memory.swap.max", 0)
	default:
		g.set(memory, "memory.limit_in_bytes", limits.Memory)
		g.setIfPresent(memory, "memory.memsw.limit_in_bytes", limits.Memory)
		g.set(memory, "memory.swappiness", 0)
	}
	if limits.High > 0 {
		g.set(memory, "memory.high", limits.High)
	}
	if limits.GroupKill {
		g.set(memory, "memory.oom.group", 1)
	}
	if limits.CPUs > 0 {
		const period = 100_000 // the kernel's default, in microseconds
		name := "cpu.cfs_quota_us"
		if g.v2 {
			name = "cpu.max"
		}
		g.set(g.add("cpu"), name, int64(limits.CPUs*period))
	}
	if limits.Pids > 0 {
		g.set(g.add("pids"), "pids.max", limits.Pids)
	}
	return g
}

// NewSysbox is New with the layout that Sysbox gives a Daytona sandbox, and needs
// cgroup v2. A process finds the limits at the root of its cgroup namespace, and
// itself in /init.scope, which has no memory files. Unlike Sysbox, it makes no user namespace.
func NewSysbox(t testing.TB, limits Limits) *Group {
	t.Helper()
	testenv.Need(t, V2(), "needs cgroup v2; run it through vm.Run")
	g := New(t, limits)
	g.leaf = filepath.Join(g.Dir(), "init.scope")
	testenv.Must(t, os.Mkdir(g.leaf, 0o755))
	return g
}

// V2 reports whether this machine's controllers are those of cgroup v2.
func V2() bool {
	_, err := os.Stat(mountPoint + "/cgroup.controllers")
	return err == nil
}

// Dir is the folder that holds the group's memory files.
func (g *Group) Dir() string { return g.dirs[0] }

// OOMKills is the kernel's count of the processes that it killed in the group.
func (g *Group) OOMKills() int64 {
	g.t.Helper()
	name := "memory.oom_control"
	if g.v2 {
		name = "memory.events"
	}
	fields := words(filepath.Join(g.Dir(), name))
	i := slices.Index(fields, "oom_kill")
	if i < 0 {
		g.t.Fatalf("%s in %s has no oom_kill count", name, g.Dir())
	}
	count, err := strconv.ParseInt(fields[i+1], 10, 64)
	testenv.Must(g.t, err)
	return count
}

// Held is the private and shared memory of the group's processes, in bytes.
func (g *Group) Held() (total int64) {
	fields := words(filepath.Join(g.Dir(), "memory.stat"))
	for i, field := range fields {
		if field == "active_anon" || field == "inactive_anon" {
			bytes, _ := strconv.ParseInt(fields[i+1], 10, 64)
			total += bytes
		}
	}
	return total
}

// SetPids changes the pids limit of a group that was made with one.
func (g *Group) SetPids(limit int64) {
	g.t.Helper()
	g.set(g.dirs[len(g.dirs)-1], "pids.max", limit)
}

// Freeze moves a process to a frozen cgroup of its own, until thaw is called or the test ends.
func (g *Group) Freeze(pid int) (thaw func()) {
	g.t.Helper()
	dir, file, frozen, thawed := filepath.Join(g.Dir(), "frozen"), "cgroup.freeze", "1", "0"
	if g.v2 {
		testenv.Must(g.t, os.Mkdir(dir, 0o755))
	} else {
		dir, file, frozen, thawed = (&Group{t: g.t}).add("freezer"), "freezer.state", "FROZEN", "THAWED"
	}
	g.set(dir, "cgroup.procs", int64(pid))
	testenv.Must(g.t, os.WriteFile(filepath.Join(dir, file), []byte(frozen), 0))
	thaw = func() { testenv.Must(g.t, os.WriteFile(filepath.Join(dir, file), []byte(thawed), 0)) }
	g.t.Cleanup(thaw)
	return thaw
}

// KillAll ends every process in the group, and waits until they have gone.
func (g *Group) KillAll() {
	g.t.Helper()
	testenv.Eventually(g.t, func() error {
		if pids := killMembers(g.Dir()); len(pids) > 0 {
			return fmt.Errorf("the group still holds %v", pids)
		}
		return nil
	})
}

// PIDs lists the living processes in the group.
func (g *Group) PIDs() []int { return members(g.Dir()) }

// add returns the group's folder for a controller, which it makes if need be.
func (g *Group) add(controller string) string {
	g.t.Helper()
	parent, found := ownGroup(controller, g.v2)
	testenv.Need(g.t, found, "needs the %s cgroup controller", controller)
	if g.v2 {
		testenv.Need(g.t, slices.Contains(words(parent+"/cgroup.subtree_control"), controller),
			"needs the %s controller enabled beneath %s; run it through vm.Run", controller, parent)
		if len(g.dirs) > 0 {
			return g.Dir()
		}
	}
	dir, err := os.MkdirTemp(parent, "clawguest-test-")
	testenv.Need(g.t, err == nil, "needs to make a cgroup: %v", err)
	g.t.Cleanup(func() { testenv.Eventually(g.t, func() error { return destroy(dir) }) })
	testenv.Must(g.t, os.Chmod(dir, 0o755))
	g.dirs = append(g.dirs, dir)
	return dir
}

// ownGroup finds this process's cgroup. In a container the mount may start at that very group.
func ownGroup(controller string, v2 bool) (dir string, found bool) {
	root := filepath.Join(mountPoint, controller)
	if v2 {
		root, controller = mountPoint, ""
	}
	for _, line := range words("/proc/self/cgroup") {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) < 3 || !slices.Contains(strings.Split(fields[1], ","), controller) {
			continue
		}
		for _, dir := range []string{filepath.Join(root, fields[2]), root} {
			if slices.Contains(words(dir+"/cgroup.procs"), strconv.Itoa(os.Getpid())) {
				return dir, true
			}
		}
	}
	return "", false
}

func (g *Group) set(dir, name string, value int64) {
	g.t.Helper()
	testenv.Must(g.t, os.WriteFile(filepath.Join(dir, name), strconv.AppendInt(nil, value, 10), 0))
}

// setIfPresent is for the swap files, which a kernel without swap accounting lacks.
func (g *Group) setIfPresent(dir, name string, value int64) {
	g.t.Helper()
	if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
		g.set(dir, name, value)
	}
}

func words(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.Fields(string(data))
}

// subtree lists dir and the groups beneath it, parents first.
func subtree(dir string) (dirs []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

func members(dir string) (pids []int) {
	for _, group := range subtree(dir) {
		for _, word := range words(group + "/cgroup.procs") {
			// A process of another pid namespace shows as 0, which kill takes for our own group.
			if pid, _ := strconv.Atoi(word); pid > 0 {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func killMembers(dir string) (pids []int) {
	pids = members(dir)
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return pids
}

func destroy(dir string) error {
	killMembers(dir)
	for _, group := range slices.Backward(subtree(dir)) {
		if err := syscall.Rmdir(group); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot remove %s: %w", group, err)
		}
	}
	return nil
}
