package probes

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

func TestNoObjectOfALargeCheckoutEscapesTheSharedWalk(t *testing.T) {
	t.Parallel()
	g := newGate(t, "acme/api")
	dir := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	// Long names that are only staged make the index large, and leave the commit small.
	objects := checkouts.Shell(t, dir, `for name in a "b c" d; do mkdir -p "$name/in"; echo "$name" >"$name/in/file"; done
		ln -s a link; git add .; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),module"; git commit -qm second
		seq -f "100644 $(git rev-parse HEAD:README.md) 0	%04000g" 300 | git update-index --index-info
		git ls-tree -rt HEAD | awk '$2 != "commit" { print $3 }'`)
	var walks atomic.Int32
	g.Run = func(ctx context.Context, cmd *exec.Cmd) error {
		if slices.Contains(cmd.Args, "rev-list") {
			walks.Add(1)
		}
		return run(ctx, cmd)
	}
	expect(t, checkRepos(t, g), "repo acme/api", report.Pass, "")
	if ids := strings.Fields(objects); walks.Load() != 2 || len(ids) != 11 {
		t.Fatalf("%d gits walked %d objects, want 2 and 11", walks.Load(), len(ids))
	}
	for id := range strings.FieldsSeq(objects) {
		path := filepath.Join(dir, ".git/objects", id[:2], id[2:])
		testenv.Must(t, os.Rename(path, path+".away"))
		expect(t, checkRepos(t, g), "repo acme/api", report.Fail, "objects_missing")
		testenv.Must(t, os.Rename(path+".away", path))
	}
	for _, fault := range noAnswers {
		failing, ran := withFailingGit(t, g, "ls-tree", fault)
		expect(t, checkRepos(t, failing), "repo acme/api", report.Pass, "")
		expectEntries(t, filepath.Dir(ran), 1)
	}
}
