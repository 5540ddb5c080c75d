package statefile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

type stored struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
}

func TestLoad(t *testing.T) {
	for content, want := range map[string]struct {
		name  string
		newer bool
	}{
		`{"version":2,"name":"a"}`:         {name: "a"},
		`{"v":2,"name":"a"}`:               {name: "a"},
		`{"version":3,"name":["another"]}`: {newer: true},
		`{"version":2,"name":["another"]}`: {},
		`{"name":"a"}`:                     {},
		`{"version":2,"na`:                 {},
		``:                                 {},
	} {
		path := filepath.Join(t.TempDir(), "file.json")
		testenv.Must(t, os.WriteFile(path, []byte(content), 0o600))
		got, err := Load[stored](path, 2)
		if got.Name != want.name || IsNewer(err) != want.newer || err != nil && !want.newer {
			t.Errorf("%s gives %+v, %v", content, got, err)
		}
	}
}

func TestSaveMakesAPrivateFileThatLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.json")
	if got, err := Load[stored](path, 1); got != (stored{}) || err != nil {
		t.Errorf("a missing file gives %+v, %v", got, err)
	}
	testenv.Must(t, Save(path, stored{1, "a"}))
	got, err := Load[stored](path, 1)
	testenv.Must(t, err)
	info, err := os.Stat(path)
	testenv.Must(t, err)
	if got.Name != "a" || info.Mode().Perm() != 0o600 {
		t.Errorf("got %+v with mode %s", got, info.Mode())
	}
}
