package journal

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
)

// reserve is the disk space held ready past the end of the file, so that a disk
// that fills up still takes the reports that say so.
const reserve = 128 << 10

// entry locates one report: in the file, or in line until it has been read back from there.
type entry struct {
	seq    uint64
	offset int64
	size   int
	line   []byte
}

func (e entry) pending() bool { return e.line != nil }

// index locates one incarnation's reports, and keeps their fold.
type index struct {
	incarnation string
	// entries is in order of seq. The file is too, but for lines that were written late.
	entries []entry
	// pendingSize is the number of bytes in the entries that are pending.
	pendingSize int64
	// pendingFloor is the pendingSize that the last thinning could not get below.
	pendingFloor int64
	// lastLate is the seq of the last line found behind a higher one.
	lastLate uint64

	fold   report.Fold
	lastAt time.Time
	// refold means that fold no longer matches entries.
	refold bool

	file     *os.File
	writable bool
	// scanned is the end of the last whole line, and size the end of the file.
	scanned, size int64
	highestInFile uint64
	reserved      int64
	// floor is the size that the last compaction could not get below.
	floor int64
	newer error
}

func (x *index) last() uint64 {
	if len(x.entries) == 0 {
		return 0
	}
	return x.entries[len(x.entries)-1].seq
}

func (x *index) search(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(x.entries, seq, func(e entry, seq uint64) int { return cmp.Compare(e.seq, seq) })
}

func (x *index) entriesAfter(seq uint64) []entry {
	first, found := x.search(seq)
	if found {
		first++
	}
	return x.entries[first:]
}

// holds reports whether the index can still read that very line.
func (x *index) holds(want entry) bool {
	i, found := x.search(want.seq)
	if !found {
		return false
	}
	line, err := x.line(x.entries[i])
	return err == nil && bytes.Equal(line, want.line)
}

func (x *index) add(e entry, r report.Report) {
	i, known := x.search(e.seq)
	if known {
		if x.entries[i].pending() {
			x.pendingSize += int64(len(e.line) - len(x.entries[i].line))
			x.entries[i] = e
		}
		return
	}
	x.pendingSize += int64(len(e.line))
	x.refold = x.refold || i < len(x.entries)
	x.entries = slices.Insert(x.entries, i, e)
	if !x.refold {
		x.fold.Apply(r)
		x.lastAt = r.At
	}
}

// attach changes to another file, or to none, and keeps only what is pending.
func (x *index) attach(file *os.File) {
	if x.file != nil && x.file != file {
		_ = x.file.Close()
	}
	pending := slices.DeleteFunc(x.entries, func(e entry) bool { return !e.pending() })
	*x = index{
		incarnation: x.incarnation, file: file, floor: x.floor,
		entries: pending, pendingSize: x.pendingSize, refold: len(pending) > 0,
	}
}

// reset empties the index for another incarnation.
func (x *index) reset(incarnation string) {
	x.attach(nil)
	*x = index{incarnation: incarnation}
}

// follow catches up with the file at path. If that is gone, the one already open serves on.
func (x *index) follow(path string) error {
	if !isAt(x.file, path) {
		file, err := os.Open(path)
		if err == nil {
			x.attach(file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return x.scan()
}

// scan indexes the lines that are new in the file.
func (x *index) scan() error {
	if x.file == nil {
		return nil
	}
	info, err := x.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < x.scanned {
		x.attach(x.file)
	}
	if x.size = info.Size(); x.size == x.scanned {
		return x.newer
	}
	base := x.scanned
	done, err := eachLine(io.NewSectionReader(x.file, base, x.size-base), func(line []byte, offset int64) {
		r, err := decodeLine(line)
		if isNewer(err) {
			x.newer = &fs.PathError{Op: "read", Path: x.file.Name(), Err: err}
		}
		if err != nil || r.Incarnation != x.incarnation {
			return
		}
		if r.Seq < x.highestInFile {
			x.lastLate = r.Seq
		}
		x.highestInFile = max(x.highestInFile, r.Seq)
		x.add(entry{seq: r.Seq, offset: base + offset, size: len(line)}, r)
	})
	x.scanned += done
	return cmp.Or(err, x.newer)
}

func (x *index) line(e entry) ([]byte, error) {
	if e.pending() {
		return e.line, nil
	}
	line := make([]byte, e.size)
	_, err := x.file.ReadAt(line, e.offset)
	return line, err
}

// each visits the reports of entries, less any that were damaged since the scan.
func (x *index) each(entries []entry, visit func(report.Report)) error {
	for _, e := range entries {
		line, err := x.line(e)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if r, err := decodeLine(line); err == nil && r.Seq == e.seq {
			visit(r)
		}
	}
	return nil
}

func (x *index) reports(entries []entry) ([]report.Report, error) {
	reports := make([]report.Report, 0, len(entries))
	err := x.each(entries, func(r report.Report) { reports = append(reports, r) })
	return reports, err
}

func (x *index) folded() *report.Fold {
	if x.refold {
		x.fold = report.Fold{}
		x.refold = nil != x.each(x.entries, func(r report.Report) {
			x.fold.Apply(r)
			x.lastAt = r.At
		})
	}
	return &x.fold
}

// writePending appends the pending lines in one write. They stay pending until a
// scan finds them, so those that a short write cut off are tried again.
func (x *index) writePending(path string) error {
	if err := x.openForWriting(path); err != nil {
		return err
	}
	if x.size+reserve/2 > x.reserved && unix.Fallocate(int(x.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, x.size, reserve) == nil {
		x.reserved = x.size + reserve
	}
	if x.pendingSize == 0 {
		return nil
	}
	data := make([]byte, 0, x.pendingSize+1)
	if x.size > x.scanned {
		data = append(data, '\n') // ends a torn line
	}
	first := len(x.entries)
	for missing := x.pendingSize; missing > 0; missing -= int64(len(x.entries[first].line)) {
		first--
	}
	for _, e := range x.entries[first:] {
		data = append(data, e.line...)
	}
	_, err := x.file.Write(data)
	return cmp.Or(err, x.follow(path))
}

func (x *index) openForWriting(path string) error {
	if x.writable {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if isAt(x.file, path) && isAt(file, path) {
		_ = x.file.Close()
		x.file = file
	} else {
		x.attach(file)
	}
	err = x.scan()
	x.writable = true
	return err
}
