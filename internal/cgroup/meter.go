package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"github.com/clawguest/clawguest/internal/proc"
)

// Meter reads [Group.Usable] many times a second. It keeps its files open and reuses its buffers, so that
// a reading takes no memory from the kernel and starts no garbage collection. It is not safe for concurrent use.
type Meter struct {
	group *Group
	// dir is the cgroup with the limit, which the files belong to. It is empty where the limit is the machine's.
	dir   string
	limit int64
	// usage is memory.current on v2, and the kernel's own use on v1. stat is memory.stat, or else /proc/meminfo.
	// Each is a descriptor, or -1 if the file is not open.
	usage, stat int
	// neighboursPath is the cgroup.procs of this process's own cgroup.
	neighboursPath string

	statBuffer  [8 << 10]byte
	usageBuffer [32]byte
	neighbours  []int
}

// Meter returns a meter that reads nothing until [Meter.Refresh].
func (g *Group) Meter() *Meter {
	m := &Meter{group: g, usage: -1, stat: -1, neighbours: make([]int, 0, 256)}
	if len(g.memory.dirs) > 0 {
		m.neighboursPath = filepath.Join(g.memory.dirs[0], "cgroup.procs")
	}
	return m
}

// Refresh is [Group.Usable], and makes the meter follow a limit that has changed or moved.
func (m *Meter) Refresh() Memory {
	memory, ofMachine := m.group.usable()
	if memory.Limit == m.limit && (m.stat >= 0 || m.limit == 0) {
		return memory
	}
	m.Close()
	m.limit, m.dir = memory.Limit, ""
	if ofMachine {
		m.stat = open(filepath.Join(m.group.root, "proc/meminfo"))
		return memory
	}
	m.dir, _ = m.group.limited()
	usage := "memory.current"
	if m.group.memory.v1 {
		usage = kernelUsageFile
	}
	m.usage = open(filepath.Join(m.dir, usage))
	m.stat = open(filepath.Join(m.dir, "memory.stat"))
	return memory
}

// Close closes the files.
func (m *Meter) Close() {
	_, _ = syscall.Close(m.usage), syscall.Close(m.stat) // They may not be open.
	m.usage, m.stat = -1, -1
}

// Used is the memory that the kernel cannot reclaim, or 0 if it cannot be read.
func (m *Meter) Used() int64 {
	if m.dir == "" {
		return machineMemory(reread(m.stat, m.statBuffer[:])).Used
	}
	usage, stat := reread(m.usage, m.usageBuffer[:]), reread(m.stat, m.statBuffer[:])
	if m.group.memory.v1 {
		return usedOnV1(stat, usage, m.group.kernelMost.Load())
	}
	// Cache that comes or goes between the two reads would pass for used memory, so the lesser of two readings counts.
	first := usedOnV2(usage, stat)
	return min(first, usedOnV2(reread(m.usage, m.usageBuffer[:]), stat))
}

// reread returns the start of an open file, or "". The text lasts until the buffer is used again.
func reread(fd int, buffer []byte) string {
	n, _ := syscall.Pread(fd, buffer, 0)
	return unsafe.String(&buffer[0], max(n, 0))
}

// SharedBytes is how much of the memory in use is shared, or in the files of a tmpfs.
func (m *Meter) SharedBytes() int64 {
	stat := reread(m.stat, m.statBuffer[:])
	switch {
	case m.dir == "":
		return meminfoBytes(stat, "Shmem:")
	case m.group.memory.v1:
		return sum(stat, "total_shmem")
	default:
		return sum(stat, "shmem")
	}
}

// Members lists the processes that share the limit.
func (m *Meter) Members() []int {
	if m.dir == "" {
		return proc.PIDs()
	}
	if m.group.memory.v1 {
		m.group.kernelMost.Store(kernelAllowance(m.dir, m.limit))
	}
	return listed(m.dir, "cgroup.procs")
}

// Neighbours lists the first thousand or so processes in this process's own cgroup, which is where
// its descendants start. It costs far less than [Meter.Members]. The list lasts until the next call.
func (m *Meter) Neighbours() []int {
	// On v1 a file that stays open repeats its old list.
	fd := open(m.neighboursPath)
	if fd < 0 {
		return nil
	}
	defer syscall.Close(fd)
	size := 0
	for size < len(m.statBuffer) {
		n, _ := syscall.Read(fd, m.statBuffer[size:])
		if n <= 0 {
			break
		}
		size += n
	}
	m.neighbours = appendIDs(m.neighbours[:0], unsafe.String(&m.statBuffer[0], size))
	return m.neighbours
}

// listed returns the ids in that file of a cgroup, and of every cgroup beneath it.
func listed(dir, file string) []int {
	ids := appendIDs(nil, read(dir, file))
	// A folder with two links has no folders in it, and listing a cgroup's many files is slow.
	var stat syscall.Stat_t
	if syscall.Stat(dir, &stat) != nil || stat.Nlink == 2 {
		return ids
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, listed(filepath.Join(dir, entry.Name()), file)...)
		}
	}
	return ids
}

// appendIDs parses the whole lines of a list of processes.
func appendIDs(ids []int, list string) []int {
	for {
		line, rest, whole := strings.Cut(list, "\n")
		if !whole {
			return ids
		}
		// A process of another pid namespace shows as 0.
		if id, _ := strconv.Atoi(line); id > 0 {
			ids = append(ids, id)
		}
		list = rest
	}
}
