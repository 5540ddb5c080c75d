package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/clawguest/clawguest/internal/statefile"
)

// loaded is a folder as it was read.
type loaded struct {
	contents
	// stamps are those of the files, from before they were read.
	stamps stamps
	// torn says that the reports' file ends in an unfinished line.
	torn bool
	// err says why the folder could not be read whole. It is nil for one that is missing.
	err error
}

func (f folder) load(options Options) loaded {
	l := loaded{stamps: f.stamps()}
	stored, err := statefile.Load[identity](f.path(identityName), formatVersion)
	// A folder that came in a snapshot tells nothing of this sandbox. One that
	// a guest holds is of this sandbox, whatever our own environment says.
	if options.sameSandbox(stored) || f.isLocked(aliveByte) {
		l.identity = stored
	}
	err = cmp.Or(err, l.readReports(f.path(FileName)))
	if err != nil {
		l.err = fmt.Errorf("cannot read the journal: %w", err)
	}
	if l.identity.Incarnation == "" {
		return l
	}
	l.sent = f.readMark()
	// The journal can do without any of these.
	if stored, _ := statefile.Load[cursors](f.path(ackedName), formatVersion); stored.Incarnation == l.identity.Incarnation {
		l.cursors = &stored
	}
	if stored, _ := statefile.Load[heartbeat](f.path(heartbeatName), formatVersion); stored.Incarnation == l.identity.Incarnation {
		l.heartbeat = &stored
	}
	if stored, _ := statefile.Load[sealed](f.path(sealedName), formatVersion); stored.AgeFile != nil {
		l.sealed = &stored
	}
	return l
}

// readReports keeps the lines of l's incarnation. It fails if a newer release wrote any line.
func (l *loaded) readReports(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	var newer error
	l.torn, err = eachLine(file, func(line []byte) {
		seq, incarnation, err := identify(line)
		if statefile.IsNewer(err) {
			newer = &fs.PathError{Op: "read", Path: path, Err: err}
		} else if err == nil && incarnation == l.identity.Incarnation && incarnation != "" {
			l.entries = append(l.entries, entry{seq, bytes.Clone(line)})
		}
	})
	l.entries = inOrder(l.entries)
	l.size = sizeOf(l.entries)
	return cmp.Or(err, newer)
}

// inOrder sorts entries, since journals that had several writers have lines out of order. A damaged line gives
// way to a whole one with its seq, and is dropped from the end, where it would hide that a report is lost.
func inOrder(entries []entry) []entry {
	damaged := func(e entry) bool {
		_, err := decodeLine(e.line)
		return err != nil
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.seq, b.seq) })
	kept := entries[:0]
	for _, e := range entries {
		if last := len(kept) - 1; last < 0 || kept[last].seq != e.seq {
			kept = append(kept, e)
		} else if damaged(kept[last]) {
			kept[last] = e
		}
	}
	for len(kept) > 0 && damaged(kept[len(kept)-1]) {
		kept = kept[:len(kept)-1]
	}
	return kept
}

func sizeOf(entries []entry) (size int64) {
	for _, e := range entries {
		size += int64(len(e.line))
	}
	return size
}
