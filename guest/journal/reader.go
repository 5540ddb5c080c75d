package journal

import (
	"context"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
)

// GuestRuns reports whether a guest has the run lock of the folder.
func GuestRuns(dir string) bool { return newFolder(dir).isLocked(aliveByte) }

// StoredID returns the id that the folder's reports are filed under, or "".
func StoredID(dir string) string {
	stored, _ := statefile.Load[identity](newFolder(dir).path(identityName), formatVersion) // a [Reader] gives the error
	return stored.ID
}

// Reader reads a state folder. It is safe for concurrent use.
type Reader struct {
	folder  folder
	options Options
	// pollEvery paces the check for changes that raise no event.
	pollEvery time.Duration

	mu sync.Mutex
	loaded
	// folded is nil until it is needed.
	folded *status
}

// NewReader touches nothing on the disk.
func NewReader(dir string, options Options) *Reader {
	return &Reader{folder: newFolder(dir), options: options, pollEvery: 200 * time.Millisecond}
}

// refresh reads the folder again if it has changed, and reports whether it had.
func (r *Reader) refresh() bool {
	if r.stamps != nil && r.err == nil && maps.Equal(r.stamps, r.folder.stamps()) {
		return false
	}
	last := r.stamps
	r.loaded, r.folded = r.folder.load(r.options), nil
	return !maps.Equal(last, r.stamps)
}

// Err says why the journal cannot be read. It is nil for a folder that is missing.
func (r *Reader) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refresh()
	return r.err
}

// GuestRuns reports whether a guest has the run lock.
func (r *Reader) GuestRuns() bool { return r.folder.isLocked(aliveByte) }

// After returns, in order, up to limit reports whose seq is above seq. A limit of 0 gives them all.
func (r *Reader) After(seq uint64, limit int) ([]report.Report, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refresh()
	if r.err != nil {
		return nil, r.err
	}
	return r.after(seq, limit), nil
}

// Document returns the status. When Err says that the journal cannot be read, it rests on the part that can.
func (r *Reader) Document() report.Document {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.documentWith(report.Presence{Alive: r.readWithLiveness()})
}

// DocumentOfSilentGuest returns the status for a guest that has the lock, and does not answer.
func (r *Reader) DocumentOfSilentGuest() report.Document {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refresh()
	return r.documentWith(report.Presence{MayReturn: true})
}

func (r *Reader) documentWith(presence report.Presence) report.Document {
	if r.folded == nil {
		r.folded = r.status()
	}
	return r.document(r.folded, r.options, presence)
}

// readWithLiveness reads the journal and says whether a guest is alive. A guest writes only
// while it has the lock, so it is gone only if the lock was free between two reads
// that gave the same. A run that starts or ends meanwhile shows in the second read.
func (r *Reader) readWithLiveness() (alive bool) {
	const tries = 16 // commands may append for ever
	r.refresh()
	for range tries {
		if r.GuestRuns() {
			r.folder.awaitOpening()
			r.refresh()
			return true
		}
		if !r.refresh() {
			return false
		}
	}
	return r.GuestRuns()
}

// Changes signals, until ctx ends, that After or Document may have something new:
// a process appended, the file was made or replaced, or a guest came or went.
// Signals are merged, and the channel is never closed. Call it before the
// first read, and no change is missed.
func (r *Reader) Changes(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	go r.watch(ctx, r.outline(), changes)
	return changes
}

// outline is what can be seen of the folder without reading a file.
type outline struct {
	identity, reports stamp
	guestRuns         bool
}

func (r *Reader) outline() outline {
	return outline{r.folder.stamp(identityName), r.folder.stamp(FileName), r.GuestRuns()}
}

// watch compares the folder's outline after each event. It also polls, since a guest's death raises no event.
func (r *Reader) watch(ctx context.Context, seen outline, changes chan<- struct{}) {
	watcher := filewatch.New()
	defer watcher.Close()
	relevant := func(event filewatch.Event) bool {
		name := filepath.Base(event.Path)
		return name == FileName || name == identityName
	}
	for ctx.Err() == nil {
		watcher.Watch([]string{string(r.folder)}, relevant)
		if now := r.outline(); now != seen {
			seen = now
			sleep.Nudge(changes)
		}
		watcher.Wait(ctx, r.pollEvery)
	}
}
