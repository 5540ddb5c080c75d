package openclaw

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
)

// installationWithConfig returns a release whose config has that text, or is missing if the text is empty.
func installationWithConfig(t *testing.T, release, config string) Installation {
	home := t.TempDir()
	path := filepath.Join(home, "openclaw.json")
	if config != "" {
		testenv.Must(t, os.WriteFile(path, []byte(config), 0o600))
	}
	variables := map[string]string{"HOME": home, "OPENCLAW_CONFIG_PATH": path}
	return Installation{Version: release, getenv: func(name string) string { return variables[name] }}
}

func TestNeedsFollowTheRelease(t *testing.T) {
	for _, c := range []struct {
		release, node    string
		minMiB, ampleMiB int64
		warning          catalog.Warning
	}{
		{"", "22", 256, 1536, catalog.GateMemoryFirstTurn},
		{"2026.4.1", "22", 256, 768, catalog.GateMemoryLow},
		{"2026.5.20", "22.19", 256, 768, catalog.GateMemoryLow},
		{"2026.7.1-beta.2", "22.19", 256, 768, catalog.GateMemoryLow},
		{"2026.7.1", "22.22.3", 256, 1536, catalog.GateMemoryLow},
		{"2026.7.1-2", "22.22.3", 256, 1536, catalog.GateMemoryLow},
		{"2026.9.6", "24.16", 640, 1536, catalog.GateMemoryFirstTurn},
		{"2026.12.1", "24.16", 640, 1536, catalog.GateMemoryFirstTurn},
	} {
		needs := installationWithConfig(t, c.release, "{}").Needs()
		if fmt.Sprint(needs.Tools) != "[node>="+c.node+"]" || needs.MinMemory != c.minMiB*mib || needs.AmpleMemory != c.ampleMiB*mib || needs.LowMemory != c.warning {
			t.Errorf("release %q needs %+v", c.release, needs)
		}
		if needs.MinDiskBytes != 32*mib || needs.MinDiskInodes != 100 || needs.MinCPUs != 1 || !needs.WritesWorkspace {
			t.Errorf("release %q needs %+v", c.release, needs)
		}
	}
}

func TestNodeMustBeWhatThePackageAllows(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"name": "openclaw", "version": "2027.1.1", "engines": {"node": "^26.3 || >=28"}}`), 0o600))
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "openclaw.mjs"), nil, 0o600))
	t.Setenv("HOME", dir)
	needs := Find([]string{"/opt/bin/node", "--max-old-space-size=900", filepath.Join(dir, "openclaw.mjs"), "gateway"}).Needs()
	if got := fmt.Sprint(needs.Tools); got != "[/opt/bin/node>=26.3]" {
		t.Errorf("needs %s", got)
	}
}

func TestNeedsNameTheConfiguredBrowser(t *testing.T) {
	for config, want := range map[string]string{`{browser: {executablePath: "/opt/browser"}}`: "/opt/browser", "{}": "", "{oops": "", "": ""} {
		if got := installationWithConfig(t, "2026.9.6", config).Needs().Browser; got != want {
			t.Errorf("the config %q gives the browser %q, want %q", config, got, want)
		}
	}
}
