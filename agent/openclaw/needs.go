package openclaw

import (
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report/catalog"
)

const mib = 1 << 20

// Needs returns the needs of the nearest measured release that is no newer. At their peaks
// 2026.5.20 took 378 MiB, 2026.7.1 925 MiB, and 2026.9.6 1288 MiB (775 when ready).
// An unknown release gets the mildest failures and the strongest warning.
func (i Installation) Needs() probes.Needs {
	config, _ := i.config()
	needs := probes.Needs{
		MinMemory: 256 * mib, AmpleMemory: 1536 * mib, LowMemory: catalog.GateMemoryLow,
		MinCPUs: 1, MinDiskBytes: 32 * mib, MinDiskInodes: 100, WritesWorkspace: true, Browser: config.Tools().BrowserPath,
	}
	before := func(release string) bool { return openclawconfig.CompareVersions(i.Version, release) < 0 }
	switch {
	case i.Version == "":
		needs.LowMemory = catalog.GateMemoryFirstTurn
	case before("2026.7.1"):
		needs.AmpleMemory = 768 * mib
	case !before("2026.9.6"):
		needs.MinMemory, needs.LowMemory = 640*mib, catalog.GateMemoryFirstTurn
	}
	node := "node"
	if len(i.words) > 0 && isNode(i.words[0]) {
		node = i.words[0]
	}
	versions, err := version.ParseRange(i.nodeRange)
	if i.nodeRange == "" || err != nil {
		versions, _ = version.ParseRange(usualNodeRange(before)) // These parse.
	}
	needs.Tools = []probes.Tool{probes.ToolInRange(node, versions)}
	return needs
}

// usualNodeRange stands in for a package that gives no range.
func usualNodeRange(before func(release string) bool) string {
	switch {
	case before("2026.5.20"):
		return ">=22"
	case before("2026.7.1"):
		return ">=22.19"
	case before("2026.9.6"):
		return ">=22.22.3"
	default:
		return ">=24.16"
	}
}
