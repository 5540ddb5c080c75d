package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// sdkPackage has the types of Claude Code's events. Its release 0.3.N is that of Claude Code 2.1.N.
const sdkPackage = "@anthropic-ai/claude-agent-sdk"

func (r Release) sdkVersion() string { return strings.Replace(r.Version, "2.1.", "0.3.", 1) }

func (r Release) sdkDir() string { return "agent-sdk-" + r.sdkVersion() }

// Types returns the release's own definitions of its events and errors, in TypeScript.
func (r Release) Types(t testing.TB) string {
	t.Helper()
	cache, err := testenv.CacheDir()
	testenv.Must(t, err)
	if r.Program == Claude {
		types, err := os.ReadFile(filepath.Join(cache, r.sdkDir(), "node_modules", sdkPackage, "sdk.d.ts"))
		testenv.Need(t, err == nil, "needs the Agent SDK's types; run: go run ./testenv/cli/install all")
		return string(types)
	}
	dir := t.TempDir()
	command := exec.Command(filepath.Join(cache, r.String(), "bin", r.Program), "app-server", "generate-ts", "--out", dir)
	command.Env = []string{"HOME=" + t.TempDir(), "PATH=" + r.path(t)}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("cannot generate Codex's types: %v: %s", err, output)
	}
	types, err := os.ReadFile(filepath.Join(dir, "v2", "CodexErrorInfo.ts"))
	testenv.Must(t, err)
	return string(types)
}

var quoted = regexp.MustCompile(`['"](\w+)['"]`)

// Words returns the quoted words of a union, from the end of the pattern start to the next semicolon.
func Words(t testing.TB, types, start string) (words []string) {
	t.Helper()
	union := regexp.MustCompile(start + `([^;]*)`).FindStringSubmatch(types)
	if union == nil {
		t.Fatalf("the types have no %s", start)
	}
	for _, match := range quoted.FindAllStringSubmatch(union[1], -1) {
		words = append(words, match[1])
	}
	if len(words) < 2 {
		t.Fatalf("%s is no union of words: %s", start, union[1])
	}
	return words
}
