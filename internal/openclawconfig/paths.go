// Package openclawconfig reads an OpenClaw installation: where its files are, which
// release is installed, and what its config says. It never runs Node.
//
// Functions take the gateway's environment as a getenv function, such as [os.Getenv].
package openclawconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/internal/system/homedir"
)

// StateDir returns the folder that holds OpenClaw's sessions and credentials.
func StateDir(getenv func(string) string) string {
	return cmp.Or(userPath(getenv("OPENCLAW_STATE_DIR"), getenv), filepath.Join(home(getenv), ".openclaw"))
}

// ConfigPath returns the path of openclaw.json, which may not exist.
func ConfigPath(getenv func(string) string) string {
	return cmp.Or(userPath(getenv("OPENCLAW_CONFIG_PATH"), getenv), filepath.Join(StateDir(getenv), "openclaw.json"))
}

// Workspace returns the default agent's workspace on the given release.
func (c *Config) Workspace(version string) string {
	for _, configured := range []string{c.defaultAgent().Get("workspace").Text(), c.Get("agents", "defaults", "workspace").Text()} {
		if path := userPath(configured, c.Getenv); path != "" {
			return path
		}
	}
	if path := userPath(c.getenv("OPENCLAW_WORKSPACE_DIR"), c.getenv); path != "" && CompareVersions(version, "2026.5.20") > 0 {
		return path
	}
	// Of the releases examined, 2026.9.6 is the first whose workspace moves with the state folder.
	if c.getenv("OPENCLAW_STATE_DIR") != "" && CompareVersions(version, "2026.9.6") >= 0 {
		return filepath.Join(StateDir(c.getenv), "workspace")
	}
	return filepath.Join(home(c.getenv), ".openclaw", "workspace"+profileSuffix(c.getenv("OPENCLAW_PROFILE")))
}

// WithProfile returns the environment that OpenClaw gives itself when its command
// line, argv, selects a profile with --profile or --dev.
func WithProfile(getenv func(string) string, argv []string) func(string) string {
	profile := flagValue(argv, "--profile")
	// After "gateway", --dev is another flag.
	if profile == "" && len(argv) > 1 && argv[1] == "--dev" {
		profile = "dev"
	}
	if profile == "" {
		return getenv
	}
	return func(name string) string {
		switch {
		case name == "OPENCLAW_PROFILE":
			return profile
		case name == "OPENCLAW_STATE_DIR":
			return cmp.Or(getenv(name), filepath.Join(home(getenv), ".openclaw"+profileSuffix(profile)))
		case name == "OPENCLAW_GATEWAY_PORT" && profile == "dev":
			return cmp.Or(getenv(name), "19001")
		default:
			return getenv(name)
		}
	}
}

func profileSuffix(profile string) string {
	if profile = strings.TrimSpace(profile); profile == "" || strings.EqualFold(profile, "default") {
		return ""
	}
	return "-" + profile
}

// home returns the home folder as OpenClaw resolves it.
func home(getenv func(string) string) string {
	system := homedir.Find(getenv)
	return cmp.Or(absolute(getenv("OPENCLAW_HOME"), system), absolute(cmp.Or(system, "."), ""))
}

// userPath resolves a path from the config or the environment. An empty one stays empty.
func userPath(path string, getenv func(string) string) string { return absolute(path, home(getenv)) }

func absolute(path, home string) string {
	switch path = homedir.Expand(strings.TrimSpace(path), home); {
	case path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	default:
		dir, _ := os.Getwd() // Without one, the relative path is the best there is.
		return filepath.Join(dir, path)
	}
}

// flagValue returns the last value given to the flag, as "name value" or "name=value".
func flagValue(argv []string, name string) (value string) {
	for i, arg := range argv {
		if joined, ok := strings.CutPrefix(arg, name+"="); ok {
			value = joined
		} else if arg == name && i+1 < len(argv) {
			value = argv[i+1]
		}
	}
	return value
}
