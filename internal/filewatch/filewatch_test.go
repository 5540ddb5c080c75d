package filewatch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

func TestWaitReturnsOnlyForRelevantEvents(t *testing.T) {
	dir, w := t.TempDir(), New()
	defer w.Close()
	wanted := filepath.Join(dir, "wanted")
	if !w.Watch([]string{dir}, func(event Event) bool { return event.Path == wanted }) {
		t.Fatal("the folder is not watched")
	}
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "other"), nil, 0o600))
	if w.Wait(t.Context(), 100*time.Millisecond) {
		t.Error("another file ends the wait")
	}
	testenv.Must(t, os.WriteFile(wanted, nil, 0o600))
	if !w.Wait(t.Context(), testenv.Patience) {
		t.Error("the wanted file does not end the wait")
	}
}

func TestAReplacedFolderIsWatchedAgain(t *testing.T) {
	for name, remove := range map[string]func(dir string) error{
		"deleted":        os.RemoveAll,
		"renamed":        func(dir string) error { return os.Rename(dir, dir+".old") },
		"parent renamed": func(dir string) error { return os.Rename(filepath.Dir(dir), filepath.Dir(dir)+".old") },
	} {
		t.Run(name, func(t *testing.T) {
			dir, w := filepath.Join(t.TempDir(), "parent", "dir"), New()
			defer w.Close()
			written := make(chan struct{}, 100)
			watch := func() bool {
				return w.Watch([]string{dir}, func(event Event) bool {
					if event.Path == filepath.Join(dir, "file") {
						written <- struct{}{}
					}
					return false
				})
			}
			if watch() {
				t.Fatal("a missing folder counts as watched")
			}
			testenv.Must(t, os.MkdirAll(dir, 0o700))
			watch()
			testenv.Must(t, remove(dir))
			testenv.Must(t, os.MkdirAll(dir, 0o700))
			if name != "parent renamed" && !w.Wait(t.Context(), testenv.Patience) {
				t.Fatal("the loss of the folder does not end the wait")
			}
			watch()
			testenv.Must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
			select {
			case <-written:
			case <-time.After(testenv.Patience):
				t.Error("the new folder gives no event")
			}
		})
	}
}

func TestAStuckWatchDoesNotBlockWaitOrClose(t *testing.T) {
	w := New()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Wait(t.Context(), time.Millisecond)
	w.Close()
}
