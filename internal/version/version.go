// Package version names the release that a program was built from, and compares versions.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// A release build sets these with -ldflags -X.
var version, commit string

const unreleased = "0.1.0-dev"

// Version is the release's number, such as "0.1.0".
func Version() string { return current().version }

// String names the version and the commit, such as "0.1.0 (commit 1a2b3c4d5e6f)".
func String() string { return current().String() }

type build struct{ version, commit string }

func (b build) String() string { return b.version + " (commit " + b.commit + ")" }

func current() build {
	info, _ := debug.ReadBuildInfo()
	return resolve(build{version, commit}, info)
}

// resolve fills in what the linker was not told from info, which may be nil.
func resolve(linked build, info *debug.BuildInfo) build {
	var recorded build
	if info != nil {
		recorded = build{taggedVersion(info.Main.Version), recordedCommit(info.Settings)}
	}
	return build{
		version: cmp.Or(linked.version, recorded.version, unreleased),
		commit:  cmp.Or(linked.commit, recorded.commit, "unknown"),
	}
}

// taggedVersion returns the module's version, or "" for the pseudo-version of a checkout with no tag.
func taggedVersion(module string) string {
	number, ok := strings.CutPrefix(module, "v")
	if !ok || strings.HasPrefix(number, "0.0.0-") {
		return ""
	}
	return number
}

func recordedCommit(settings []debug.BuildSetting) string {
	const shortHash = 12
	var hash, dirty string
	for _, setting := range settings {
		switch {
		case setting.Key == "vcs.revision":
			hash = setting.Value[:min(len(setting.Value), shortHash)]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "-dirty"
		}
	}
	if hash == "" {
		return ""
	}
	return hash + dirty
}
