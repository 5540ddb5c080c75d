package probes

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

func TestEveryKindOfCheckout(t *testing.T) {
	t.Parallel()
	kinds := checkouts.Zoo(t)
	t.Logf("%d kinds", len(kinds))
	root := filepath.Dir(filepath.Dir(kinds[0].Dir))
	before := snapshot(t, root)
	g := newGate(t)
	g.LockWait = time.Millisecond

	for _, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			g.Repos = repos(t, "https://"+checkouts.Host+"/"+checkouts.Widget+".git="+kind.Dir)
			expectKind(t, "git", checkRepos(t, g), kind.Result, kind.Reason)

			g.Repos = repos(t, checkouts.Widget+"="+kind.Dir)
			if kind.Opaque {
				kind.Result, kind.Reason = report.Warn, "unverified"
			}
			expectKind(t, "in-process", checkRepos(t, withoutGit(g)), kind.Result, kind.Reason)
		})
	}

	if after := snapshot(t, root); !maps.Equal(before, after) {
		maps.DeleteFunc(after, func(path, state string) bool { return before[path] == state })
		t.Errorf("the gate changed a checkout: %v", after)
	}
}

func expectKind(t *testing.T, reader string, result Result, want report.Result, reason string) {
	t.Helper()
	got := result.Findings[0]
	if got.Result != want || got.Reason != reason {
		t.Errorf("%s says %s %q (%s), want %s %q", reader, got.Result, got.Reason, got.Message, want, reason)
	}
	named := strings.HasPrefix(got.Message, "workspace incomplete: ") && strings.Contains(got.Message, checkouts.Widget)
	if got.Result == report.Fail && (!named || got.Remedy == "") {
		t.Errorf("%s gives message %q and remedy %q", reader, got.Message, got.Remedy)
	}
	if text, _ := json.Marshal(result); strings.Contains(string(text), checkouts.Canary) {
		t.Errorf("%s leaks the origin's credential: %s", reader, text)
	}
}

// snapshot notes each inode's change time, which any write, rename or chmod moves.
func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	states := map[string]string{}
	testenv.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		states[path] = fmt.Sprint(stat.Ino, stat.Size, stat.Mode)
		// Every git that reads a split index touches the shared part, to keep it from expiring.
		if !strings.HasPrefix(entry.Name(), "sharedindex.") {
			states[path] += fmt.Sprint(" ", stat.Ctim)
		}
		return nil
	}))
	return states
}
