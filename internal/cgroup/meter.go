package cgroup

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Meter reads the memory in use many times a second, through files that it keeps open, so that
// a reading takes no memory from the kernel. It is not safe for concurrent use.
type Meter struct {
	group *Group
	// dir is the cgroup with the limit, which the files belong to.
	dir   string
	limit int64
	// usage is memory.current on v2, and the kernel's own use on v1. Each file is nil if it could not be opened.
	usage, stat *os.File
	// kernelMost is the result of [kernelAllowance] when the members were last listed.
	kernelMost int64
	buffer     [8 << 10]byte
}

// Meter returns a meter that reads nothing until [Meter.Refresh].
func (g *Group) Meter() *Meter { return &Meter{group: g} }

// Refresh is [Group.Memory], and makes the meter follow a limit that has changed or moved.
func (m *Meter) Refresh() Memory {
	memory, _ := m.group.Memory()
	if memory.Limit == m.limit && (m.stat != nil || m.limit == 0) {
		return memory
	}
	m.Close()
	m.dir, _ = m.group.limited()
	m.limit = memory.Limit
	usage := "memory.current"
	if m.group.memory.v1 {
		usage, m.kernelMost = kernelUsageFile, kernelAllowance(m.dir, m.limit)
	}
	m.usage, _ = os.Open(filepath.Join(m.dir, usage))
	m.stat, _ = os.Open(filepath.Join(m.dir, "memory.stat"))
	return memory
}

// Close closes the files.
func (m *Meter) Close() {
	_, _ = m.usage.Close(), m.stat.Close() // They may not be open.
	m.usage, m.stat = nil, nil
}

// Used is the memory that the kernel cannot reclaim, or 0 if it cannot be read.
func (m *Meter) Used() int64 {
	usage, stat := m.read(m.usage), m.read(m.stat)
	if m.group.memory.v1 {
		return usedOnV1(stat, usage, m.kernelMost)
	}
	// Cache that comes or goes between the two reads would pass for used memory, so the lesser of two readings counts.
	return min(usedOnV2(usage, stat), usedOnV2(m.read(m.usage), stat))
}

func (m *Meter) read(file *os.File) string {
	n, _ := file.ReadAt(m.buffer[:], 0) // The error is EOF, or nothing was read.
	return string(m.buffer[:n])
}

// Members lists the processes that share the limit.
func (m *Meter) Members() []int {
	if m.group.memory.v1 {
		m.kernelMost = kernelAllowance(m.dir, m.limit)
	}
	return listed(m.dir, "cgroup.procs")
}

// listed returns the ids in that file of a cgroup, and of every cgroup beneath it.
func listed(top, file string) (ids []int) {
	_ = filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			for word := range strings.FieldsSeq(read(dir, file)) {
				// A process of another pid namespace shows as 0.
				if id, _ := strconv.Atoi(word); id > 0 {
					ids = append(ids, id)
				}
			}
		}
		return nil
	})
	return ids
}
