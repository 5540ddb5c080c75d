package cgroup

import (
	"strings"
	"time"
)

// CPUs is the quota in cores, or 0 when there is none.
func (g *Group) CPUs() float64 {
	_, cores, _ := g.quota()
	return cores
}

// CPUThrottled adds up the periods in which the sandbox has used up its quota. It is 0 when there is none.
func (g *Group) CPUThrottled() time.Duration {
	dir, cores, period := g.quota()
	if cores == 0 {
		return 0
	}
	periods, _ := keyed(read(dir, "cpu.stat"), "nr_throttled")
	return time.Duration(periods) * period
}

// quota finds the cgroup with the smallest CPU quota. Of equal ones it takes the nearest.
func (g *Group) quota() (dir string, cores float64, period time.Duration) {
	for _, candidate := range g.cpu.dirs {
		var quotaText, periodText string
		if g.cpu.v1 {
			quotaText, periodText = read(candidate, "cpu.cfs_quota_us"), read(candidate, "cpu.cfs_period_us")
		} else {
			quotaText, periodText, _ = strings.Cut(read(candidate, "cpu.max"), " ")
		}
		quotaMicros, _ := number(quotaText)
		periodMicros, _ := number(periodText)
		if quotaMicros <= 0 || periodMicros <= 0 {
			continue
		}
		if share := float64(quotaMicros) / float64(periodMicros); cores == 0 || share < cores {
			dir, cores, period = candidate, share, time.Duration(periodMicros)*time.Microsecond
		}
	}
	return dir, cores, period
}
