// Package atomicfile replaces a file so that a reader sees the old content or the
// new, never a part.
package atomicfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write puts data at path with exactly the mode perm, whatever the umask. On an
// error the old file is as it was. A symbolic link at path is replaced, not followed.
// A power cut soon after may lose the content; [WriteSynced] prevents that.
func Write(path string, data []byte, perm fs.FileMode) error {
	return replace(path, data, withMode(perm), false)
}

// WriteSynced is [Write] that returns once the content and its name are on the disk.
func WriteSynced(path string, data []byte, perm fs.FileMode) error {
	return WritePrepared(path, data, withMode(perm))
}

// WritePrepared is [WriteSynced] where prepare gives the new file its mode and owner before it takes the name.
func WritePrepared(path string, data []byte, prepare func(*os.File) error) error {
	if err := replace(path, data, prepare, true); err != nil {
		return err
	}
	// The file is in place by now, and some file systems cannot sync a folder.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

func withMode(perm fs.FileMode) func(*os.File) error {
	return func(file *os.File) error { return file.Chmod(perm) }
}

func replace(path string, data []byte, prepare func(*os.File) error, sync bool) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return withPath(path, err)
	}
	_, err = temp.Write(data)
	if err == nil {
		err = prepare(temp)
	}
	if err == nil && sync {
		err = temp.Sync()
	}
	err = cmp.Or(err, temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return withPath(path, err)
	}
	return nil
}

// withPath makes err name the caller's file instead of the temporary one.
func withPath(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}

// GiveToFolderOwner gives a file to the owner of its folder if this process runs as root, so
// that a command run as root does not lock a user out of their own files.
func GiveToFolderOwner(path string) {
	var dir syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Stat(filepath.Dir(path), &dir) == nil && dir.Uid != 0 {
		_ = os.Lchown(path, int(dir.Uid), int(dir.Gid)) // root may always do so, on a disk that has owners
	}
}
