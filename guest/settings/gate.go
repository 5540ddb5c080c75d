package settings

import (
	"cmp"
	"context"

	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/reaper"
)

// Profile is the part of a kind of agent that a gate needs.
type Profile interface {
	Workspace() string
	Needs() probes.Needs
	Capabilities(probed map[string]report.Capability) map[string]report.Capability
}

// Gate returns the checks that the settings and that kind of agent call for.
func (s Settings) Gate(profile Profile) probes.Gate {
	sidecars := map[string]string{}
	for _, sidecar := range s.Sidecars {
		sidecars[sidecar.Name] = sidecar.Argv[0]
	}
	workspace, environ := cmp.Or(s.Workspace, profile.Workspace()), AgentEnviron()
	repos, _ := probes.Place(context.Background(), workspace, s.Repos, environ)
	return probes.Gate{
		Workspace: workspace, Needs: profile.Needs(),
		Repos: repos, Files: s.Files, Tools: s.Tools, Sidecars: sidecars, Env: s.Env, Environ: environ,
		RequireSubmodules: s.RequireSubmodules, Clone: s.Clone, CloneBase: s.CloneBase,
		Wait: s.Wait, Timeout: s.GateTimeout, CloneTimeout: s.CloneTimeout,
		MemoryGuardOff: s.MemoryGuard == "off", Run: reaper.The().Run,
	}
}
