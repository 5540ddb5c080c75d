package version

import (
	"runtime/debug"
	"testing"
)

func TestResolve(t *testing.T) {
	info := func(module, modified string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Version: module}, Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"},
			{Key: "vcs.modified", Value: modified},
		}}
	}
	for _, c := range []struct {
		linked build
		info   *debug.BuildInfo
		want   string
	}{
		{build{}, nil, "0.1.0-dev (commit unknown)"},
		{build{}, &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "0.1.0-dev (commit unknown)"},
		{build{}, info("v0.0.0-20261225073000-0123456789ab", "false"), "0.1.0-dev (commit 0123456789ab)"},
		{build{}, info("v1.2.3", "true"), "1.2.3 (commit 0123456789ab-dirty)"},
		{build{"2.0.0", "fedcba"}, info("v1.2.3", "true"), "2.0.0 (commit fedcba)"},
	} {
		if got := resolve(c.linked, c.info).String(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
