package probes

import (
	"context"
	"log"
	"strconv"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report/catalog"
)

const mib = 1 << 20

func (g *Gate) sandboxChecks() []check {
	limits := g.Cgroup
	if limits == nil {
		limits = cgroup.Self()
	}
	return append([]check{
		func(context.Context) catalog.Finding { return g.checkMemory(limits) },
		func(context.Context) catalog.Finding { return g.checkCPU(limits.CPUs()) },
		func(ctx context.Context) catalog.Finding {
			unmeasured := catalog.GateDiskUnmeasured.Finding(catalog.Facts{Subject: "disk"})
			return bounded.Call(ctx, g.Timeout, unmeasured, func(context.Context) catalog.Finding {
				disk, err := MeasureDisk(g.Workspace)
				if err != nil {
					log.Print(err)
					return unmeasured
				}
				return g.judgeDisk(disk)
			})
		},
	}, g.groupKillChecks(limits)...)
}

func (g *Gate) checkMemory(limits Limits) catalog.Finding {
	facts := catalog.Facts{Subject: "memory"}
	memory, _ := limits.Memory()
	enough := catalog.GateMemoryLimit
	switch machine := limits.MachineBytes(); {
	case limits.GVisor():
		enough = catalog.GateMemoryHidden
	case machine > 0 && (memory.Limit == 0 || memory.Limit > machine):
		enough, memory.Limit = catalog.GateMemoryOfMachine, machine
	case memory.Limit == 0:
		enough = catalog.GateNoLimit
	}
	facts.LimitBytes = memory.Limit
	switch {
	case memory.Limit == 0:
		return enough.Pass(facts)
	case memory.Limit < g.Needs.MinMemory:
		return catalog.GateMemoryTooSmall.Finding(facts)
	case memory.Limit < g.Needs.AmpleMemory:
		return g.Needs.LowMemory.Finding(facts)
	default:
		return enough.Pass(facts)
	}
}

func (g *Gate) checkCPU(cpus float64) catalog.Finding {
	facts := catalog.Facts{Subject: "cpu", Other: strconv.FormatFloat(cpus, 'g', 3, 64)}
	switch {
	case cpus == 0:
		return catalog.GateNoLimit.Pass(facts)
	case cpus < g.Needs.MinCPUs:
		return catalog.GateCPULow.Finding(facts)
	default:
		return catalog.GateCPULimit.Pass(facts)
	}
}

// The gate warns of less free space than this, since any agent will soon run out.
const (
	lowDiskBytes  = 512 * mib
	lowDiskInodes = 10_000
)

// A disk that refuses a write with more room than this is not full, but over a quota.
const (
	fullDiskBytes  = 32 * mib
	fullDiskInodes = 100
)

func (g *Gate) judgeDisk(disk Disk) catalog.Finding {
	facts := catalog.Facts{Subject: "disk"}
	if disk.TotalBytes > 0 {
		facts.FreeBytes = &disk.FreeBytes
	}
	bytesBelow := func(n int64) bool { return disk.TotalBytes > 0 && disk.FreeBytes < n }
	inodesBelow := func(n int64) bool {
		below := disk.TotalInodes > 0 && disk.FreeInodes < n
		if below {
			facts.Count, facts.FreeInodes = disk.FreeInodes, &disk.FreeInodes
		}
		return below
	}
	refused := disk.Write == WriteNoRoom
	minBytes, minInodes := g.Needs.MinDiskBytes, g.Needs.MinDiskInodes
	if refused {
		minBytes, minInodes = max(minBytes, fullDiskBytes), max(minInodes, fullDiskInodes)
	}
	// A read-only file system shows no room, and deleting files would not help.
	writable := disk.Write != WriteDenied
	switch {
	case writable && inodesBelow(minInodes):
		return catalog.GateDiskNoInodes.Finding(facts)
	case writable && bytesBelow(minBytes):
		return catalog.GateDiskTooSmall.Finding(facts)
	case refused:
		return catalog.GateDiskQuota.Finding(facts)
	case disk.Write == WriteDenied && (g.Needs.WritesWorkspace || len(g.Repos) > 0):
		return catalog.GateDiskReadOnly.Finding(facts)
	case disk.Write == WriteOK && bytesBelow(lowDiskBytes):
		return catalog.GateDiskLow.Finding(facts)
	case disk.Write == WriteOK && inodesBelow(lowDiskInodes):
		return catalog.GateDiskFewInodes.Finding(facts)
	case disk.TotalBytes == 0:
		return catalog.GateDiskSizeless.Pass(facts)
	default:
		return catalog.GateDiskFree.Pass(facts)
	}
}
