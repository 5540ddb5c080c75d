//go:build real

package stdio

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

// onTmpfs runs the test again in a mount namespace of its own, and there calls body
// with a folder on a tmpfs of that size.
func onTmpfs(t *testing.T, size string, body func(disk string)) {
	const inside = "STDIO_TEST_MOUNTS"
	testenv.NeedRoot(t, "to mount a tmpfs")
	if os.Getenv(inside) == "" {
		command := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), inside+"=1")
		command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if out, err := command.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	disk := t.TempDir()
	testenv.Must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { testenv.Must(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	body(disk)
}

func TestABurstLeavesTheAgentItsDiskSpace(t *testing.T) {
	onTmpfs(t, "256m", func(disk string) {
		path := filepath.Join(disk, "log")
		streams := newLog(t, nil, path, 8<<20)
		// The log is idle before each burst, and the second goes to a file that was opened again.
		for range 2 {
			burst := "sleep 0.3; dd if=/dev/zero bs=1M count=400 status=none && head -c 32M /dev/zero >" + disk + "/work && echo done"
			if err := shell(burst, streams.ConnectAgent).Run(); err != nil || !bytes.HasSuffix(streams.Tail(), []byte("done\n")) {
				t.Fatalf("the agent ends with %v, and its tail is %q", err, bytes.Trim(streams.Tail(), "\x00"))
			}
			awaitDiskUse(t, path, 8<<20+64<<10)
			testenv.Must(t, os.Remove(path))
		}
	})
}

func TestALimitLargerThanTheDisk(t *testing.T) {
	onTmpfs(t, "32m", func(disk string) {
		path := filepath.Join(disk, "log")
		streams := newLog(t, nil, path, 64<<20)
		testenv.Must(t, shell("for i in $(seq 80); do head -c 1M /dev/zero || exit; sleep 0.01; done", streams.ConnectAgent).Run())
		awaitDiskUse(t, path, 16<<20+64<<10)
		// The log gives way as the agent's files grow.
		testenv.Must(t, shell("head -c 14M /dev/zero >"+disk+"/work && echo more", streams.ConnectAgent).Run())
		awaitDiskUse(t, path, 9<<20+64<<10)
	})
}

func TestALogWithoutHolesIsEmptiedBeforeItFillsTheDisk(t *testing.T) {
	onTmpfs(t, "8m", func(disk string) {
		path := filepath.Join(disk, "log")
		opened, err := OpenLog(path)
		testenv.Must(t, err)
		defer opened.Close()
		file := &logFile{File: opened, cannotPunch: true}
		for range 20 {
			_, err := file.WriteString(strings.Repeat("x", 1<<20))
			testenv.Must(t, err)
			if _, interval := file.trim(64 << 10); file.size() > 4<<20 || interval > time.Millisecond {
				t.Fatalf("the log has %d bytes, and is trimmed again in %s", file.size(), interval)
			}
		}
	})
}
