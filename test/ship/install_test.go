// Package ship_test tries what is shipped: the archives, the installer, the demo and the examples.
package ship_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// installer copies install.sh into the sandbox, away from the checkout.
func installer(s *sandbox.Sandbox) func(args ...string) sandbox.Result {
	script, err := os.ReadFile(filepath.Join(testenv.Root(s.T), "scripts", "install.sh"))
	testenv.Must(s.T, err)
	path := s.Write("install.sh", string(script))
	return func(args ...string) sandbox.Result {
		s.T.Helper()
		return s.Launch(s.Exec("/bin/sh", append([]string{path, "--prefix", "my tools"}, args...)...)).Wait()
	}
}

func TestInstallReplacesWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	s.DropRoot()
	install := installer(s)
	s.Shell(`mkdir dist; cp "$CLAWGUEST" clawguest; tar czf dist/good.tar.gz clawguest
		echo 'exit 1' >clawguest; tar czf dist/broken.tar.gz clawguest; tar czf dist/other.tar.gz install.sh
		cd dist; cp good.tar.gz cut.tar.gz; sha256sum *.gz >SHA256SUMS; truncate -s 1000 cut.tar.gz; cp good.tar.gz unlisted.tar.gz; cp good.tar.gz ..`).Wait().Want(0)
	server := httptest.NewServer(http.FileServer(http.Dir(s.Path("dist"))))
	defer server.Close()
	installed := func() os.FileInfo {
		info, err := os.Stat(s.Path("my tools/bin/clawguest"))
		testenv.Must(t, err)
		return info
	}

	install("--from", "dist/good.tar.gz").Want(0, "installed clawguest ")
	s.Program = s.Path("my tools/bin/clawguest")
	s.Do("run", "--detach", "--", "sleep", "1000").Want(0)
	running := installed()
	for source, complaint := range map[string]string{
		"dist/cut.tar.gz": "checksum", "dist/unlisted.tar.gz": "does not list", "good.tar.gz": "no SHA256SUMS", "dist/absent.tar.gz": "cannot get",
		"dist/broken.tar.gz": "does not run", "dist/other.tar.gz": "holds no clawguest", server.URL + "/absent.tar.gz": "cannot get",
		server.URL + "/cut.tar.gz": "checksum", "git+file:///no/such/repository": "install.sh: ",
	} {
		install("--from", source).Want(1, complaint)
		if !os.SameFile(installed(), running) {
			t.Fatalf("installing from %s replaced the program", source)
		}
	}
	install().Want(2, "--from")

	install("--from", server.URL+"/good.tar.gz?signature=a/b").Want(0)
	install("--from", "good.tar.gz", "--sha256", fmt.Sprintf("%X", sha256.Sum256([]byte(s.Read("good.tar.gz"))))).Want(0)
	if entries, _ := os.ReadDir(s.Path("my tools/bin")); len(entries) != 1 || os.SameFile(installed(), running) {
		t.Errorf("the folder holds %v, or the old program", entries)
	}
	s.Expect(sandbox.Running)
	s.Do("stop").Want(0)
}

func TestInstallCommandCopiesTheRunningProgram(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	s.DropRoot()
	s.Shell(`umask 077; "$CLAWGUEST" install 'shared volume/bin'`).Wait().Want(0, "installed clawguest ")
	s.Program = s.Path("shared volume/bin/clawguest")
	info, err := os.Stat(s.Program)
	testenv.Must(t, err)
	if info.Mode() != 0o755 {
		t.Errorf("the copy has the mode %s, so another container's user may be unable to run it", info.Mode())
	}

	// An init container runs again when its pod restarts.
	s.Do("run", "--detach", "--", "sleep", "1000").Want(0)
	s.Do("install", "shared volume/bin").Want(0)
	s.Expect(sandbox.Running)
	s.Do("stop").Want(0)
	if entries, _ := os.ReadDir(s.Path("shared volume/bin")); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}

	s.Shell(`mkdir -m 555 locked`).Wait().Want(0)
	s.Do("install", "locked").Want(1, "permission denied", "can write to")
	s.Do("install").Want(2, "needs one folder")
	s.Do("install", "").Want(2, "needs one folder")
}
