package guest

import (
	"cmp"
	"context"
	"errors"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// ApplyPolicy is `clawguest policy apply`. A dry run changes and records nothing.
func (g *Guest) ApplyPolicy(ctx context.Context, dryRun bool) (policy.Result, error) {
	claw := findOpenClaw(nil)
	p := g.policyFor(claw)
	if dryRun {
		return p.DryRun(g.choices(p), claw.measureSandbox(nil))
	}
	gate := g.gate(claw, nil)
	gate.OpenClaw = claw.facts(false)
	capabilities := gate.Capabilities(ctx)
	result, err := p.Apply(g.choices(p), claw.measureSandbox(capabilities))
	if refusal, ok := errors.AsType[*policy.Error](err); ok {
		g.record([]catalog.Finding{refusal.Finding}, nil)
	}
	if err != nil {
		return result, err
	}
	g.emit(result.Reports...)
	g.record([]catalog.Finding{result.Finding}, capabilitiesAfter(ctx, result, gate, capabilities))
	return result, nil
}

// capabilitiesAfter probes again only if the policy has changed which tools are allowed.
func capabilitiesAfter(ctx context.Context, applied policy.Result, gate probes.Gate, before map[string]report.Capability) map[string]report.Capability {
	tools := probes.ToolPolicy(applied.Tools)
	if gate.OpenClaw.Tools != nil && *gate.OpenClaw.Tools == tools {
		return before
	}
	gate.OpenClaw.Tools = &tools
	return gate.Capabilities(ctx)
}

// RemovePolicy is `clawguest policy remove`.
func (g *Guest) RemovePolicy() (policy.Result, error) {
	result, err := g.policyFor(findOpenClaw(nil)).Remove()
	g.emit(result.Reports...)
	return result, err
}

func (g *Guest) policyFor(claw installation) *policy.Policy {
	return policy.New(policy.Target{ConfigPath: claw.configPath(), StateDir: g.settings.StateDir, Version: claw.version, Getenv: claw.getenv})
}

// choices lays the settings over what was last applied, so that a bare `run` keeps
// the fallbacks of an earlier `policy apply`.
func (g *Guest) choices(p *policy.Policy) policy.Choices {
	choices := p.Remembered()
	if len(g.settings.Fallbacks) > 0 {
		choices.Fallbacks = g.settings.Fallbacks
	}
	choices.ModelTimeout = cmp.Or(g.settings.ModelTimeout, choices.ModelTimeout)
	if g.settings.Elevated != "" {
		choices.KeepRefusing = g.settings.Elevated == settings.ElevatedRefuse
	}
	return choices
}

// measureSandbox leaves out the repositories and the last failure, which only a run knows.
func (claw installation) measureSandbox(capabilities map[string]report.Capability) policy.Sandbox {
	group := cgroup.Self()
	memory, _ := group.Memory()
	sandbox := policy.Sandbox{Capabilities: capabilities, MemoryBytes: memory.Limit, CPUs: group.CPUs(), OOMCounter: group.OOMCounterPath()}
	config, _ := claw.config()
	_, sandbox.LocalBrowser = probes.FindBrowser(agentEnviron(), config.Tools().BrowserPath)
	return sandbox
}
