// Package cli gives tests the real coding agents: their releases, and a
// scratch home in which each talks to a scripted model. It is not Go API.
package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
)

// The programs, by the names of their commands.
const (
	Claude = "claude"
	Codex  = "codex"

	// These speak the Agent Client Protocol.
	ClaudeACP = "claude-agent-acp"
	CodexACP  = "codex-acp"
	OpenCode  = "opencode"
	Gemini    = "gemini"
	// ACPSDK is that protocol's own library, which has no command.
	ACPSDK = "acp-sdk"
)

var npmPackages = map[string]string{
	Claude:    "@anthropic-ai/claude-code",
	Codex:     "@openai/codex",
	ClaudeACP: "@agentclientprotocol/claude-agent-acp",
	CodexACP:  "@agentclientprotocol/codex-acp",
	OpenCode:  "opencode-ai",
	Gemini:    "@google/gemini-cli",
	ACPSDK:    "@agentclientprotocol/sdk",
}

// Release is one version of one program.
type Release struct{ Program, Version string }

// Newest lists the releases that CI runs live.
func Newest() []Release { return []Release{{Claude, "2.1.358"}, {Codex, "0.177.3"}} }

// Older lists the releases that CI knows from recordings.
func Older() []Release { return []Release{{Claude, "2.1.197"}, {Codex, "0.144.3"}} }

// ACPAgents lists the agents that speak the Agent Client Protocol. CI runs the first two live.
func ACPAgents() []Release {
	return []Release{{CodexACP, "2.14.1"}, {ClaudeACP, "0.117.1"}, {OpenCode, "1.19.5"}, {Gemini, "0.72.0"}}
}

// ACPLibrary is the release of [ACPSDK] that drives those agents.
func ACPLibrary() Release { return Release{ACPSDK, "2.14.0"} }

func (r Release) String() string { return r.Program + "-" + r.Version }

func (r Release) npmPackage() string { return npmPackages[r.Program] + "@" + r.Version }

// Install puts the release, and Node if need be, in the cache, unless it is there
// already. The installers' output goes to progress.
func (r Release) Install(progress io.Writer) error {
	cache, err := testenv.CacheDir()
	if err != nil {
		return err
	}
	node, err := gateway.InstallNode(progress)
	if err != nil {
		return err
	}
	npm := func(dir, npmPackage string, flags ...string) error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		return gateway.Stage(dir, func(staging string) error {
			args := slices.Concat([]string{"install", "--no-audit", "--no-fund", "--prefix", staging}, flags, []string{npmPackage})
			command := exec.Command(filepath.Join(filepath.Dir(node), "npm"), args...)
			command.Env = append(os.Environ(), "PATH="+filepath.Dir(node)+":"+os.Getenv("PATH"))
			command.Stdout, command.Stderr = progress, progress
			if err := command.Run(); err != nil {
				return fmt.Errorf("cannot install %s with npm: %w", npmPackage, err)
			}
			return nil
		})
	}
	return testenv.WithLock(filepath.Join(cache, "cli.lock"), func() error {
		err := npm(filepath.Join(cache, r.String()), r.npmPackage(), "--global")
		if err != nil || r.Program != Claude || !slices.Contains(Newest(), r) {
			return err
		}
		// Only the SDK's types are needed, and not its own copy of the program.
		return npm(filepath.Join(cache, r.sdkDir()), sdkPackage+"@"+r.sdkVersion(), "--omit=optional", "--legacy-peer-deps", "--ignore-scripts")
	})
}

// findNode is asked once, since that starts Node.
var findNode = sync.OnceValue(func() string {
	cache, _ := testenv.CacheDir()
	return gateway.FindNode(cache)
})

// path returns a PATH that has the release and a Node for it. It downloads nothing,
// since tests run without a network.
func (r Release) path(t testing.TB) string {
	t.Helper()
	cache, err := testenv.CacheDir()
	testenv.Must(t, err)
	bin, node := filepath.Join(cache, r.String(), "bin"), findNode()
	_, err = os.Stat(filepath.Join(bin, r.Program))
	testenv.Need(t, err == nil && node != "", "needs %s; run: go run ./testenv/cli/install all", r)
	return bin + ":" + filepath.Dir(node) + ":/usr/local/bin:/usr/bin:/bin"
}

// Package returns the folder of the release's npm package.
func (r Release) Package(t testing.TB) string {
	t.Helper()
	cache, err := testenv.CacheDir()
	testenv.Must(t, err)
	dir := filepath.Join(cache, r.String(), "lib", "node_modules", npmPackages[r.Program])
	_, err = os.Stat(dir)
	testenv.Need(t, err == nil, "needs %s; run: go run ./testenv/cli/install all", r)
	return dir
}
