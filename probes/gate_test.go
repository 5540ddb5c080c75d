package probes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func TestAToolMustLieInTheAgentsRange(t *testing.T) {
	versions, err := version.ParseRange(">=22.22.3 <23 || >=24.15.0 <25 || >=25.9.0")
	testenv.Must(t, err)
	for installed, want := range map[string]string{"22.1.0": "too_old", "22.23.0": "too_old", "24.11.1": "unsupported_version", "24.15.0": "", "25.2.0": "unsupported_version"} {
		g := newGate(t)
		dir := t.TempDir()
		testenv.Must(t, os.Symlink("/bin/sh", filepath.Join(dir, "node")))
		g.Environ = []string{"PATH=" + dir}
		g.Run = func(_ context.Context, cmd *exec.Cmd) error {
			_, err := fmt.Fprintln(cmd.Stdout, "v"+installed)
			return err
		}
		// The operator's minimum holds beside the range.
		g.Tools, g.Needs.Tools = tools(t, "node>=23"), []Tool{ToolInRange("node", versions)}
		g.fillDefaults()
		if got := runAll(t.Context(), g.toolChecks()); len(got) != 1 || got[0].Reason != want {
			t.Errorf("Node %s gives %+v, want %q", installed, got, want)
		}
	}
}

func TestAWaitIsAnnouncedOnceAndCleared(t *testing.T) {
	g := newGate(t)
	g.Files, g.Wait = []string{"TASK.md"}, time.Hour
	var said []string
	g.Emit = func(r report.Report) {
		said = append(said, fmt.Sprint(r.Kind, " ", r.Warning.Subject, " ", r.Warning.Message))
	}
	tries := 0
	g.Progress = func(string, string) {
		tries++
		if tries == 2 {
			testenv.Must(t, os.WriteFile(filepath.Join(g.Workspace, "TASK.md"), []byte("task"), 0o600))
		}
	}
	g.fillDefaults()
	runAll(t.Context(), g.fileChecks())
	if want := []string{"warning file TASK.md waiting for file TASK.md: missing", "warning_cleared file TASK.md "}; !slices.Equal(said, want) {
		t.Errorf("emitted %q", said)
	}
}
