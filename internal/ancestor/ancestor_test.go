package ancestor_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/testenv"
)

func TestExisting(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{dir: dir, filepath.Join(dir, "a", "b"): dir, "missing/a": ".", "/": "/"} {
		if got := ancestor.Existing(path); got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}

func TestLinksAreResolvedInThePartThatExists(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	link := filepath.Join(t.TempDir(), "link")
	testenv.Must(t, os.Symlink(dir, link))
	for path, want := range map[string]string{link: dir, link + "/a/b": dir + "/a/b", "/": "/"} {
		if got := ancestor.RealPath(path); got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}
