package probes

import (
	"context"

	"github.com/clawguest/clawguest/report/catalog"
)

// groupKillChecks warns if the kernel would answer one greedy command by killing the whole sandbox.
// Elsewhere it adds no line to the checklist.
func groupKillChecks(limits Limits) []check {
	if group, ok := limits.(interface{ GroupKill() bool }); !ok || !group.GroupKill() {
		return nil
	}
	return []check{func(context.Context) catalog.Finding {
		facts := catalog.Facts{Subject: "group kill"}
		memory, _ := limits.Memory()
		facts.LimitBytes = memory.Limit
		return catalog.GateGroupKill.Finding(facts)
	}}
}
