package probes

import (
	"context"

	"github.com/clawguest/clawguest/report/catalog"
)

// groupKillChecks says so if the kernel would answer one greedy command by killing the whole sandbox. That is the
// rule on Kubernetes, so it warns only if the memory guard has been turned off. Elsewhere it adds no line to the checklist.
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
