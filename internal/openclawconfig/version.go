package openclawconfig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/userfile"
	"github.com/clawguest/clawguest/internal/version"
)

// Package is what an installed OpenClaw's package.json says.
type Package struct {
	Name string
	// Version is such as "2026.7.1-2".
	Version string
	// Engines.Node is the range of Node's versions that it runs on, as npm writes one.
	Engines struct{ Node string }
}

// InstalledPackage returns the package that a command line would run, which may be nil. It is
// zero when OpenClaw is not installed, or is behind a wrapper that hides its package.
func InstalledPackage(argv []string, getenv func(string) string) Package {
	// Behind node or a wrapper, the package is a later word, or on PATH.
	for i, word := range append(slices.Clone(argv), "openclaw") {
		if i >= 2 && !strings.Contains(word, "openclaw") {
			continue
		}
		if found := packageOf(findProgram(word, getenv("PATH"))); found.Version != "" {
			return found
		}
	}
	return Package{}
}

func packageOf(program string) Package {
	if program == "" {
		return Package{}
	}
	target, err := filepath.EvalSymlinks(program)
	if err != nil {
		return Package{}
	}
	// npm links to a script in the package. Other installers leave a shell script near it.
	for _, place := range []string{".", "..", "../openclaw", "../lib/node_modules/openclaw"} {
		var found Package
		data, err := userfile.Read(filepath.Join(filepath.Dir(target), place, "package.json"))
		if err == nil && json.Unmarshal(data, &found) == nil && found.Name == "openclaw" && found.Version != "" {
			return found
		}
	}
	return Package{}
}

func findProgram(command, path string) string {
	// Node takes a script's name as a path.
	if strings.Contains(command, "/") || filepath.Ext(command) == ".mjs" {
		return command
	}
	for _, dir := range filepath.SplitList(path) {
		candidate := filepath.Join(dir, command)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate
		}
	}
	return ""
}

// CompareVersions orders two OpenClaw releases, as [version.Compare] does. The empty
// version, which stands for an unknown release, precedes all others.
func CompareVersions(a, b string) int { return version.Compare(a, b) }
