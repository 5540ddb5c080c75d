package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/atomicfile"
)

// The sent mark's file has a text header and, at markOffset, the mark as a little-endian number. It is
// overwritten in place, which a full disk allows, and so it also tells the folder from a copy of it.
const (
	markHeader = "clawguest seq 1 \n"
	markOffset = 80
)

// readMark returns 0 for a file that is missing, short or damaged.
func (f folder) readMark() uint64 {
	file, err := os.Open(f.path(markName))
	if err != nil {
		return 0
	}
	defer file.Close()
	var data [8]byte
	if _, err := file.ReadAt(data[:], markOffset); err != nil || binary.LittleEndian.Uint64(data[:]) > maxSeq {
		return 0
	}
	return binary.LittleEndian.Uint64(data[:])
}

func (f folder) writeMark(seq uint64) error {
	file, err := os.OpenFile(f.path(markName), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	atomicfile.GiveToFolderOwner(file.Name())
	data := make([]byte, markOffset)
	copy(data, markHeader)
	_, err = file.Write(binary.LittleEndian.AppendUint64(data, seq))
	return errors.Join(err, file.Close())
}

// fileID tells a file from a copy of it. Device numbers change when a container starts again, so they
// are left out. The time of birth tells apart files that got the same inode in turn.
func fileID(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	var extended unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &extended) // not every file system keeps it
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, extended.Btime.Sec, extended.Btime.Nsec)
}
