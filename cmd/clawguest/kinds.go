package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/command"
	"github.com/clawguest/clawguest/agent/formats"
	"github.com/clawguest/clawguest/agent/openclaw"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/guest"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/policy/hooks"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// chooseKind picks the kind of agent for a command line. This file is the one place that lists the kinds.
func chooseKind(s settings.Settings, argv []string) guest.Kind {
	installation := openclaw.Find(argv)
	kind := guest.Kind{Secrets: knownSecrets(argv)}
	if s.Kind == report.AgentKindOpenClaw || s.Kind == settings.KindAuto && openclaw.IsCommand(argv) {
		// A gateway works in its workspace, wherever it is started from.
		kind.Command = runs.CommandOf(argv, installation.Workspace())
		kind.New = func(host agent.Host) agent.Agent { return openclaw.New(installation, policyChoices(s), host) }
		return kind
	}
	here := workingFolder()
	plain := command.Agent{Command: argv, DefaultWorkspace: here, Findings: ignoredSettings(s)}
	kind.Command = runs.CommandOf(argv, here)
	kind.New = func(host agent.Host) agent.Agent {
		switch {
		case s.Kind == report.AgentKindCommand && s.StallAfter == 0:
			return plain
		case s.Kind == report.AgentKindCommand:
			// With no formats, its output is never taken for events, and the whole run is timed.
			return stream.New(plain, stream.Options{}, host)
		}
		return stream.New(plain, stream.Options{
			Formats: formats.All(), Certain: s.Kind == report.AgentKindStream || s.FinalEventFormat != "", Stdin: s.Stdin || s.PTY, Hooks: hooks.Installed(),
			FinalEvent: s.FinalEvent, Protocol: s.FinalEventFormat, PromptWait: s.FinalEventWait,
		}, host)
	}
	return kind
}

// checkFinalEvent refuses a format for the final event that is unknown, or that would not be used.
func checkFinalEvent(s settings.Settings) error {
	known := stream.Protocols(formats.All())
	switch {
	case s.FinalEventFormat == "":
		return nil
	case !slices.Contains(known, s.FinalEventFormat):
		return fmt.Errorf("--final-event-format %q is unknown; use one of %s", s.FinalEventFormat, strings.Join(known, ", "))
	case !s.FinalEvent:
		return errors.New("--final-event-format needs --final-event; give both")
	default:
		return nil
	}
}

// knownSecrets reads the secrets in the agents' own configs, afresh at each call. argv may be nil.
func knownSecrets(argv []string) func() []string {
	return func() []string { return openclaw.Find(argv).Secrets() }
}

// workingFolder has no symbolic links in it, so that its parents are those that git sees.
func workingFolder() string {
	dir, _ := syscall.Getwd() // it fails in a folder that has been deleted
	return cmp.Or(dir, ".")
}

// ignoredSettings warns of the settings that only OpenClaw would honour.
func ignoredSettings(s settings.Settings) []catalog.Finding {
	var ignored []string
	for flag, given := range map[string]bool{
		"--fallback": len(s.Fallbacks) > 0, "--model-timeout": s.ModelTimeout != 0, "--elevated": s.Elevated != "",
	} {
		if given {
			ignored = append(ignored, flag)
		}
	}
	if len(ignored) == 0 {
		return nil
	}
	slices.Sort(ignored)
	return []catalog.Finding{catalog.GuestSettingsIgnored.Finding(catalog.Facts{Subject: "settings", Name: strings.Join(ignored, ", ")})}
}

// chooseProfile picks the kind that `clawguest gate` judges the sandbox for. Beside a run it is that run's.
// Otherwise it is OpenClaw where there are signs of that, unless the repositories are here and not there.
func chooseProfile(ctx context.Context, s settings.Settings, status report.Document) settings.Profile {
	installation, here := openclaw.Find(nil), command.Agent{DefaultWorkspace: workingFolder()}
	running := status.Run != nil && !status.Terminal
	switch {
	case s.Kind == report.AgentKindOpenClaw, running && status.Run.AgentKind == report.AgentKindOpenClaw:
		return installation
	case s.Kind != settings.KindAuto, running:
		return here
	}
	var likely settings.Profile = installation
	if !installation.Configured() {
		if _, err := os.Stat(installation.Workspace()); err != nil && os.Getenv("ELASTICCLAW_CLAW_ID") == "" {
			return here
		}
		likely = command.Agent{DefaultWorkspace: installation.Workspace()}
	}
	if s.Workspace == "" && !holdsRequired(ctx, s, likely.Workspace()) && holdsRequired(ctx, s, here.Workspace()) {
		return here
	}
	return likely
}

// holdsRequired reports whether every required repository and file is found from a workspace.
func holdsRequired(ctx context.Context, s settings.Settings, workspace string) bool {
	_, found := probes.Place(ctx, workspace, s.Repos, settings.AgentEnviron())
	return found && probes.FilesExist(ctx, workspace, s.Files)
}

func policyChoices(s settings.Settings) openclaw.Choices {
	choices := openclaw.Choices{Fallbacks: s.Fallbacks, ModelTimeout: s.ModelTimeout}
	if s.Elevated != "" {
		choices.KeepRefusing = new(s.Elevated == settings.ElevatedRefuse)
	}
	return choices
}
