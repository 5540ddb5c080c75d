package cli

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Executable returns the release's native program, which runs without Node and can be copied elsewhere.
func (r Release) Executable(t testing.TB) string {
	t.Helper()
	cache, err := testenv.CacheDir()
	testenv.Must(t, err)
	pattern := map[string]string{
		Claude: "@anthropic-ai/claude-code/bin/claude.exe",
		Codex:  "@openai/codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex",
	}[r.Program]
	paths, _ := filepath.Glob(filepath.Join(cache, r.String(), "lib/node_modules", pattern))
	testenv.Need(t, len(paths) == 1, "needs %s; run: go run ./testenv/cli/install all", r)
	return paths[0]
}

// CodexConfig returns a config.toml for the scripted model at that base URL. Its key is in SCRIPTED_API_KEY.
func CodexConfig(baseURL string) string { return fmt.Sprintf(codexConfig, baseURL) }
