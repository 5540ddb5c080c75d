package guest

import (
	"os"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/command"
	"github.com/clawguest/clawguest/agent/formats"
	"github.com/clawguest/clawguest/agent/openclaw"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/policy/hooks"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// NewAgent makes a run's agent, given what the run lends it.
type NewAgent func(agent.Host) agent.Agent

// ChooseAgent picks the kind of agent for a command line. It is the one place that lists the kinds.
func ChooseAgent(s settings.Settings, argv []string) NewAgent {
	installation := openclaw.Find(argv)
	if s.Kind == report.AgentKindOpenClaw || s.Kind == settings.KindAuto && openclaw.IsCommand(argv) {
		return func(host agent.Host) agent.Agent { return openclaw.New(installation, policyChoices(s), host) }
	}
	plain := command.Agent{Command: argv, DefaultWorkspace: installation.Workspace(), Findings: ignoredSettings(s)}
	if s.Kind == report.AgentKindCommand {
		return func(agent.Host) agent.Agent { return plain }
	}
	options := stream.Options{Formats: formats.All(), Certain: s.Kind == report.AgentKindStream, Stdin: s.Stdin || s.PTY, Hooks: hooks.Installed()}
	if options.Hooks {
		// A hook inherits the agent's environment, and has no other way to find a state folder that a flag named.
		_ = os.Setenv("CLAWGUEST_STATE_DIR", s.StateDir)
	}
	return func(host agent.Host) agent.Agent { return stream.New(plain, options, host) }
}

// ignoredSettings warns of the settings that only OpenClaw would heed.
func ignoredSettings(s settings.Settings) []catalog.Finding {
	var ignored []string
	for flag, given := range map[string]bool{
		"--fallback": len(s.Fallbacks) > 0, "--model-timeout": s.ModelTimeout != 0, "--elevated": s.Elevated != "",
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
