// Package cgroup reads the limits and counters of the sandbox, on cgroup v1 and
// v2. /proc/meminfo shows the host, so it counts only where the sandbox is a VM. It
// changes no cgroup and needs no root.
package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// Group is the cgroup of this process. Its methods read afresh each time, since
// a sandbox can be resized while it runs.
type Group struct {
	memory, cpu, pids hierarchy
	// root is where the file system is mounted. membership and mounts are this process's, as /proc gave them.
	root, membership, mounts string
	kills                    killCounter
	// kernelMost is the latest [kernelAllowance]. Every reader uses the same one, so that their readings agree.
	kernelMost atomic.Int64
	// vmBytes is the machine's memory if the sandbox is a VM, and otherwise 0.
	vmBytes int64
	gVisor  bool
}

// hierarchy is one controller's folders, from this process's own up to the
// highest that is mounted. A limit may be set on any of them.
type hierarchy struct {
	dirs []string
	v1   bool
}

// Self returns the cgroup of this process. Where there is none, it has no limits.
var Self = sync.OnceValue(func() *Group { return Under("/") })

// Under is [Self] for a file system mounted at root.
func Under(root string) *Group {
	membership := read(root, "proc/self/cgroup")
	mounts := read(root, "proc/self/mountinfo")
	return &Group{
		root: root, membership: membership, mounts: cgroupMounts(mounts),
		memory:  locate(root, membership, mounts, "memory"),
		cpu:     locate(root, membership, mounts, "cpu"),
		pids:    locate(root, membership, mounts, "pids"),
		vmBytes: vmBytes(root), gVisor: isGVisor(root),
	}
}

// cgroupMounts drops the other lines of mountinfo, of which a host may have thousands.
func cgroupMounts(mounts string) string {
	var kept strings.Builder
	for line := range strings.Lines(mounts) {
		if strings.Contains(line, " - cgroup") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// Frozen reports whether a freezer holds that process. One in our own cgroups cannot be frozen while we run.
func (g *Group) Frozen(pid int) bool {
	if g.membership == "" {
		return false
	}
	membership := read(g.root, "proc/"+strconv.Itoa(pid)+"/cgroup")
	if membership == g.membership {
		return false
	}
	// A controller that v1 lacks leads to v2, which a hybrid system has beside it.
	for _, controller := range []string{"freezer", "none"} {
		for _, dir := range locate(g.root, membership, g.mounts, controller).dirs {
			if frozen, _ := keyed(read(dir, "cgroup.events"), "frozen"); frozen == 1 || read(dir, "freezer.state") == "FROZEN\n" {
				return true
			}
		}
	}
	return false
}

func locate(root, membership, mounts, controller string) hierarchy {
	path, v1 := memberPath(membership, controller)
	var found hierarchy
	for line := range strings.Lines(mounts) {
		mountRoot, mountPoint, ok := controllerMount(line, controller, v1)
		if !ok {
			continue
		}
		top := filepath.Join(root, mountPoint)
		// A path outside the mount means a cgroup namespace: the mount is then ours.
		own := top
		if below, err := filepath.Rel(mountRoot, path); err == nil && filepath.IsLocal(below) {
			own = filepath.Join(top, below)
		}
		// A later mount hides an earlier one.
		found = hierarchy{v1: v1}
		for dir := own; dir != top; dir = filepath.Dir(dir) {
			found.dirs = append(found.dirs, dir)
		}
		found.dirs = append(found.dirs, top)
	}
	return found
}

// memberPath returns this process's path in a controller's hierarchy. It prefers v1, since
// a hybrid system lists an empty v2 hierarchy too.
func memberPath(membership, controller string) (path string, v1 bool) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), controller):
			return fields[2], true
		case fields[1] == "":
			path = fields[2]
		}
	}
	return path, false
}

// controllerMount reads a line of mountinfo, as proc(5) describes it.
func controllerMount(line, controller string, v1 bool) (root, point string, ok bool) {
	before, after, _ := strings.Cut(line, " - ")
	mount, source := strings.Fields(before), strings.Fields(after)
	if len(mount) < 5 || len(source) < 3 {
		return "", "", false
	}
	if v1 {
		ok = source[0] == "cgroup" && slices.Contains(strings.Split(source[2], ","), controller)
	} else {
		ok = source[0] == "cgroup2"
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	return unescape.Replace(mount[3]), unescape.Replace(mount[4]), ok
}

// nearest returns the lowest folder that has the file. Sysbox puts processes in
// a leaf with no memory files, so that need not be the first.
func (h hierarchy) nearest(file string) (string, bool) {
	for _, dir := range h.dirs {
		if _, err := os.Stat(filepath.Join(dir, file)); err == nil {
			return dir, true
		}
	}
	return "", false
}

// read returns a file's content, or "" if it cannot be read, which callers take as "no such limit".
// The gauges read a dozen files each second, and os.ReadFile would take three times the system calls.
func read(dir, file string) string {
	fd := open(filepath.Join(dir, file))
	if fd < 0 {
		return ""
	}
	defer syscall.Close(fd)
	var content strings.Builder
	var buffer [4 << 10]byte
	for {
		n, _ := syscall.Read(fd, buffer[:])
		if n <= 0 {
			return content.String()
		}
		content.Write(buffer[:n])
	}
}

// open returns a descriptor for reading, or -1.
func open(path string) int {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return fd
}
