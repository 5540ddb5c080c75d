// Package gateway gives tests a real OpenClaw: its releases, a scratch home with
// a working config, a running gateway and a client. It is not Go API.
//
//	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
//		server := model.Start(t)
//		home := gateway.NewHome(t, release, server.URL())
//		home.Start(t) // or run home.Argv() under clawguest, with home.Environ()
//		client := home.Connect(t)
//		client.Turn(t, client.NewSession(t), "Say hello.")
//	})
package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Supported lists the releases that clawguest is tested on, oldest first.
func Supported() []string { return []string{"2026.5.20", "2026.7.1-2", "2026.9.6"} }

// Pinned lists the releases that ElasticClaw has installed in its sandboxes.
func Pinned() []string { return Supported()[:2] }

// Compat lists the releases that `make compat` runs: the last of each monthly line from
// 2026.5 on, which includes the newest, and those that ElasticClaw has pinned.
func Compat() []string {
	return []string{"2026.5.20", "2026.5.28", "2026.6.35", "2026.7.1-2", "2026.7.35", "2026.8.2", "2026.9.4", "2026.9.6"}
}

// Versions lists the releases under test. CLAWGUEST_TEST_OPENCLAW names them, with
// commas between, or is "all"; without it they are byDefault, or else the oldest.
func Versions(byDefault ...string) []string {
	chosen := strings.Fields(strings.ReplaceAll(os.Getenv("CLAWGUEST_TEST_OPENCLAW"), ",", " "))
	switch {
	case len(chosen) == 0 && len(byDefault) == 0:
		return Supported()[:1]
	case len(chosen) == 0:
		return byDefault
	case len(chosen) == 1 && chosen[0] == "all":
		return Supported()
	default:
		return chosen
	}
}

// Release is an installed OpenClaw.
type Release struct {
	Version string
	// Program is the openclaw command, and Node a node that can run it.
	Program, Node string
}

// Path is a PATH on which openclaw and node are this release's.
func (r Release) Path() string {
	return strings.Join([]string{filepath.Dir(r.Program), filepath.Dir(r.Node), os.Getenv("PATH")}, ":")
}

// Find returns a release that [Install] has put in the cache. It downloads
// nothing, since tests run without a network.
func Find(t testing.TB, version string) Release {
	t.Helper()
	cache, err := testenv.CacheDir()
	testenv.Must(t, err)
	release := Release{Version: version, Program: programIn(releaseDir(cache, version)), Node: FindNode(cache)}
	testenv.Need(t, release.Node != "" && exists(release.Program),
		"needs OpenClaw %s and Node %d; run: go run ./testenv/gateway/install %[1]s", version, nodeMajor)
	return release
}

// EachRelease runs test as a subtest for each release under test, by default the oldest.
func EachRelease(t *testing.T, test func(*testing.T, Release)) {
	t.Helper()
	each(t, nil, test)
}

// EachPinnedRelease is [EachRelease] with [Pinned] as the default.
func EachPinnedRelease(t *testing.T, test func(*testing.T, Release)) {
	t.Helper()
	each(t, Pinned(), test)
}

func each(t *testing.T, byDefault []string, test func(*testing.T, Release)) {
	t.Helper()
	for _, version := range Versions(byDefault...) {
		t.Run(version, func(t *testing.T) { test(t, Find(t, version)) })
	}
}

func releaseDir(cache, version string) string { return filepath.Join(cache, "openclaw-"+version) }

func programIn(dir string) string { return filepath.Join(dir, "bin", "openclaw") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
