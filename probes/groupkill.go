package probes

import (
	"context"

	"github.com/clawguest/clawguest/report/catalog"
)

// groupKillChecks adds a line to the checklist if the kernel would kill the whole sandbox at its memory limit.
// That is normal on Kubernetes, so the line is a warning only if the memory guard has been turned off.
func (g *Gate) groupKillChecks(limits Limits) []check {
	if group, ok := limits.(interface{ GroupKill() bool }); !ok || !group.GroupKill() {
		return nil
	}
	return []check{func(context.Context) catalog.Finding {
		facts := catalog.Facts{Subject: "group kill"}
		if !g.MemoryGuardOff {
			return catalog.GateGroupKillGuarded.Pass(facts)
		}
		memory, _ := limits.Memory()
		facts.LimitBytes = memory.Limit
		return catalog.GateGroupKill.Finding(facts)
	}}
}
