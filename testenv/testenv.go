// Package testenv and the packages beneath it give tests real things to work
// against. It is not Go API, and is linked into no released binary.
package testenv

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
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

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	Must(t, listener.Close())
	return port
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
