package vm

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// QEMU returns the command line of an emulated machine with no network
// device, whose console is stdout. The options give it processors, memory and files.
func QEMU(t testing.TB, kernel, kernelParameters string, options ...string) []string {
	t.Helper()
	testenv.Need(t, runtime.GOARCH == "amd64", "needs an amd64 host")
	// no_timer_check and nowatchdog keep a busy host from failing the boot. Without rep_good, on a
	// CPU that has no ERMS or FSRM, the kernel clears pages by plain stores, which QEMU emulates far faster.
	return append([]string{testenv.Program(t, "qemu-system-x86_64"),
		"-accel", "tcg", "-nodefaults", "-no-reboot", "-display", "none", "-nic", "none", "-serial", "stdio", "-kernel", kernel,
		"-append", "console=ttyS0 panic=-1 no_timer_check nowatchdog mitigations=off clearcpuid=rep_good " + kernelParameters,
	}, options...)
}

// WriteInit puts /init in a machine's root folder. It will mount the usual file systems, run the command, and power off.
func WriteInit(t testing.TB, root string, args, env []string) {
	t.Helper()
	job, err := json.Marshal(struct{ Args, Env []string }{args, env})
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(root, "job.json"), job, 0o644))
	program, err := os.ReadFile(testenv.Binary(t, "testenv/vm/init"))
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(root, "init"), program, 0o755))
}
