// Package openclawconfig reads an OpenClaw installation: where its files are, which
// release is installed, and what its config says. It never runs Node.
//
// Functions take the gateway's environment as a getenv function, such as [os.Getenv].
package openclawconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/homedir"
)

// StateDir returns the folder that holds OpenClaw's sessions and credentials.
func StateDir(getenv func(string) string) string {
	if named := userPath(getenv("OPENCLAW_STATE_DIR"), getenv); named != "" {
		return named
	}
	return firstExisting(filepath.Join(home(getenv), ".openclaw"), filepath.Join(home(getenv), ".clawdbot"))
}

// ConfigPath returns the path of openclaw.json, which may not exist.
func ConfigPath(getenv func(string) string) string {
	if named := userPath(getenv("OPENCLAW_CONFIG_PATH"), getenv); named != "" {
		return named
	}
	state := StateDir(getenv)
	return firstExisting(filepath.Join(state, "openclaw.json"), filepath.Join(state, "clawdbot.json"))
}

// firstExisting returns path, unless only the one from OpenClaw's former name exists.
func firstExisting(path, former string) string {
	if _, err := os.Stat(path); err != nil {
		if _, err := os.Stat(former); err == nil {
			return former
		}
	}
	return path
}

// ConfigDir returns the folder in which OpenClaw looks for .env, skills and its certificate.
func ConfigDir(getenv func(string) string) string {
	if named := userPath(getenv("OPENCLAW_CONFIG_PATH"), getenv); named != "" && getenv("OPENCLAW_STATE_DIR") == "" {
		return filepath.Dir(named)
	}
	return cmp.Or(userPath(getenv("OPENCLAW_STATE_DIR"), getenv), filepath.Join(home(getenv), ".openclaw"))
}

// CopyName is the file that stands in for a config that cannot be written. It lies in [StateDir] or [ConfigDir].
const CopyName = "openclaw.clawguest.json"

// ReadOnly reports whether the environment says that something else manages the config, and nothing may change it.
func ReadOnly(getenv func(string) string) bool {
	return getenv("OPENCLAW_CONFIG_READONLY") == "1" || getenv("OPENCLAW_NIX_MODE") == "1"
}

// isolatesProfiles reports whether a release gives each profile and state folder a workspace, and
// each profile a port, of its own. Of those examined, 2026.8.2 is the first that does.
func isolatesProfiles(version string) bool { return CompareVersions(version, "2026.8.1-alpha") >= 0 }

// Workspace returns the default agent's workspace on the given release.
func (c *Config) Workspace(version string) string {
	for _, configured := range []string{c.defaultAgent().Get("workspace").Text(), c.Get("agents", "defaults", "workspace").Text()} {
		if path := userPath(configured, c.Getenv); path != "" {
			return path
		}
	}
	suffix := profileSuffix(c.Getenv("OPENCLAW_PROFILE"))
	switch named := userPath(c.Getenv("OPENCLAW_WORKSPACE_DIR"), c.getenv); {
	case named != "":
		return named
	case !isolatesProfiles(version):
		return filepath.Join(home(c.getenv), ".openclaw", "workspace"+suffix)
	case c.getenv("OPENCLAW_STATE_DIR") != "":
		return filepath.Join(StateDir(c.getenv), "workspace")
	default:
		return filepath.Join(home(c.getenv), ".openclaw"+suffix, "workspace")
	}
}

// WithProfile returns the environment that OpenClaw gives itself when its command
// line, argv, selects a profile with --profile or --dev.
func WithProfile(getenv func(string) string, argv []string) func(string) string {
	profile := flagValue(argv, "--profile")
	// After "gateway", --dev is another flag.
	if dev := slices.Index(argv, "--dev"); profile == "" && dev >= 0 && !slices.Contains(argv[:dev], "gateway") {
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
	profile = strings.TrimSpace(profile)
	if profile == "" || strings.EqualFold(profile, "default") {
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
	path = homedir.Expand(strings.TrimSpace(path), home)
	switch {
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
