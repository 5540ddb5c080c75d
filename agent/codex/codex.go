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
	case program == "harness-server":
		return stream.Invocation{Events: true}
	case isCodex && c.Has("exec", "e"):
		return stream.Invocation{Name: Name, Events: c.Has("--json", "--experimental-json")}
	case isCodex && c.Has("app-server"):
		return stream.Invocation{Name: Name, Events: true, LongLived: true}
	default:
		return stream.Invocation{}
	}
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
