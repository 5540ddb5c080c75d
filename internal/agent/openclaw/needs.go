package openclaw

import (
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/probes"
)

const mib = 1 << 20

// Needs goes by the nearest measured release that is no newer. At their peaks
// 2026.5.20 took 378 MiB, 2026.7.1 925 MiB, and 2026.9.6 1288 MiB (775 when ready).
// An unknown release gets the mildest failures and the strongest warning.
func (i Installation) Needs() probes.Needs {
	config, _ := i.config()
	needs := probes.Needs{
		MinMemory: 256 * mib, AmpleMemory: 1536 * mib, LowMemory: catalog.GateMemoryLow,
		MinCPUs: 1, MinDiskBytes: 32 * mib, MinDiskInodes: 100, WritesWorkspace: true, Browser: config.Tools().BrowserPath,
	}
	before := func(release string) bool { return openclawconfig.CompareVersions(i.Version, release) < 0 }
	// node is the least that the release's package.json allows.
	node := "22"
	switch {
	case i.Version == "":
		needs.LowMemory = catalog.GateMemoryFirstTurn
	case before("2026.5.20"):
		needs.AmpleMemory = 768 * mib
	case before("2026.7.1"):
		node, needs.AmpleMemory = "22.19", 768*mib
	case before("2026.9.6"):
		node = "22.22.3"
	default:
		node, needs.MinMemory, needs.LowMemory = "24.16", 640*mib, catalog.GateMemoryFirstTurn
	}
	needs.Tools = []probes.Tool{probes.MustParseTool("node>=" + node)}
	return needs
}
