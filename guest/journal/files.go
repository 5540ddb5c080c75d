package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/atomicfile"
)

// isAt reports whether file, which may be nil, is still the one that path names.
func isAt(file *os.File, path string) bool {
	if file == nil {
		return false
	}
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(opened, named)
}

// create makes the folder. It also closes an empty folder that was made for it to other users. One
// with anything in it may be shared, like /tmp, and is left as it is.
func (f folder) create() error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer dir.Close()
	if info, err := dir.Stat(); err == nil && info.Mode()&fs.ModeSticky == 0 && info.Mode()&0o077 != 0 {
		if _, err := dir.Readdirnames(1); errors.Is(err, io.EOF) {
			_ = dir.Chmod(info.Mode() &^ 0o077)
		}
	}
	return nil
}

// load reads one of the small JSON files. It gives the zero value for one that is
// missing or damaged, since each can be made again.
func load[T any, P interface {
	*T
	version() int
}](path string) (stored T, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	} else if err != nil {
		return stored, err
	}
	var decoded T
	switch err := decode(data, P(&decoded)); {
	case err == nil:
		return decoded, nil
	case isNewer(err):
		return stored, &fs.PathError{Op: "read", Path: path, Err: err}
	default:
		return stored, nil
	}
}

// save writes one of the small JSON files whose loss in a power cut does no harm.
func (f folder) save(name string, value any) error {
	return f.saveWith(atomicfile.Write, name, value)
}

type writeFunc func(path string, data []byte, perm fs.FileMode) error

func (f folder) saveWith(write writeFunc, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return f.replace(write, name, append(data, '\n'))
}

func (f folder) replace(write writeFunc, name string, data []byte) error {
	if err := write(f.path(name), data, 0o600); err != nil {
		return err
	}
	atomicfile.GiveToFolderOwner(f.path(name))
	return nil
}

// CheckWritable returns an error if one of the journal's files in dir is closed to this user. It changes nothing.
func CheckWritable(dir string) error {
	for _, name := range []string{logName, counterName} {
		file, err := os.OpenFile(newFolder(dir).path(name), os.O_RDWR, 0)
		if err == nil {
			err = file.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot write the journal: %w", err)
		}
	}
	return nil
}

// HasRoom reports whether a new file can be written in dir, or where dir would be made. It writes nothing.
func HasRoom(dir string) bool {
	var disk unix.Statfs_t
	dir = ancestor.Existing(string(newFolder(dir)))
	_ = unix.Statfs(dir, &disk) // A failure leaves zeros, and Access decides.
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	full := disk.Blocks > 0 && free == 0 || disk.Files > 0 && disk.Ffree == 0
	return !full && unix.Access(dir, unix.W_OK) == nil
}
