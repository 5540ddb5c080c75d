package journal

import (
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

// log is an index of one incarnation's reports, with their fold.
type log struct {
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

func (l *log) last() uint64 {
	if len(l.entries) == 0 {
		return 0
	}
	return l.entries[len(l.entries)-1].seq
}

func (l *log) search(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(l.entries, seq, func(e entry, seq uint64) int { return cmp.Compare(e.seq, seq) })
}

func (l *log) add(e entry, r report.Report) {
	i, known := l.search(e.seq)
	if known {
		if l.entries[i].pending() {
			l.pendingSize += int64(len(e.line) - len(l.entries[i].line))
			l.entries[i] = e
		}
		return
	}
	l.pendingSize += int64(len(e.line))
	l.refold = l.refold || i < len(l.entries)
	l.entries = slices.Insert(l.entries, i, e)
	if !l.refold {
		l.fold.Apply(r)
		l.lastAt = r.At
	}
}

// attach changes to another file, or to none, and keeps only what is pending.
func (l *log) attach(file *os.File) {
	if l.file != nil && l.file != file {
		_ = l.file.Close()
	}
	pending := slices.DeleteFunc(l.entries, func(e entry) bool { return !e.pending() })
	*l = log{
		incarnation: l.incarnation, file: file, floor: l.floor,
		entries: pending, pendingSize: l.pendingSize, refold: len(pending) > 0,
	}
}

// reset empties the log for another incarnation.
func (l *log) reset(incarnation string) {
	l.attach(nil)
	*l = log{incarnation: incarnation}
}

// follow catches up with the file at path. If that is gone, the one already open serves on.
func (l *log) follow(path string) error {
	if !isAt(l.file, path) {
		file, err := os.Open(path)
		if err == nil {
			l.attach(file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return l.scan()
}

// scan indexes the lines that are new in the file.
func (l *log) scan() error {
	if l.file == nil {
		return nil
	}
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < l.scanned {
		l.attach(l.file)
	}
	if l.size = info.Size(); l.size == l.scanned {
		return l.newer
	}
	base := l.scanned
	done, err := eachLine(io.NewSectionReader(l.file, base, l.size-base), func(line []byte, offset int64) {
		r, err := decodeLine(line)
		if isNewer(err) {
			l.newer = &fs.PathError{Op: "read", Path: l.file.Name(), Err: err}
		}
		if err != nil || r.Incarnation != l.incarnation {
			return
		}
		if r.Seq < l.highestInFile {
			l.lastLate = r.Seq
		}
		l.highestInFile = max(l.highestInFile, r.Seq)
		l.add(entry{seq: r.Seq, offset: base + offset, size: len(line)}, r)
	})
	l.scanned += done
	return cmp.Or(err, l.newer)
}

func (l *log) line(e entry) ([]byte, error) {
	if e.pending() {
		return e.line, nil
	}
	line := make([]byte, e.size)
	_, err := l.file.ReadAt(line, e.offset)
	return line, err
}

// each visits the reports of entries, less any that were damaged since the scan.
func (l *log) each(entries []entry, visit func(report.Report)) error {
	for _, e := range entries {
		line, err := l.line(e)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if r, err := decodeLine(line); err == nil && r.Seq == e.seq {
			visit(r)
		}
	}
	return nil
}

func (l *log) reports(entries []entry) ([]report.Report, error) {
	reports := make([]report.Report, 0, len(entries))
	err := l.each(entries, func(r report.Report) { reports = append(reports, r) })
	return reports, err
}

func (l *log) folded() *report.Fold {
	if l.refold {
		l.fold = report.Fold{}
		l.refold = nil != l.each(l.entries, func(r report.Report) {
			l.fold.Apply(r)
			l.lastAt = r.At
		})
	}
	return &l.fold
}

// writePending appends the pending lines in one write. They stay pending until a
// scan finds them, so those that a short write cut off are tried again.
func (l *log) writePending(path string) error {
	if err := l.openForWriting(path); err != nil {
		return err
	}
	if l.size+reserve/2 > l.reserved && unix.Fallocate(int(l.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, l.size, reserve) == nil {
		l.reserved = l.size + reserve
	}
	if l.pendingSize == 0 {
		return nil
	}
	data := make([]byte, 0, l.pendingSize+1)
	if l.size > l.scanned {
		data = append(data, '\n') // ends a torn line
	}
	first := len(l.entries)
	for missing := l.pendingSize; missing > 0; missing -= int64(len(l.entries[first].line)) {
		first--
	}
	for _, e := range l.entries[first:] {
		data = append(data, e.line...)
	}
	_, err := l.file.Write(data)
	return cmp.Or(err, l.follow(path))
}

func (l *log) openForWriting(path string) error {
	if l.writable {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if isAt(l.file, path) && isAt(file, path) {
		_ = l.file.Close()
		l.file = file
	} else {
		l.attach(file)
	}
	err = l.scan()
	l.writable = true
	return err
}
