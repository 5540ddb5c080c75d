// Package userfile reads and rewrites a config file that belongs to the user. A rewrite changes the
// content and nothing else: the owner, group, mode, access list and links of both kinds stay.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/atomicfile"
)

// maxBytes limits the size of a file, so that a wrong path cannot exhaust the guest's memory.
const maxBytes = 4 << 20

// ErrChanged means that the file no longer holds what the caller read.
var ErrChanged = errors.New("another process has changed the file meanwhile")

var (
	errMounted  = errors.New("the file is a mount point")
	errTooLarge = fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	errNotAlike = errors.New("a new file would not have the attributes of the old one")
)

// Read returns the content of a regular file. Its errors do not repeat the path.
func Read(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return nil, errTooLarge
	}
	return data, err
}

// Rewrite changes the content of the file at path from old to data.
//
// It renames a new file over the old one, so that no reader sees a part. Where that would lose
// something (a hard link, an extended attribute, or an owner that this process cannot give), it
// writes in place. A file that is mounted by itself is refused, since it belongs to the host.
func Rewrite(path string, old, data []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ErrChanged
	}
	var stat unix.Stat_t
	// Other writers take no lock, so this narrows the race and cannot close it.
	if current, err := Read(target); err != nil || !bytes.Equal(current, old) || unix.Stat(target, &stat) != nil {
		return ErrChanged
	}
	switch {
	case len(data) > maxBytes:
		return &fs.PathError{Op: "write", Path: path, Err: errTooLarge}
	case isMountPoint(target):
		return &fs.PathError{Op: "write", Path: path, Err: errMounted}
	case stat.Nlink > 1:
		return writeInPlace(target, len(old), data)
	}
	err = atomicfile.WritePrepared(target, data, func(temp *os.File) error {
		// The mode comes second, because a change of owner clears the set-id bits.
		if temp.Chown(int(stat.Uid), int(stat.Gid)) != nil || unix.Fchmod(int(temp.Fd()), stat.Mode&^unix.S_IFMT) != nil ||
			!maps.Equal(extendedAttributes(temp.Name()), extendedAttributes(target)) {
			return errNotAlike
		}
		return nil
	})
	if errors.Is(err, errNotAlike) {
		return writeInPlace(target, len(old), data)
	}
	return err
}

// writeInPlace overwrites a file of oldSize bytes. It writes the part beyond the old end first, so
// that a full disk is met while the old content is still whole.
func writeInPlace(path string, oldSize int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	overlap := min(oldSize, len(data))
	if _, err := file.WriteAt(data[overlap:], int64(overlap)); err != nil {
		return errors.Join(err, file.Truncate(int64(oldSize)))
	}
	if _, err := file.WriteAt(data[:overlap], 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync())
}

// isMountPoint needs Linux 5.8. On an older kernel, the rename over a mounted file fails instead.
func isMountPoint(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// extendedAttributes returns those that can be read, which include a file's access list and security label.
func extendedAttributes(path string) map[string]string {
	const kernelLimit = 64 << 10
	buffer, attributes := make([]byte, kernelLimit), map[string]string{}
	size, err := unix.Listxattr(path, buffer)
	if err != nil {
		return nil
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if size, err := unix.Getxattr(path, name, buffer); err == nil {
			attributes[name] = string(buffer[:size])
		}
	}
	return attributes
}
