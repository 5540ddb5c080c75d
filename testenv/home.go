package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// ScratchHome makes a folder to be a HOME. When the test ends, every process that
// inherited its [Tag] is killed, any race report fails the test, and the folder is removed.
func ScratchHome(t testing.TB) string {
	t.Helper()
	// Unlike t.TempDir, this folder has a parent that another user can enter.
	dir, err := os.MkdirTemp("", "clawguest-home-")
	Must(t, err)
	t.Cleanup(func() {
		Eventually(t, func() error { return killTagged(dir) })
		failOnRaces(t, dir)
		// A process shows no tag in the middle of an exec or an exit, or once it has
		// overwritten its environment as Chromium's helpers do, so one may still be writing.
		Eventually(t, func() error { return errors.Join(killTagged(dir), os.RemoveAll(dir)) })
		removeLinks(dir)
	})
	return dir
}

// removeLinks removes the links to state folders in the home that killed guests have left.
func removeLinks(home string) {
	links, _ := filepath.Glob("/dev/shm/clawguest-*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, home+"/") {
			_ = os.Remove(link) // One that stays does no harm.
		}
	}
}

// killTagged kills the home's processes, and returns an error if there were any.
func killTagged(home string) (err error) {
	for _, pid := range Tagged(home) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		err = fmt.Errorf("process %d of %s is still alive", pid, home)
	}
	return err
}

// Tag is a variable that marks the processes of one home and no other, even those
// that have left their session and outlived their parent.
func Tag(home string) string { return "TESTENV_HOME=" + home }

// Tagged lists the living processes that inherited the home's [Tag].
func Tagged(home string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environ, _ := os.ReadFile(path); bytes.Contains(environ, []byte(Tag(home)+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// Chown gives a folder and all in it to another user.
func Chown(t testing.TB, dir string, uid, gid int) {
	t.Helper()
	Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, uid, gid)
	}))
}
