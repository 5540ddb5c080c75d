//go:build real

package journal

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// onSmallDisk runs the test again in a mount namespace of its own, and there calls
// body with a folder on a small tmpfs.
func onSmallDisk(t *testing.T, body func(disk string)) {
	const inside = "JOURNAL_TEST_MOUNTS"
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
	testenv.Must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { testenv.Must(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	body(disk)
}

func fill(t *testing.T, disk string) (free func()) {
	path := filepath.Join(disk, "filler")
	if err := os.WriteFile(path, make([]byte, 2<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	return func() { testenv.Must(t, os.Remove(path)) }
}

func TestDiskFillsUnderAGuest(t *testing.T) {
	onSmallDisk(t, func(disk string) {
		dir := filepath.Join(disk, "state")
		guest := running(t, dir)
		incarnation := guest.Incarnation()
		free := fill(t, disk)

		guest.Append(failure(report.DiskFull, strings.Repeat("x", 16<<10)))
		guest.SetHeartbeat(report.Heartbeat{})
		guest.SetAcked(testHub, 3)
		flush(guest)
		testenv.Must(t, guest.Err())
		wantStatus(t, read(t, dir), report.StatusDegraded)

		for guest.Err() == nil {
			guest.Append(notice("%s", strings.Repeat("x", 1000)))
		}
		wantErr(t, guest.Err(), "no space left")
		guest.Append(killed)
		wantStatus(t, guest, report.StatusStopped)
		sent := all(t, guest)

		free()
		testenv.Eventually(t, guest.Err)
		reader := read(t, dir)
		wantStatus(t, reader, report.StatusStopped)
		if stored := all(t, reader); len(stored) != len(sent) || reader.Document().Incarnation != incarnation {
			t.Errorf("%d reports are stored, want %d", len(stored), len(sent))
		}
	})
}

func TestDiskFullFromTheStart(t *testing.T) {
	onSmallDisk(t, func(disk string) {
		dir := filepath.Join(disk, "state")
		free := fill(t, disk)
		guest := running(t, dir)
		wantErr(t, guest.Err(), "no space left")
		wantStatus(t, guest, report.StatusRunning)
		incarnation := guest.Incarnation()
		if err := hold(open(t, dir)); !errors.Is(err, ErrHeld) {
			t.Errorf("a second run got %v", err)
		}
		free()
		reader := open(t, dir)
		awaitRunning(t, reader)
		if reader.Incarnation() != incarnation {
			t.Error("the incarnation changed when it was written down")
		}
	})
}

func TestReadOnlyDisk(t *testing.T) {
	onSmallDisk(t, func(disk string) {
		dir := filepath.Join(disk, "state")
		first := running(t, dir)
		first.Append(killed)
		first.Close()
		testenv.Must(t, unix.Mount("", disk, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
		reader := read(t, dir)
		old := wantStatus(t, reader, report.StatusStopped)
		testenv.Must(t, reader.Err())

		guest := running(t, dir)
		wantErr(t, guest.Err(), "read-only file system")
		wantSeqs(t, guest, 1, 2)
		if doc := wantStatus(t, guest, report.StatusRunning); doc.Incarnation == old.Incarnation || !reader.GuestRuns() {
			t.Errorf("the guest reuses an incarnation that it cannot write, or holds no lock")
		}

		testenv.Must(t, unix.Mount("", disk, "", unix.MS_REMOUNT, ""))
		awaitRunning(t, reader)
	})
}

func TestRootLeavesFilesToTheFoldersOwner(t *testing.T) {
	testenv.NeedRoot(t, "to write in another user's folder")
	const user = 12345
	dir := t.TempDir()
	testenv.Must(t, os.Chown(dir, user, user))
	guest := running(t, dir)
	guest.SetAcked(testHub, 1)
	flush(guest)
	for _, name := range []string{FileName, identityName, markName, ackedName} {
		var stat unix.Stat_t
		if err := unix.Stat(filepath.Join(dir, name), &stat); err != nil || stat.Uid != user {
			t.Errorf("%s belongs to %d (%v)", name, stat.Uid, err)
		}
	}
}
