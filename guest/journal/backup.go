package journal

import (
	"log"
	"slices"
	"syscall"

	"github.com/clawguest/clawguest/report"
)

// reconcileBackup keeps the running guest's copy of its reports up to date. If the file
// has lost the latest of them, the copy takes its place, and the next flush writes it out.
func (w *Writer) reconcileBackup() {
	if w.lock == nil || w.mode == reading || w.readErr != nil {
		return
	}
	if w.backup.incarnation != w.identity.Incarnation {
		w.backup = index{incarnation: w.identity.Incarnation}
	}
	last := w.backup.last()
	intact := last == 0 || w.index.holds(w.backup.entries[len(w.backup.entries)-1])
	if !intact && w.index.last() > last && w.index.folded().Document("", report.Presence{}).Run != nil {
		// It was only thinned out.
		w.backup, last, intact = index{incarnation: w.identity.Incarnation}, 0, true
	}
	for _, e := range w.index.entriesAfter(last) {
		if line, err := w.index.line(e); err == nil {
			w.backup.entries = append(w.backup.entries, entry{seq: e.seq, size: len(line), line: line})
			w.backup.pendingSize += int64(len(line))
			w.thinPending(&w.backup, w.backupLimit)
		}
	}
	if intact {
		return
	}
	log.Print("the journal was cut short or rolled back, and is restored from memory")
	w.detach()
	w.index.reset(w.identity.Incarnation)
	w.index.entries, w.index.pendingSize, w.index.refold = slices.Clone(w.backup.entries), w.backup.pendingSize, true
}

// fileVersion changes when a file grows or is replaced. It is the zero value for a missing one.
type fileVersion struct {
	inode uint64
	size  int64
}

func (f folder) logVersion() fileVersion {
	var stat syscall.Stat_t
	_ = syscall.Stat(f.path(logName), &stat) // a missing file has the zero value
	return fileVersion{stat.Ino, stat.Size}
}
