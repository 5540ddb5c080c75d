package openclawconfig

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
		if version := packageVersion(filepath.Join(dir, place, "package.json")); version != "" {
			return version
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

// CompareVersions orders releases as [cmp.Compare] does. A numeric suffix is a
// correction and follows its release; any other is a preview and precedes it:
// 2026.7.1-beta.2, 2026.7.1, 2026.7.1-2. The empty version precedes all others.
func CompareVersions(a, b string) int { return slices.Compare(versionKey(a), versionKey(b)) }

func versionKey(version string) []int {
	release, suffix, _ := strings.Cut(strings.TrimPrefix(version, "v"), "-")
	var key [3]int
	for i, part := range strings.SplitN(release, ".", len(key)) {
		key[i], _ = strconv.Atoi(part)
	}
	if correction, err := strconv.Atoi(cmp.Or(suffix, "0")); err == nil {
		return append(key[:], 0, correction)
	}
	stage, count, _ := strings.Cut(suffix, ".")
	number, _ := strconv.Atoi(count)
	return append(key[:], -1, slices.Index([]string{"alpha", "beta", "rc"}, stage), number)
}
