// Package vm runs a package's tests in a QEMU machine with Debian's kernel, which
// has cgroup v2 whatever the host has. It needs no root, KVM or network, only the
// kernel that `go run ./testenv/vm/install` fetches. It is not Go API.
//
// A test usually starts itself again inside:
//
//	if !vm.Inside() {
//		vm.Run(t, "wrapper", "^"+t.Name()+"$", vm.Binary(t, "cmd/clawguest"))
//		return
//	}
//
// There it is root, with /proc, /sys, /dev, /tmp and loopback, and with no shell,
// C library or testdata.
package vm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

const (
	insideVariable = "CLAWGUEST_TEST_VM"
	// The timeouts guard against a hang. The tests inside get one, so that they print
	// their stacks, and the machine gets a little more.
	testTimeout, benchmarkTimeout = 12 * time.Minute, 2 * time.Hour
)

// Inside reports whether this process is in the VM.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Binary is [testenv.Binary] on the host. Inside, it is the copy that was given to [Run].
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	if !Inside() {
		return testenv.Binary(t, pkg)
	}
	path := "/bin/" + filepath.Base(pkg)
	if !exists(path) {
		t.Fatalf("%s is not in the VM; give it to vm.Run", pkg)
	}
	return path
}

// Run boots a machine for the tests of pkg, a folder such as "wrapper", that match
// pattern. It fails the test unless at least one ran and all passed; a skip is a
// failure. Files, such as static programs, are copied to /bin, which is the PATH.
// Variables named CLAWGUEST_TEST_* are passed on, and so are the package's own flags.
func Run(t testing.TB, pkg, pattern string, files ...string) {
	t.Helper()
	console := boot(t, pkg, testTimeout, files, "-test.v", "-test.run="+pattern)
	if err := judge(console); err != nil {
		t.Fatalf("%v; the console said:\n%s", err, console)
	}
	t.Logf("the VM's console:\n%s", console)
}

// Benchmark is [Run] for benchmarks, each run once. It prints their results.
func Benchmark(b *testing.B, pkg, pattern string, files ...string) {
	b.Helper()
	console := boot(b, pkg, benchmarkTimeout, files, "-test.run=^$", "-test.bench="+pattern, "-test.benchtime=1x")
	if !strings.Contains(console, passed) || !strings.Contains(console, "\nBenchmark") {
		b.Fatalf("the benchmarks failed in the VM; the console said:\n%s", console)
	}
	fmt.Printf("\nIn the VM:\n%s", console)
}

const passed = "\nvm result: pass\n"

// judge reads the console, since QEMU exits 0 whatever happened inside.
func judge(console string) error {
	switch {
	case !strings.Contains(console, "\nvm result: "):
		return errors.New("the VM ended with no result")
	case !strings.Contains(console, passed):
		return errors.New("the tests failed in the VM")
	case strings.Contains(console, "--- SKIP: "):
		return errors.New("a test was skipped in the VM")
	case !strings.Contains(console, "--- PASS: "):
		return errors.New("no test ran in the VM")
	default:
		return nil
	}
}

func boot(t testing.TB, pkg string, timeout time.Duration, files []string, args ...string) (console string) {
	t.Helper()
	if Inside() {
		t.Fatal("vm.Run was called inside the VM; check vm.Inside first")
	}
	kernel, err := kernelPath()
	testenv.Must(t, err)
	testenv.Need(t, exists(kernel), "needs a kernel at %s; go run ./testenv/vm/install fetches one", kernel)
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	initrd := buildInitrd(t, pkg, append(args, "-test.timeout="+timeout.String()), files)

	ctx, cancel := context.WithTimeout(t.Context(), timeout+time.Minute)
	defer cancel()
	qemu := QEMU(t, kernel, "loglevel=1", "-smp", "2", "-cpu", "max,-erms,-fsrm", "-m", "768", "-initrd", initrd)
	command := exec.CommandContext(ctx, qemu[0], qemu[1:]...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// The death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The console goes to a file, so that a slow run can be watched.
	log, err := os.Create(filepath.Join(t.TempDir(), "console"))
	testenv.Must(t, err)
	defer log.Close()
	t.Logf("the VM's console is in %s until the test ends", log.Name())
	command.Stdout, command.Stderr = log, log
	err = command.Run()
	out, readErr := os.ReadFile(log.Name())
	testenv.Must(t, readErr)
	console = strings.ReplaceAll(string(out), "\r", "")
	if err != nil {
		t.Fatalf("QEMU failed: %v\n%s", errors.Join(err, ctx.Err()), console)
	}
	return console
}

func buildInitrd(t testing.TB, pkg string, args, files []string) string {
	t.Helper()
	cpio := testenv.Program(t, "cpio")
	stage := t.TempDir()
	testenv.Must(t, os.Mkdir(stage+"/bin", 0o755))
	testenv.Must(t, os.Chmod(stage+"/bin", 0o755))
	_, err := output(testenv.Root(t), exec.Command("go", "test", "-c", "-vet=off", "-tags", "real,vm,grpcnotrace",
		"-ldflags", "-s -w", "-o", stage+"/tests", "./"+strings.TrimPrefix(pkg, "./")))
	testenv.Must(t, err)
	testenv.Must(t, os.Chmod(stage+"/tests", 0o755))

	env := []string{insideVariable + "=1", "PATH=/bin", "HOME=/root"}
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "CLAWGUEST_TEST_") {
			env = append(env, variable)
		}
	}
	WriteInit(t, stage, append([]string{"/tests"}, args...), env)

	names := []string{"bin", "init", "tests", "job.json"}
	for _, file := range files {
		source, err := filepath.Abs(file)
		testenv.Must(t, err)
		name := "bin/" + filepath.Base(file)
		testenv.Must(t, os.Symlink(source, filepath.Join(stage, name)))
		names = append(names, name)
	}
	initrd := filepath.Join(stage, "initrd.cpio")
	pack := exec.Command(cpio, "--create", "--format=newc", "--dereference", "--owner=0:0", "--file="+initrd)
	pack.Stdin = strings.NewReader(strings.Join(names, "\n") + "\n")
	_, err = output(stage, pack)
	testenv.Must(t, err)
	return initrd
}
