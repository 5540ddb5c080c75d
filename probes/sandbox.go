package probes

import (
	"context"
	"strconv"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report/catalog"
)

const mib = 1 << 20

// needs is what a release of OpenClaw takes.
type needs struct {
	// node is the least that its package.json allows.
	node version
	// With less than startMemory it never becomes ready, and with less than
	// roomyMemory it has little to spare.
	startMemory, roomyMemory int64
	// outgrowsGiB says that a turn takes more than Daytona's default sandbox has.
	outgrowsGiB bool
}

// needs goes by the nearest measured release that is no newer. At their peaks
// 2026.5.20 took 378 MiB, 2026.7.1 925 MiB, and 2026.9.6 1288 MiB (775 when ready).
// An unknown release gets the mildest failures and the strongest warning.
func (f *OpenClawFacts) needs() needs {
	switch release := findVersion(f.Version); {
	case release == nil:
		return needs{version{22}, 256 * mib, 1536 * mib, true}
	case release.less(version{2026, 5, 20}):
		return needs{version{22}, 256 * mib, 768 * mib, false}
	case release.less(version{2026, 7, 1}):
		return needs{version{22, 19}, 256 * mib, 768 * mib, false}
	case release.less(version{2026, 9, 6}):
		return needs{version{22, 22, 3}, 256 * mib, 1536 * mib, false}
	default:
		return needs{version{24, 16}, 640 * mib, 1536 * mib, true}
	}
}

func (g *Gate) sandboxChecks() []check {
	limits := g.Cgroup
	if limits == nil {
		limits = cgroup.Self()
	}
	return []check{
		func(context.Context) catalog.Finding { return g.checkMemory(limits) },
		func(context.Context) catalog.Finding { return g.checkCPU(limits.CPUs()) },
		func(ctx context.Context) catalog.Finding {
			unmeasured := catalog.GateDiskUnmeasured.Finding(catalog.Facts{Subject: "disk"})
			return within(ctx, g.Timeout, unmeasured, func(context.Context) catalog.Finding {
				disk, err := MeasureDisk(g.Workspace)
				if err != nil {
					return unmeasured
				}
				return g.judgeDisk(disk)
			})
		},
	}
}

func (g *Gate) checkMemory(limits Limits) catalog.Finding {
	facts := catalog.Facts{Subject: "memory"}
	memory, known := limits.Memory()
	if !known || memory.Limit == 0 {
		return catalog.GateNoLimit.Pass(facts)
	}
	facts.LimitBytes = memory.Limit
	if g.OpenClaw == nil {
		return catalog.GateMemoryLimit.Pass(facts)
	}
	switch need := g.OpenClaw.needs(); {
	case memory.Limit < need.startMemory && g.OpenClaw.Starting:
		return catalog.GateMemoryTooSmall.Finding(facts)
	case memory.Limit >= need.roomyMemory:
		return catalog.GateMemoryLimit.Pass(facts)
	case need.outgrowsGiB:
		return catalog.GateMemoryFirstTurn.Finding(facts)
	default:
		return catalog.GateMemoryLow.Finding(facts)
	}
}

func (g *Gate) checkCPU(cpus float64) catalog.Finding {
	facts := catalog.Facts{Subject: "cpu", Other: strconv.FormatFloat(cpus, 'g', 3, 64)}
	switch {
	case cpus == 0:
		return catalog.GateNoLimit.Pass(facts)
	case cpus < 1 && g.OpenClaw != nil:
		return catalog.GateCPULow.Finding(facts)
	default:
		return catalog.GateCPULimit.Pass(facts)
	}
}

// The room that OpenClaw needs for its state, and that below which any agent will soon run out.
const (
	openClawDiskBytes  = 32 * mib
	openClawDiskInodes = 100
	lowDiskBytes       = 512 * mib
	lowDiskInodes      = 10_000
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
	// A read-only file system shows no room, and deleting files would not help.
	tight := refused || g.startsOpenClaw() && disk.Write != WriteDenied
	switch {
	case tight && inodesBelow(openClawDiskInodes):
		return catalog.GateDiskNoInodes.Finding(facts)
	case tight && bytesBelow(openClawDiskBytes):
		return catalog.GateDiskTooSmall.Finding(facts)
	case refused:
		return catalog.GateDiskQuota.Finding(facts)
	case disk.Write == WriteDenied && (g.OpenClaw != nil || len(g.Repos) > 0):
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
