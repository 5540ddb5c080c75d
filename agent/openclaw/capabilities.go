package openclaw

import (
	"maps"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Capabilities narrows what was probed to what the config allows. A probe's own
// refusal stands, since it is the deeper cause.
func (i Installation) Capabilities(probed map[string]report.Capability) map[string]report.Capability {
	config, readable := i.configWithPolicy()
	tools := config.Tools()
	all := map[string]report.Capability{report.CapabilityElevated: capability(report.Unknown, catalog.CapabilityElevatedOn)}
	maps.Copy(all, probed)
	if readable && !tools.Elevated {
		all[report.CapabilityElevated] = capability(report.Unavailable, catalog.CapabilityElevatedOff)
	}
	if tools.RemoteBrowser {
		all[report.CapabilityBrowser] = capability(report.Unknown, catalog.CapabilityBrowserRemote)
	}
	type tool struct {
		name    string
		allowed bool
	}
	for name, needed := range map[string][]tool{
		report.CapabilityElevated: {{"exec", tools.Exec}},
		report.CapabilityBrowser:  {{"browser", tools.Browser}},
		report.CapabilityFile:     {{"read", tools.Read}, {"write", tools.Write}, {"edit", tools.Edit}},
		report.CapabilityProcess:  {{"exec", tools.Exec}, {"process", tools.Process}},
	} {
		switch denied := slices.IndexFunc(needed, func(t tool) bool { return !t.allowed }); {
		case all[name].State == report.Unavailable:
		case !readable:
			all[name] = capability(report.Unknown, catalog.CapabilityPolicyUnknown)
		case denied >= 0:
			all[name] = report.Capability{State: report.Unavailable, Reason: catalog.CapabilityDenied.Fill(catalog.Facts{Name: needed[denied].name})}
		}
	}
	return all
}

func capability(state report.Availability, why catalog.Phrase) report.Capability {
	return report.Capability{State: state, Reason: string(why)}
}
