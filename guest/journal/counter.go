package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The layout of the counter's file: a text header, then three little-endian numbers. Two are
// the slots. The third is the sent mark, which the first release neither has nor minds.
const (
	counterMagic = "clawguest seq 1 "
	headerSize   = 64
	counterSize  = headerSize + 2*8
	sentOffset   = counterSize
)

// syncStride is how often the counter is synced. A power cut can lose reports
// that were already sent, but none past the next multiple of it.
const syncStride = 256

// slot is where a process records the last seq it claimed. The supervisor has its
// own, so that it can claim while a stopped process has the lock.
type slot int

const (
	sharedSlot slot = iota
	runSlot
)

// counter hands out seqs, and its file is the writers' lock. It is overwritten
// in place, which a full disk allows.
type counter struct {
	file *os.File
	// id tells this file from a copy of it.
	id string
}

func openCounter(path string) (*counter, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	// Device numbers change when a container starts again, so they are left out.
	// The time of birth tells apart files that got the same inode in turn.
	var stat unix.Stat_t
	var extended unix.Statx_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		_ = file.Close()
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	_ = unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &extended)
	return &counter{file, fmt.Sprintf("%d@%d.%09d", stat.Ino, extended.Btime.Sec, extended.Btime.Nsec)}, nil
}

func (c *counter) close() {
	if c != nil {
		_ = c.file.Close()
	}
}

// lock polls, since a blocking wait cannot be given up. It returns errBusy when the timeout runs out.
func (c *counter) lock(timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		err := unix.FcntlFlock(c.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			return os.NewSyscallError("lock", err)
		}
		if !time.Now().Before(deadline) {
			return errBusy
		}
		time.Sleep(pause)
	}
}

func (c *counter) unlock() {
	_ = unix.FcntlFlock(c.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
}

func header(bootID string) []byte {
	return fmt.Appendf(nil, "%-*.*s\n", headerSize-1, headerSize-1, counterMagic+bootID)
}

// read takes a damaged file for an empty one from another boot.
func (c *counter) read() (bootID string, slots [2]uint64, err error) {
	var data [counterSize]byte
	if _, err := c.file.ReadAt(data[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return "", slots, err
	}
	for i := range slots {
		if seq := binary.LittleEndian.Uint64(data[headerSize+8*i:]); seq < maxSeq {
			slots[i] = seq
		}
	}
	if rest, ok := strings.CutPrefix(string(data[:headerSize]), counterMagic); ok {
		bootID = strings.TrimSpace(rest)
	}
	return bootID, slots, nil
}

// restart sets the slots to zero, for an identity that has just been written. The caller has the lock.
func (c *counter) restart(bootID string, sent uint64) error {
	data := append(header(bootID), make([]byte, counterSize-headerSize)...)
	_, err := c.file.WriteAt(binary.LittleEndian.AppendUint64(data, sent), 0)
	return err
}

func (c *counter) sentMark() uint64 {
	var data [8]byte
	_, _ = c.file.ReadAt(data[:], sentOffset) // a short file has none
	if seq := binary.LittleEndian.Uint64(data[:]); seq < maxSeq {
		return seq
	}
	return 0
}

// raiseSentMark sets the mark to at least seq, and to every seq claimed. It takes no lock, so it
// looks again afterwards, in case it has overwritten a higher mark.
func (c *counter) raiseSentMark(seq uint64) error {
	for {
		_, slots, err := c.read()
		seq = max(seq, slots[sharedSlot], slots[runSlot])
		if err != nil || c.sentMark() >= seq {
			return err
		}
		if _, err := c.file.WriteAt(binary.LittleEndian.AppendUint64(nil, seq), sentOffset); err != nil {
			return err
		}
	}
}

// claim takes n seqs above used and above every earlier claim, and returns the
// first. Each side writes its own slot before it reads the other's, so of two
// claims that overlap at least one sees the other, and tries again higher up.
func (c *counter) claim(own slot, used uint64, n int, bootID string) (uint64, error) {
	for {
		storedBoot, slots, err := c.read()
		if err != nil {
			return 0, err
		}
		known := max(used, slots[sharedSlot], slots[runSlot])
		base := known
		rebooted := bootID != "" && bootID != storedBoot
		if rebooted {
			base += syncStride - base%syncStride
		}
		end := base + uint64(n)
		if _, err := c.file.WriteAt(binary.LittleEndian.AppendUint64(nil, end), headerSize+8*int64(own)); err != nil {
			return 0, err
		}
		if end/syncStride != known/syncStride {
			if err := c.file.Sync(); err != nil {
				return 0, err
			}
		}
		if rebooted {
			if _, err := c.file.WriteAt(header(bootID), 0); err != nil {
				return 0, err
			}
		}
		if _, slots, err = c.read(); err != nil || slots[1-own] <= base {
			return base + 1, err
		}
	}
}
