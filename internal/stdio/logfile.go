package stdio

import (
	"errors"
	"log"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	blockBytes = 4096
	// minKeptBytes is how much of the log is kept however full the disk is, if the limit allows.
	minKeptBytes = 256 << 10

	// A growing log is trimmed often enough that a writer of fastestWriter bytes a second
	// takes no more than a sixteenth of the free space between two trims.
	fastestWriter   = 4 << 30
	minTrimInterval = time.Millisecond
	maxTrimInterval = time.Second
	// burstTrimInterval keeps a log that grows fast near its limit, however much space is free.
	burstTrimInterval = 100 * time.Millisecond
	// maxTmpfsBurst caps the free space that counts on a tmpfs, whose files use the sandbox's memory.
	maxTmpfsBurst = 256 << 20
)

// logFile is one open log.
type logFile struct {
	*os.File
	// inUse says that a process other than the agent may hold the file, and go on writing after a restart.
	inUse bool

	// The rest belongs to the goroutine that calls trim.
	lastSize, dropped   int64
	cannotPunch, logged bool
}

// trim frees the disk space of all but the newest bytes. It reports whether the size has
// changed since the last call, and how soon to call again if it has.
func (f *logFile) trim(limit int64) (changed bool, interval time.Duration) {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	err := control(f.File, func(fd int) error {
		_ = unix.Fstatfs(fd, &fs) // On failure, the file system counts as one that reports no size.
		return unix.Fstat(fd, &stat)
	})
	if err != nil {
		return false, maxTrimInterval
	}
	if stat.Size < f.lastSize {
		f.dropped = 0 // It was truncated.
	}
	growth := stat.Size - f.lastSize
	f.lastSize = stat.Size

	free := freeBytes(&fs)
	// The log leaves at least as much space free as it takes.
	share := max((free+stat.Blocks*512)/2, minKeptBytes)
	keep := min(limit, share)
	if stat.Nlink == 0 {
		keep = min(keep, minKeptBytes) // Nobody can open a deleted log to read it.
	}
	if err := f.dropOldest(keep, share); err != nil && !f.logged {
		f.logged = true
		log.Printf("cannot trim the log: %v", err)
	}

	if fs.Type == unix.TMPFS_MAGIC {
		free = min(free, maxTmpfsBurst)
	}
	longest := maxTrimInterval
	if growth > limit/256 {
		longest = burstTrimInterval
	}
	seconds := min(float64(free)/16/fastestWriter, longest.Seconds())
	return growth != 0, max(time.Duration(seconds*float64(time.Second)), minTrimInterval)
}

// freeBytes returns the space left to an ordinary user. It is huge if the file system reports no size.
func freeBytes(fs *unix.Statfs_t) int64 {
	const huge = math.MaxInt64 / 2
	if fs.Blocks == 0 || fs.Frsize <= 0 {
		return huge
	}
	return int64(min(fs.Bavail, huge/uint64(fs.Frsize)) * uint64(fs.Frsize))
}

// dropOldest punches a hole over all but the last keep bytes, which needs no help from the
// writers and moves nothing under a reader. Where holes are not supported, it lets the file
// grow to share bytes and then empties it. The writers append, so they carry on at the start.
func (f *logFile) dropOldest(keep, share int64) error {
	return control(f.File, func(fd int) error {
		if excess := (f.lastSize - keep) / blockBytes * blockBytes; excess > f.dropped && !f.cannotPunch {
			err := unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, excess)
			if err == nil {
				f.dropped = excess
			}
			f.cannotPunch = errors.Is(err, unix.EOPNOTSUPP)
			return err
		}
		if f.cannotPunch && f.lastSize > share {
			return unix.Ftruncate(fd, 0)
		}
		return nil
	})
}

func (f *logFile) size() int64 {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// tail returns the last tailBytes of what was written after the offset from.
func (f *logFile) tail(from int64) []byte {
	size := f.size()
	if size == 0 {
		return nil // This covers a device or a pipe, which must not be read.
	}
	if size < from {
		from = 0 // It was truncated.
	}
	reader, err := os.Open(procPath(f.File))
	if err != nil {
		log.Printf("cannot read the end of the log: %v", err)
		return nil
	}
	defer reader.Close()
	from = max(from, size-tailBytes)
	tail := make([]byte, size-from)
	n, _ := reader.ReadAt(tail, from) // What could be read is the best there is.
	return dropCutLine(tail[:n])
}
