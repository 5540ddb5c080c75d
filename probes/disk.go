package probes

import (
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Disk is the free space that an ordinary user has on a file system.
type Disk struct {
	// A total is zero where the file system does not count that thing, as Btrfs
	// does not count inodes. The free figure then means nothing.
	FreeBytes, TotalBytes   int64
	FreeInodes, TotalInodes int64
	// Write is how a real write went. A quota shows here and not in the figures.
	Write WriteOutcome
}

// WriteOutcome is how a write went.
type WriteOutcome int

// The outcomes of a write.
const (
	WriteOK WriteOutcome = iota
	// WriteNoRoom is a full disk, no inodes or a quota.
	WriteNoRoom
	// WriteDenied is any other refusal, such as a read-only file system.
	WriteDenied
)

// MeasureDisk measures the disk that holds dir, or would if it were made. It
// starts no process and leaves nothing behind.
func MeasureDisk(dir string) (Disk, error) {
	dir = nearestFolder(absolute(dir))
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return Disk{}, fmt.Errorf("cannot measure the disk of %s: %w", dir, err)
	}
	// Some virtual file systems claim more than an int64 holds.
	scaled := func(count, size uint64) int64 { return int64(min(count, math.MaxInt64/size) * size) }
	block := max(uint64(fs.Frsize), 1)
	return Disk{
		FreeBytes: scaled(fs.Bavail, block), TotalBytes: scaled(fs.Blocks, block),
		FreeInodes: scaled(fs.Ffree, 1), TotalInodes: scaled(fs.Files, 1),
		Write: tryWrite(dir),
	}, nil
}

// probeBytes is the size of the test write. It is more than any file system keeps inside an inode.
const probeBytes = 16 << 10

// tryWrite writes a temporary file in dir. It does not sync, since space is claimed
// at the write, or at the close on NFS.
func tryWrite(dir string) WriteOutcome {
	file, err := openUnnamed(dir)
	if err == nil {
		_, err = file.Write(make([]byte, probeBytes))
		err = errors.Join(err, file.Close())
	}
	switch {
	case err == nil:
		return WriteOK
	case noRoom(err):
		return WriteNoRoom
	default:
		return WriteDenied
	}
}

// openUnnamed creates a file that git status cannot see and a kill cannot leave behind.
// Where the file system has no O_TMPFILE, it creates a named one and deletes it at once.
func openUnnamed(dir string) (*os.File, error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err == nil || noRoom(err) {
		return file, err
	}
	file, err = os.CreateTemp(dir, ".clawguest-probe-")
	if err == nil {
		_ = os.Remove(file.Name()) // The write is what is being asked about.
	}
	return file, err
}

func noRoom(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
