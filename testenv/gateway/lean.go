package gateway

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Much of what a start or a turn costs the oldest release is reading its ninety bundled plugins. Tests
// that start it again and again use a copy that has only those that OpenClaw's core imports.

func leanDir(dir string) string { return dir + "-lean" }

// Lean returns that copy of the release, if [Install] has made one. A release that CLAWGUEST_TEST_OPENCLAW names is run whole.
func (r Release) Lean() Release {
	if program := programIn(leanDir(filepath.Dir(filepath.Dir(r.Program)))); os.Getenv("CLAWGUEST_TEST_OPENCLAW") == "" && exists(program) {
		r.Program = program
	}
	return r
}

// makeLean copies the release in dir.
func makeLean(dir string) error {
	return Stage(leanDir(dir), func(staging string) error {
		if output, err := exec.Command("cp", "-a", dir, staging).CombinedOutput(); err != nil {
			return fmt.Errorf("cannot copy OpenClaw: %w: %s", err, output)
		}
		plugins, err := filepath.Glob(filepath.Join(staging, "lib/node_modules/openclaw/dist/extensions/*"))
		for _, plugin := range plugins {
			if err == nil && !strings.HasSuffix(plugin, "-core") {
				err = os.RemoveAll(plugin)
			}
		}
		return err
	})
}
