package ancestor_test

import (
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/internal/system/ancestor"
)

func TestExisting(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{dir: dir, filepath.Join(dir, "a", "b"): dir, "missing/a": ".", "/": "/"} {
		if got := ancestor.Existing(path); got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}
