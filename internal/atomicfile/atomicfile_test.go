package atomicfile_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/testenv"
)

func TestReadersSeeWholeFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	contents := [][]byte{bytes.Repeat([]byte("a"), 1<<16), bytes.Repeat([]byte("b"), 1<<15)}
	testenv.Must(t, atomicfile.WriteSynced(path, contents[0], 0o666))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o666 {
		t.Fatalf("got %v, %v; want mode 0666 despite the umask", info, err)
	}
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = atomicfile.Write(path, contents[i%2], 0o600)
		}
		done <- err
	}()
	for len(done) == 0 {
		got, err := os.ReadFile(path)
		if !bytes.Equal(got, contents[0]) && !bytes.Equal(got, contents[1]) {
			t.Errorf("read %d bytes that nobody wrote: %v", len(got), err)
			break
		}
	}
	testenv.Must(t, <-done)
}

func TestFailureNamesThePathAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	folder := filepath.Join(dir, "folder")
	testenv.Must(t, os.Mkdir(folder, 0o700))
	for _, path := range []string{folder, filepath.Join(dir, "missing", "file")} {
		var failed *fs.PathError
		if err := atomicfile.Write(path, nil, 0o600); !errors.As(err, &failed) || failed.Path != path {
			t.Errorf("writing %s gave %v", path, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}
