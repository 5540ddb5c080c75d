package gauges

import (
	"strconv"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// A reading counts as throttled if the quota ran out in more than this share of the periods since the last.
	throttledShare = 0.5
	// The warning comes after throttleHold of such readings, which is longer than a burst or an ordinary
	// build. It ends after throttleClear of others.
	throttleHold, throttleClear = 2 * time.Minute, 30 * time.Second
)

// cpuGauge warns of a CPU limit that keeps holding the sandbox back.
type cpuGauge struct {
	group *cgroup.Group
	// throttled is the cgroup's counter at readAt.
	throttled time.Duration
	readAt    time.Time
	warned    bool
	// contrary is for how long every reading has disagreed with warned.
	contrary time.Duration
}

func (c *cpuGauge) poll(agent Agent) {
	before, beforeAt := c.throttled, c.readAt
	c.throttled, c.readAt = c.group.CPUThrottled(), time.Now()
	if beforeAt.IsZero() {
		return
	}
	elapsed := c.readAt.Sub(beforeAt)
	if throttled := float64(c.throttled-before) > throttledShare*float64(elapsed); throttled == c.warned {
		c.contrary = 0
		return
	}
	c.contrary += elapsed
	if c.contrary < threshold(c.warned, throttleHold, throttleClear) {
		return
	}
	change := catalog.HealthCPUThrottled.Clear("")
	if !c.warned {
		change = catalog.HealthCPUThrottled.Warn(catalog.Facts{
			Other: strconv.FormatFloat(c.group.CPUs(), 'g', 3, 64), Evidence: report.Evidence{DurationMS: c.contrary.Milliseconds()},
		})
	}
	if agent.Report(change) {
		c.warned, c.contrary = !c.warned, 0
	}
}
