package probes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

func TestEveryObjectOfTheCommitIsChecked(t *testing.T) {
	t.Parallel()
	g := newGate(t, "acme/api")
	dir := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	objects := checkouts.Shell(t, dir, `for name in a "b c" d; do mkdir -p "$name/in"; echo "$name" >"$name/in/file"; done
		ln -s a link; git add .; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),module"; git commit -qm second
		git ls-tree -rt HEAD | awk '$2 != "commit" { print $3 }'`)
	expect(t, checkRepos(t, g), "repo acme/api", report.Pass, "")
	if ids := strings.Fields(objects); len(ids) != 11 {
		t.Fatalf("the commit has %d objects, want 11", len(ids))
	}
	for id := range strings.FieldsSeq(objects) {
		path := filepath.Join(dir, ".git/objects", id[:2], id[2:])
		testenv.Must(t, os.Rename(path, path+".away"))
		expect(t, checkRepos(t, g), "repo acme/api", report.Fail, "objects_missing")
		testenv.Must(t, os.Rename(path+".away", path))
	}
}
