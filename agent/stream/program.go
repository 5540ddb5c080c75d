package stream

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// invocation is what a command line shows of one of the programs. The zero value is any other command.
type invocation struct {
	// name is claudeName or codexName, and path the program as it was given.
	name, path string
	// events says that it prints JSON lines, and streamsReplies that those show a reply as it is written.
	events, streamsReplies bool
	// longLived says that it takes its prompts from stdin, one after another.
	longLived bool
}

// parseInvocation knows a program by its file's name, also behind its interpreter.
func parseInvocation(argv []string) invocation {
	if len(argv) > 1 && slices.Contains([]string{"node", "nodejs", "bun", "sh", "bash"}, filepath.Base(argv[0])) {
		if script := slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "--") }); script >= 0 {
			argv = argv[1+script:]
		}
	}
	if len(argv) == 0 {
		return invocation{}
	}
	path, args := argv[0], argv[1:]
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	isJSON := func(flag string) bool {
		i := slices.Index(args, flag)
		return has(flag+"=stream-json") || i >= 0 && i+1 < len(args) && args[i+1] == "stream-json"
	}
	switch name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)); {
	case has("--version", "--help"):
		return invocation{}
	case name == "claude", strings.HasSuffix(path, "/claude-code/cli.js"), strings.Contains(path, "/claude/versions/"):
		if len(args) > 0 && args[0] == "mcp" {
			return invocation{}
		}
		return invocation{claudeName, path, isJSON("--output-format"), has("--include-partial-messages"), isJSON("--input-format")}
	case name != "codex" && (!strings.HasPrefix(name, "codex-") || !strings.Contains(name, "-unknown-linux-")):
		return invocation{}
	case has("exec", "e"):
		return invocation{name: codexName, path: path, events: has("--json", "--experimental-json")}
	case has("app-server"):
		return invocation{name: codexName, path: path, events: true, longLived: true}
	default:
		return invocation{}
	}
}

// promisesEvents reports whether a command will print a stream, before it has printed anything.
// That holds for the programs, also after the words of a wrapper, and for Centaur's harness-server.
func promisesEvents(argv []string) bool {
	for i, word := range argv {
		if parseInvocation(argv[i:]).events || filepath.Base(word) == "harness-server" {
			return true
		}
	}
	return false
}

// codexVersion returns the version of the npm package that a program of Codex belongs to, or "".
// The stream of codex exec does not have it.
func codexVersion(program string) string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for ; err == nil && strings.Contains(path, "/node_modules/@openai/"); path = filepath.Dir(path) {
		var manifest struct{ Version string }
		if data, err := os.ReadFile(filepath.Join(path, "package.json")); err == nil && json.Unmarshal(data, &manifest) == nil {
			return releaseNumber(manifest.Version)
		}
	}
	return ""
}
