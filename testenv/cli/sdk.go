package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// SDKModules returns the node_modules folder that has the Agent SDK for a release of Claude Code.
func (r Release) SDKModules(t testing.TB) string {
	t.Helper()
	cache, err := testenv.CacheDir()
	testenv.Must(t, err)
	modules := filepath.Join(cache, r.sdkDir(), "node_modules")
	_, err = os.Stat(filepath.Join(modules, sdkPackage))
	testenv.Need(t, err == nil, "needs the Agent SDK; run: go run ./testenv/cli/install all")
	return modules
}
