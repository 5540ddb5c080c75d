package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

const old = "the old text"

func newFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "file")
	testenv.Must(t, os.WriteFile(path, []byte(old), 0o640))
	return path
}

func expectText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := Read(path); string(got) != want {
		t.Errorf("%s holds %.40q (%v), want %q", path, got, err, want)
	}
}

func TestAPlainFileIsReplacedInOneStep(t *testing.T) {
	path := newFile(t)
	reader, err := os.Open(path)
	testenv.Must(t, err)
	defer reader.Close()
	testenv.Must(t, Rewrite(path, []byte(old), []byte("new")))
	expectText(t, path, "new")
	if info, err := reader.Stat(); err != nil || info.Size() != int64(len(old)) {
		t.Error("the file has changed under its reader")
	}
}

func TestAHardLinkFollows(t *testing.T) {
	for _, text := range []string{"short", "a text that is longer than the old one"} {
		path := newFile(t)
		testenv.Must(t, os.Link(path, path+".link"))
		testenv.Must(t, Rewrite(path, []byte(old), []byte(text)))
		expectText(t, path+".link", text)
	}
}

func TestExtendedAttributesStay(t *testing.T) {
	path := newFile(t)
	err := unix.Setxattr(path, "user.origin", []byte("mine"), 0)
	testenv.Need(t, err == nil, "the temporary folder takes no extended attributes: %v", err)
	testenv.Must(t, Rewrite(path, []byte(old), []byte("new")))
	expectText(t, path, "new")
	if _, err := unix.Getxattr(path, "user.origin", nil); err != nil {
		t.Errorf("the attribute gives %v", err)
	}
}

// onOwnThread runs do on a thread that ends with it, so that do may change the thread's user or mounts.
func onOwnThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- do()
	}()
	return <-result
}

func TestAnotherUsersFileKeepsItsOwner(t *testing.T) {
	testenv.NeedRoot(t, "to act as another user")
	path := newFile(t)
	folder := filepath.Dir(path)
	testenv.Must(t, errors.Join(os.Chmod(filepath.Dir(folder), 0o755), os.Chmod(folder, 0o777), os.Chmod(path, 0o666)))
	testenv.Must(t, onOwnThread(func() error {
		return errors.Join(unix.Setfsuid(1234), Rewrite(path, []byte(old), []byte("new")))
	}))
	expectText(t, path, "new")
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || stat.Uid != 0 {
		t.Errorf("the owner is %d (%v)", stat.Uid, err)
	}
}

func TestARefusedRewriteLosesNothing(t *testing.T) {
	path := newFile(t)
	if err := Rewrite(path, []byte("an earlier text"), nil); !errors.Is(err, ErrChanged) {
		t.Errorf("a changed file gives %v", err)
	}
	if err := Rewrite(path, []byte(old), make([]byte, maxBytes+1)); !errors.Is(err, errTooLarge) {
		t.Errorf("a text that could not be read again gives %v", err)
	}
	expectText(t, path, old)
}

func TestAMountedFileAndAFullDiskLoseNothing(t *testing.T) {
	testenv.NeedRoot(t, "to mount")
	source, mounted, disk := newFile(t), newFile(t), t.TempDir()
	testenv.Must(t, os.Link(source, source+".link"))
	testenv.Must(t, onOwnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return err
		}
		small := filepath.Join(disk, "file")
		if err := errors.Join(unix.Mount(source, mounted, "", unix.MS_BIND, ""), unix.Mount("tmpfs", disk, "tmpfs", 0, "size=64k"),
			os.WriteFile(small, []byte(old), 0o600), os.Link(small, small+".link")); err != nil {
			return err
		}
		for path, want := range map[string]error{mounted: errMounted, small: unix.ENOSPC} {
			if err := Rewrite(path, []byte(old), []byte(strings.Repeat("x", 1<<20))); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			expectText(t, path, old)
		}
		return errors.Join(unix.Unmount(mounted, 0), unix.Unmount(disk, 0))
	}))
}
