// Package codex is the stream format of Codex, in its two forms: `codex exec --json` and
// `codex app-server`. Centaur's harness-server speaks the second, also for Claude Code.
package codex

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
)

// Name is the program's name in a status.
const Name = "codex"

// Format is Codex's [stream.Format].
type Format struct{}

// ParseCommand knows the program by its name, or by the name of a release's binary.
func (Format) ParseCommand(c stream.Command) stream.Invocation {
	program := c.Program()
	isCodex := program == "codex" || strings.HasPrefix(program, "codex-") && strings.Contains(program, "-unknown-linux-")
	switch {
	case strings.HasPrefix(program, "harness-server"):
		return parseHarness(c)
	case isCodex && c.Has("exec", "e") && c.Has("--json", "--experimental-json"):
		return stream.Invocation{Name: Name, Events: true, Protocol: execProtocol}
	case isCodex && c.Has("exec", "e"):
		return stream.Invocation{Name: Name}
	case isCodex && c.Has("app-server"):
		return stream.Invocation{Name: Name, Events: true, Protocol: appServerProtocol, LongLived: true}
	default:
		return stream.Invocation{}
	}
}

// parseHarness reads a command line of Centaur's harness-server.
func parseHarness(c stream.Command) stream.Invocation {
	switch {
	case c.Has("validate-jsonrpc", "validate-agent-deltas", "help", "-h", "-V"):
		return stream.Invocation{}
	case c.Has("nanocodex"):
		// That agent is a library inside the program, and its events have a format of their own.
		return stream.Invocation{Events: true, Protocol: harnessProtocol}
	case c.HasValue("--mode", "jsonrpc"):
		return stream.Invocation{Events: true, Protocol: appServerProtocol, LongLived: true, Relays: true}
	default:
		return stream.Invocation{Events: true, Protocol: harnessProtocol, LongLived: true, Relays: true}
	}
}

// AsksForEvents is part of [stream.FlagMatcher].
func (Format) AsksForEvents(c stream.Command) bool {
	return c.Has("app-server") && c.Has("--listen") || c.Has("exec") && c.Has("--json", "--experimental-json")
}

// NewDecoder is part of [stream.Format].
func (Format) NewDecoder(threads *stream.Threads) stream.Decoder { return &decoder{threads: threads} }

// installedVersion returns the version of the npm package that the program belongs to, or "".
// With no program, it is that of the codex on the PATH.
func installedVersion(program string) string {
	path, err := exec.LookPath(cmp.Or(program, "codex"))
	if err != nil {
		return ""
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	for ; strings.Contains(path, "/node_modules/@openai/"); path = filepath.Dir(path) {
		data, err := os.ReadFile(filepath.Join(path, "package.json"))
		if err != nil {
			continue
		}
		var manifest struct{ Version string }
		if err := json.Unmarshal(data, &manifest); err == nil {
			return manifest.Version
		}
	}
	return ""
}
