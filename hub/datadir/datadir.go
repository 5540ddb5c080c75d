// Package datadir manages the hub's data folder: its secrets, its lock and its databases.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is the absolute path of a data folder that exists.
type Dir string

// Open makes the folder, private to the user, unless it is there already.
func Open(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the data folder: %w; name a writable one with --data", err)
	}
	return Dir(path), nil
}

func (d Dir) file(name string) string { return filepath.Join(string(d), name) }

// Has reports whether the folder has a file of that name.
func (d Dir) Has(name string) bool {
	_, err := os.Stat(d.file(name))
	return err == nil
}

// Lock locks the folder until this process closes the lock or exits. Two
// hubs on one folder would each mark the other's guests offline.
func (d Dir) Lock() (io.Closer, error) {
	lock, err := os.OpenFile(d.file("lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder: %w; name a writable one with --data", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another clawguest-hub is serving %s; stop it, or name another folder with --data", d)
		}
		return nil, fmt.Errorf("cannot lock %s: %w; name a folder on a local disk with --data", d, err)
	}
	return lock, nil
}
