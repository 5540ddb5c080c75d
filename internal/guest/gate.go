package guest

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/openclaw"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// Gate is `clawguest gate`: it checks, and records what it found. It returns
// ctx's error, having recorded nothing, if it was interrupted.
func (g *Guest) Gate(ctx context.Context, needAgent bool, progress func(check, doing string)) (probes.Result, error) {
	waitUntil := time.Now().Add(g.settings.Wait)
	claw := findOpenClaw(nil)
	gate := g.gate(claw, progress)
	// Beside a run, the capabilities are those of the agent that it runs.
	running := g.Journal.Document().Run
	if facts := claw.facts(g.settings.OpenClaw); facts.Starting || facts.Tools != nil || running != nil && running.OpenClawVersion != "" {
		gate.OpenClaw = facts
	}
	result := gate.Check(ctx)
	if err := ctx.Err(); err != nil {
		return result, err
	}
	if result.Failure() == nil && g.Journal.Held() {
		handOver(g.settings.StateDir, gate.Workspace, gate.Repos)
	}
	g.record(result.Findings, result.Capabilities)

	if needAgent {
		waiting, cancel := context.WithDeadline(ctx, waitUntil)
		defer cancel()
		doc, _ := g.Await(waiting, func(doc report.Document) bool { return doc.Ready() || doc.Run != nil && doc.Terminal })
		finding := agentFinding(doc)
		if finding.Failure != nil && finding.Failure.At.IsZero() {
			finding.Failure.At = time.Now().UTC()
		}
		result.Findings = append(result.Findings, finding)
		// Once there has been a run, its own reports say how the agent stands.
		if doc.Run == nil {
			g.emit(report.Report{Kind: report.KindFailure, Failure: finding.Failure})
		}
	}
	return result, ctx.Err()
}

func agentFinding(doc report.Document) catalog.Finding {
	facts := catalog.Facts{Subject: report.Agent}
	cause := AgentFailure(doc)
	if doc.Status == report.StatusOffline {
		cause = doc.Failure
	}
	switch {
	case cause != nil:
		check := report.Check{Name: report.Agent, Result: report.Fail, Reason: string(cause.Class), Message: cause.Message, Remedy: cause.Remedy}
		return catalog.Finding{Check: check, Failure: cause}
	case doc.Ready():
		return catalog.GuestAgentReady.Pass(facts)
	case doc.Run != nil && !doc.Terminal && doc.Status != report.StatusIdle:
		return catalog.GuestAgentStarting.Finding(facts)
	default:
		return catalog.GuestNoAgent.Finding(facts)
	}
}

// gate leaves the OpenClaw field to the caller.
func (g *Guest) gate(claw installation, progress func(check, doing string)) probes.Gate {
	s := g.settings
	config, _ := claw.config()
	sidecars := map[string]string{}
	for _, sidecar := range s.Sidecars {
		sidecars[sidecar.Name] = sidecar.Argv[0]
	}
	return probes.Gate{
		Workspace: cmp.Or(s.Workspace, config.Workspace(claw.version)),
		Repos:     s.Repos, Files: s.Files, Tools: s.Tools, Sidecars: sidecars, Env: s.Env, Environ: agentEnviron(),
		RequireSubmodules: s.RequireSubmodules, Clone: s.Clone, CloneBase: s.CloneBase,
		Wait: s.Wait, Timeout: s.GateTimeout, CloneTimeout: s.CloneTimeout,
		Run: wrapper.TheReaper().Run, Progress: progress,
	}
}

// agentEnviron leaves out the guest's token and the receiver's secrets. The hub's
// address goes too, since a clawguest that the agent calls could not use it.
func agentEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "CLAWGUEST_HUB" || strings.HasPrefix(name, "CLAWGUEST_HUB_") || name == "CLAWGUEST_OPERATOR_TOKEN"
	})
}

// installation is the OpenClaw that a command line would run, which may not exist.
type installation struct {
	argv    []string
	getenv  func(string) string
	version string
}

func findOpenClaw(argv []string) installation {
	claw := installation{argv: argv, getenv: openclaw.WithProfile(os.Getenv, argv)}
	// Behind `node openclaw.mjs` or `sh -c`, the package is a later word, or on PATH.
	for _, command := range append(slices.Clone(argv[:min(len(argv), 2)]), "openclaw") {
		if claw.version = openclaw.InstalledVersion(command, claw.getenv); claw.version != "" {
			break
		}
	}
	return claw
}

func (claw installation) configPath() string { return openclaw.ConfigPath(claw.getenv) }

// config reads the file afresh. On an error it gives OpenClaw's defaults.
func (claw installation) config() (*openclaw.Config, error) {
	return openclaw.Load(claw.configPath(), claw.getenv)
}

func (claw installation) configuredPort() int {
	config, _ := claw.config()
	return config.Endpoint(claw.argv).Port
}

func (claw installation) facts(starting bool) *probes.OpenClawFacts {
	facts := &probes.OpenClawFacts{Version: claw.version, Starting: starting}
	if config, err := claw.config(); err == nil {
		facts.Tools = new(probes.ToolPolicy(config.Tools()))
	}
	return facts
}
