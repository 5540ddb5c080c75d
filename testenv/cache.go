package testenv

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// CacheDir returns the folder that keeps downloads and builds between test runs:
// CLAWGUEST_TESTENV, or else one in /var/tmp. It is outside the home folder
// because some tests run what is in it as another user.
func CacheDir() (string, error) {
	dir := os.Getenv("CLAWGUEST_TESTENV")
	if dir == "" {
		dir = fmt.Sprintf("/var/tmp/clawguest-testenv-%d", os.Getuid())
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s belongs to another user; set CLAWGUEST_TESTENV to a folder of your own", dir)
	}
	return dir, nil
}

// WithLock runs do while no other process holds the lock at path, since `go test`
// runs packages side by side.
func WithLock(path string, do func() error) error {
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return do()
}

// The environment is taken before any test has pointed HOME at a scratch folder.
var startEnviron = os.Environ()

var moduleRoot = sync.OnceValues(func() (string, error) {
	command := exec.Command("go", "env", "GOMOD")
	command.Env = startEnviron
	out, err := command.Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	Must(t, err)
	return root
}

var builds sync.Map // package path to func() (string, error)

// Binary builds a main package, static and stripped, such as "cmd/clawguest", and
// returns the program's path. In a test that has the race detector, the programs
// in cmd/ have it too.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	root := Root(t)
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(root, pkg) }))
	path, err := once.(func() (string, error))()
	Must(t, err)
	return path
}

func build(root, pkg string) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("bin-%08x", crc32.ChecksumIEEE([]byte(root))))
	script := []string{"scripts/build.sh"}
	if racePrograms && strings.HasPrefix(pkg, "cmd/") {
		dir, script = dir+"-race", append(script, "-race")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(pkg))
	return path, WithLock(path+".lock", func() error {
		command := exec.Command("sh", append(script, pkg, path+".new")...)
		command.Dir, command.Env = root, startEnviron
		if out, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, out)
		}
		// Another package's tests may be starting or copying the program just now, and tar fails if its file is replaced.
		if sameContent(path+".new", path) {
			return os.Remove(path + ".new")
		}
		return os.Rename(path+".new", path)
	})
}

func sameContent(a, b string) bool {
	first, errFirst := os.ReadFile(a)
	second, errSecond := os.ReadFile(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}
