package openclawconfig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/internal/version"
)

// InstalledVersion returns the release, such as "2026.7.1-2", that command would
// run: a path, or a name on PATH. It is "" when OpenClaw is not installed, or is
// behind a wrapper that hides its package.
func InstalledVersion(command string, getenv func(string) string) string {
	program := findProgram(command, getenv("PATH"))
	if program == "" {
		return ""
	}
	target, err := filepath.EvalSymlinks(program)
	if err != nil {
		return ""
	}
	// npm links to a script in the package. Other installers leave a shell script near it.
	dir := filepath.Dir(target)
	for _, place := range []string{".", "..", "../openclaw", "../lib/node_modules/openclaw"} {
		if release := packageVersion(filepath.Join(dir, place, "package.json")); release != "" {
			return release
		}
	}
	return ""
}

func findProgram(command, path string) string {
	if strings.Contains(command, "/") {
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

func packageVersion(path string) string {
	var manifest struct{ Name, Version string }
	data, err := readFile(path)
	if err != nil || json.Unmarshal(data, &manifest) != nil || manifest.Name != "openclaw" {
		return ""
	}
	return manifest.Version
}

// CompareVersions orders two OpenClaw releases, as [version.Compare] does. The empty
// version, which stands for an unknown release, precedes all others.
func CompareVersions(a, b string) int { return version.Compare(a, b) }
