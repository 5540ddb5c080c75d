// Package testenv and the packages beneath it give tests real things to work
// against. It is not Go API, and is linked into no released binary.
package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Need skips the test, with the reason, unless ok. In CI a skip is a failure.
func Need(t testing.TB, ok bool, format string, args ...any) {
	t.Helper()
	if ok {
		return
	}
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run, and CI allows no skip: %s", reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, "needs %s on PATH", name)
	return path
}

// NeedRoot skips the test unless it runs as root.
func NeedRoot(t testing.TB, why string) {
	t.Helper()
	Need(t, os.Geteuid() == 0, "needs root %s", why)
}

// Patience is how long [Eventually] waits. It guards against a hang, and is no
// statement about speed, so it is long enough for a loaded machine. CLAWGUEST_TEST_PATIENCE shortens it while a test is being written.
var Patience = func() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("CLAWGUEST_TEST_PATIENCE"))
	return cmp.Or(given, 5*time.Minute)
}()

// Eventually calls check until it returns nil, and fails the test with its last
// error if that does not happen.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// FreePort returns a loopback port that nothing listens on. A socket stays bound to it until the test
// ends, so the kernel gives it to nobody else. A server that sets SO_REUSEADDR, as is usual, can still listen there.
func FreePort(t testing.TB) int {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	Must(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	Must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	Must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	Must(t, err)
	return address.(*syscall.SockaddrInet4).Port
}

// Must fails the test at once if a step of its set-up failed.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// KernelTellsStatus reports whether the kernel tells how another process's child ended, as it does from Linux 6.15 on.
func KernelTellsStatus() bool {
	var major, minor int
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	_, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 15
}
