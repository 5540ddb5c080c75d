package cgroup

import (
	"strconv"
	"strings"
)

// Memory is the sandbox's memory, in bytes.
type Memory struct {
	// Limit is 0 when there is none.
	Limit int64
	// Used leaves out cache, which the kernel drops before it kills anything.
	Used int64
	// Peak includes cache, and is 0 on kernels that do not keep it.
	Peak int64
}

// v1 shows "no limit" as the largest multiple of the page size.
const unlimited = 1 << 60

// memoryFiles are the names that differ between v1 and v2.
type memoryFiles struct{ limit, peak string }

func (g *Group) memoryFiles() memoryFiles {
	if g.memory.v1 {
		return memoryFiles{"memory.limit_in_bytes", "memory.max_usage_in_bytes"}
	}
	return memoryFiles{"memory.max", "memory.peak"}
}

// limited finds the cgroup with the smallest memory limit, or else the nearest that counts memory. dir is "" if there is none.
func (g *Group) limited() (dir string, limit int64) {
	file := g.memoryFiles().limit
	dir, limit = g.memory.tightest(file)
	if limit == 0 {
		dir, _ = g.memory.nearest(file)
	}
	return dir, limit
}

// Memory measures the cgroup with the smallest limit, and reports whether it could.
func (g *Group) Memory() (Memory, bool) {
	dir, limit := g.limited()
	if dir == "" {
		return Memory{}, false
	}
	memory := Memory{Limit: limit}
	stat := read(dir, "memory.stat")
	if g.memory.v1 {
		// This one also knows of limits above the mount.
		if above, ok := keyed(stat, "hierarchical_memory_limit"); ok && above < unlimited && (limit == 0 || above < limit) {
			memory.Limit = above
		}
		g.kernelMost.Store(kernelAllowance(dir, memory.Limit))
		memory.Used = usedOnV1(stat, read(dir, kernelUsageFile), g.kernelMost.Load())
	} else {
		memory.Used = usedOnV2(read(dir, "memory.current"), stat)
	}
	// The files are read one after another, so the two figures may be of different moments.
	if peak, _ := number(read(dir, g.memoryFiles().peak)); peak > 0 {
		memory.Peak = max(peak, memory.Used)
	}
	return memory, true
}

const kernelUsageFile = "memory.kmem.usage_in_bytes"

// kernelAllowance is the most of the kernel's own memory that counts as used on v1. Page tables and stacks cannot be
// reclaimed, but v1 does not tell them from the cache of file names, so this is a generous estimate of them.
func kernelAllowance(dir string, limit int64) int64 {
	if limit == 0 {
		return 0
	}
	// A page table takes a 512th of the memory that it maps.
	const perProcess, perThread = 192 << 10, 32 << 10
	return limit/256 + int64(len(listed(dir, "cgroup.procs"))*perProcess+len(listed(dir, "tasks"))*perThread)
}

// usedOnV1 adds up what cannot be reclaimed.
func usedOnV1(stat, kernelUsage string, kernelMost int64) int64 {
	kernel, _ := number(kernelUsage)
	return sum(stat, "total_active_anon", "total_inactive_anon", "total_unevictable") + min(kernel, kernelMost)
}

func usedOnV2(current, stat string) int64 {
	all, _ := number(current)
	return max(0, all-sum(stat, "active_file", "inactive_file", "slab_reclaimable"))
}

// Throttle measures the cgroup with the smallest memory.high, past which v2 slows processes
// down and kills none. Limit is 0 when there is none.
func (g *Group) Throttle() Memory {
	if g.memory.v1 {
		return Memory{}
	}
	dir, high := g.memory.tightest("memory.high")
	if high == 0 {
		return Memory{}
	}
	return Memory{Limit: high, Used: usedOnV2(read(dir, "memory.current"), read(dir, "memory.stat"))}
}

// SwapRoom is how much more the sandbox can move to swap, which the kernel does before it kills.
func (g *Group) SwapRoom() int64 {
	room := meminfoBytes(read(g.root, "proc/meminfo"), "SwapFree:")
	if room == 0 {
		return 0
	}
	for _, dir := range g.memory.dirs {
		value := func(file string) (int64, bool) { return number(read(dir, file)) }
		if most, ok := value("memory.swap.max"); ok {
			used, _ := value("memory.swap.current")
			room = min(room, most-used)
		}
		if both, ok := value("memory.memsw.limit_in_bytes"); ok && both < unlimited {
			limit, _ := value("memory.limit_in_bytes")
			swapped, _ := keyed(read(dir, "memory.stat"), "total_swap")
			room = min(room, both-limit-swapped)
		}
	}
	if dir, _ := g.limited(); read(dir, "memory.swappiness") == "0\n" {
		return 0
	}
	return max(0, room)
}

// Pids counts processes and threads under the limit with the least room left.
// limit is 0 when there is none.
func (g *Group) Pids() (current, limit int64) {
	for _, dir := range g.pids.dirs {
		most, ok := number(read(dir, "pids.max"))
		if !ok || most == 0 {
			continue
		}
		if now, _ := number(read(dir, "pids.current")); limit == 0 || most-now < limit-current {
			current, limit = now, most
		}
	}
	return current, limit
}

// tightest finds the smallest limit. Of equal ones it takes the outermost cgroup, whose usage
// includes that of the others.
func (h hierarchy) tightest(file string) (dir string, limit int64) {
	for _, candidate := range h.dirs {
		if value, ok := number(read(candidate, file)); ok && value > 0 && value < unlimited && (limit == 0 || value <= limit) {
			dir, limit = candidate, value
		}
	}
	return dir, limit
}

// number parses a limit or a counter. It fails for "max" and "-1", which mean no limit.
func number(text string) (int64, bool) {
	value, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || value < 0 {
		return 0, false
	}
	return value, true
}

// keyed finds a line of the form "key 123".
func keyed(text, key string) (int64, bool) {
	rest, found := strings.CutPrefix(text, key+" ")
	if !found {
		_, rest, _ = strings.Cut(text, "\n"+key+" ")
	}
	value, _, _ := strings.Cut(rest, "\n")
	return number(value)
}

func sum(text string, keys ...string) (total int64) {
	for _, key := range keys {
		value, _ := keyed(text, key)
		total += value
	}
	return total
}
