package guest

import (
	"context"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/agent"
	"github.com/clawguest/clawguest/internal/agent/command"
	"github.com/clawguest/clawguest/internal/agent/openclaw"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

// NewAgent makes a run's agent, given what the run lends it.
type NewAgent func(agent.Host) agent.Agent

// ChooseAgent picks the kind of agent for a command line. It is the one place that lists the kinds.
func ChooseAgent(s settings.Settings, argv []string) NewAgent {
	installation := openclaw.Find(argv)
	if s.Kind == report.AgentKindOpenClaw || s.Kind == settings.KindAuto && openclaw.IsCommand(argv) {
		return func(host agent.Host) agent.Agent { return openclaw.New(installation, policyChoices(s), host) }
	}
	return func(agent.Host) agent.Agent {
		return commandAgent{command.Agent{Command: argv, DefaultWorkspace: installation.Workspace()}, s}
	}
}

// commandAgent is any command, with a warning for the settings that only OpenClaw would heed.
type commandAgent struct {
	command.Agent
	settings settings.Settings
}

func (a commandAgent) Prepare(context.Context, map[string]report.Capability) []catalog.Finding {
	var ignored []string
	for flag, given := range map[string]bool{
		"--fallback": len(a.settings.Fallbacks) > 0, "--model-timeout": a.settings.ModelTimeout != 0, "--elevated": a.settings.Elevated != "",
	} {
		if given {
			ignored = append(ignored, flag)
		}
	}
	if slices.Sort(ignored); len(ignored) == 0 {
		return nil
	}
	return []catalog.Finding{catalog.GuestSettingsIgnored.Finding(catalog.Facts{Subject: "settings", Name: strings.Join(ignored, ", ")})}
}

// gateProfile is the part of a kind of agent that a gate needs when it starts none.
type gateProfile interface {
	Workspace() string
	Needs() probes.Needs
	Capabilities(probed map[string]report.Capability) map[string]report.Capability
}

// chooseProfile picks the kind that `clawguest gate` judges the sandbox for. Beside a run it is that run's.
func chooseProfile(s settings.Settings, running *report.Run) gateProfile {
	installation := openclaw.Find(nil)
	if s.OpenClaw || installation.Configured() || running != nil && running.OpenClawVersion != "" {
		return installation
	}
	return command.Agent{DefaultWorkspace: installation.Workspace()}
}

func policyChoices(s settings.Settings) openclaw.Choices {
	choices := openclaw.Choices{Fallbacks: s.Fallbacks, ModelTimeout: s.ModelTimeout}
	if s.Elevated != "" {
		choices.KeepRefusing = new(s.Elevated == settings.ElevatedRefuse)
	}
	return choices
}
