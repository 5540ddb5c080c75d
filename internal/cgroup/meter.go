package cgroup

import (
	"context"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Meter reads the use of memory many times a second, through files that it keeps open.
// It is not safe for concurrent use.
type Meter struct {
	group *Group
	// dir is the cgroup with the limit, which the descriptors belong to.
	dir         string
	limit       int64
	usage, stat int
	buffer      []byte
}

// Meter returns a meter that reads nothing until [Meter.Refresh].
func (g *Group) Meter() *Meter { return &Meter{group: g, usage: -1, stat: -1} }

// Refresh is [Group.Memory], and makes the meter follow a limit that has changed or moved.
func (m *Meter) Refresh() Memory {
	memory, _ := m.group.Memory()
	if memory.Limit == m.limit && m.stat >= 0 || memory.Limit+m.limit == 0 {
		return memory
	}
	m.Close()
	m.dir, _ = m.group.limited()
	usage := "memory.current"
	if m.group.memory.v1 {
		usage = kernelUsageFile
	}
	m.limit, m.buffer = memory.Limit, make([]byte, 4<<10)
	m.usage, _ = unix.Open(filepath.Join(m.dir, usage), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	m.stat, _ = unix.Open(filepath.Join(m.dir, "memory.stat"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return memory
}

// Close closes the files.
func (m *Meter) Close() {
	_, _ = unix.Close(m.usage), unix.Close(m.stat) // they may not be open
	m.usage, m.stat = -1, -1
}

// Used is the memory that the kernel cannot reclaim, or 0 if it cannot be read.
func (m *Meter) Used() int64 {
	// Cache that comes or goes between the two reads would pass for used memory, so the lesser of two readings counts.
	before := strings.Clone(m.read(m.usage))
	stat := m.read(m.stat)
	if m.group.memory.v1 {
		return usedOnV1(stat, before, m.limit)
	}
	stat = strings.Clone(stat)
	return min(usedOnV2(before, stat), usedOnV2(m.read(m.usage), stat))
}

// read returns text that lasts until the next call. The call is raw, since it cannot block,
// and an ordinary one would wake a second thread of Go's runtime.
func (m *Meter) read(fd int) string {
	if fd < 0 {
		return ""
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(fd), uintptr(unsafe.Pointer(&m.buffer[0])), uintptr(len(m.buffer)), 0, 0, 0)
	if errno != 0 {
		return ""
	}
	return unsafe.String(&m.buffer[0], n)
}

// Members lists the processes that share the limit.
func (m *Meter) Members() (pids []int) {
	_ = filepath.WalkDir(m.dir, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			for word := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
				// A process of another pid namespace shows as 0.
				if pid, _ := strconv.Atoi(word); pid > 0 {
					pids = append(pids, pid)
				}
			}
		}
		return nil
	})
	return pids
}

// WatchUsage calls crossed when the use of memory, cache included, crosses one of those
// percentages of the limit, until ctx ends. Only v1 offers that, and on newer kernels only to root; elsewhere it returns at once.
func (g *Group) WatchUsage(ctx context.Context, percentages []int64, crossed func()) {
	dir, limit := g.limited()
	if !g.memory.v1 || limit == 0 {
		return
	}
	var levels []string
	for _, percent := range percentages {
		levels = append(levels, strconv.FormatInt(limit/100*percent, 10))
	}
	_ = watchSubscriptions(ctx, filepath.Join(dir, "memory.usage_in_bytes"), levels, crossed) // the caller polls as well
}
