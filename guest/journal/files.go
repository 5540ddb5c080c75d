package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/ancestor"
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

// stamp changes when a file is written or replaced. It is the zero value for a missing file.
type stamp struct {
	inode          uint64
	size, modified int64
}

// stamps has one for each of the journal's files, by name.
type stamps map[string]stamp

func (f folder) stamp(name string) stamp {
	var stat unix.Stat_t
	_ = unix.Stat(f.path(name), &stat) // a missing file leaves zeros
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano()}
}

func (f folder) stamps() stamps {
	all := stamps{}
	for _, name := range []string{identityName, FileName, markName, ackedName, heartbeatName, sealedName} {
		all[name] = f.stamp(name)
	}
	return all
}

// CheckWritable returns an error if one of the journal's files in dir is closed to this user. It changes nothing.
func CheckWritable(dir string) error {
	for _, name := range []string{FileName, markName} {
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
