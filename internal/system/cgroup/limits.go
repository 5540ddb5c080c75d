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

// Memory measures the cgroup with the smallest limit, and reports whether it could.
func (g *Group) Memory() (Memory, bool) {
	limitFile, peakFile := "memory.max", "memory.peak"
	if g.memory.v1 {
		limitFile, peakFile = "memory.limit_in_bytes", "memory.max_usage_in_bytes"
	}
	dir, limit := g.memory.tightest(limitFile)
	if limit == 0 {
		var ok bool
		if dir, ok = g.memory.nearest(limitFile); !ok {
			return Memory{}, false
		}
	}
	memory := Memory{Limit: limit}
	memory.Peak, _ = number(read(dir, peakFile))
	stat := read(dir, "memory.stat")
	if !g.memory.v1 {
		current, _ := number(read(dir, "memory.current"))
		memory.Used = max(0, current-sum(stat, "active_file", "inactive_file", "slab_reclaimable"))
		return memory, true
	}
	// v1 does not say how much kernel memory is reclaimable, so add up what is not.
	memory.Used = sum(stat, "total_active_anon", "total_inactive_anon", "total_unevictable")
	// This one also knows of limits above the mount.
	if above, ok := keyed(stat, "hierarchical_memory_limit"); ok && above < unlimited && (limit == 0 || above < limit) {
		memory.Limit = above
	}
	return memory, true
}

// CPUs is the quota in cores, or 0 when there is none.
func (g *Group) CPUs() float64 {
	var least float64
	for _, dir := range g.cpu.dirs {
		quotaText, periodText, _ := strings.Cut(read(dir, "cpu.max"), " ")
		if g.cpu.v1 {
			quotaText, periodText = read(dir, "cpu.cfs_quota_us"), read(dir, "cpu.cfs_period_us")
		}
		quota, _ := number(quotaText)
		period, _ := number(periodText)
		if quota <= 0 || period <= 0 {
			continue
		}
		if cores := float64(quota) / float64(period); least == 0 || cores < least {
			least = cores
		}
	}
	return least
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
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, " "); name == key {
			return number(value)
		}
	}
	return 0, false
}

func sum(text string, keys ...string) (total int64) {
	for _, key := range keys {
		value, _ := keyed(text, key)
		total += value
	}
	return total
}
