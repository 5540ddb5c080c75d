package journal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
)

// refresh catches up with what other processes have done to the folder.
func (j *Journal) refresh() {
	if j.private {
		return
	}
	j.readErr = nil
	if err := j.catchUp(); err != nil {
		j.readErr = fmt.Errorf("cannot read the journal: %w", err)
	}
	if j.holding && j.joined && j.readErr == nil && j.unsaved() {
		// Not at once, which would make an rm -r in progress fail.
		j.retryLater()
	}
}

func (j *Journal) catchUp() error {
	stored, err := load[identity](j.path(identityName))
	switch {
	case err != nil:
		return err
	case stored.Incarnation == j.identity.Incarnation:
		j.identity = stored
	case j.holding && j.joined:
		j.detach()
		return nil
	default:
		// A folder that came in a snapshot tells nothing of this sandbox. One that
		// a guest holds is of this sandbox, whatever our own environment says.
		if stored.Sandbox != j.options.Sandbox && !j.heldByAnother() {
			stored = identity{}
		}
		j.identity, j.joined = stored, false
		j.log.reset(stored.Incarnation)
	}
	if stored.Incarnation == "" {
		return j.refuseNewer()
	}
	return j.log.follow(j.path(logName))
}

// After returns, in order, up to limit reports whose seq is above seq. A limit of
// 0 gives them all.
func (j *Journal) After(seq uint64, limit int) ([]report.Report, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	// The guest's own reports go out whatever has become of the folder.
	if j.refresh(); j.readErr != nil && !j.holding {
		return nil, j.readErr
	}
	first, found := j.log.search(seq)
	if found {
		first++
	}
	entries := j.log.entries[first:]
	if limit > 0 {
		entries = entries[:min(limit, len(entries))]
	}
	reports, err := j.log.reports(entries)
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal: %w", err)
	}
	return reports, nil
}

// position changes whenever there is something new to read.
type position struct {
	incarnation      string
	last             uint64
	entries, waiting int
}

func (j *Journal) position() position {
	return position{j.identity.Incarnation, j.log.last(), len(j.log.entries), len(j.waiting)}
}

// Document returns the status. When Err says that the journal cannot be read, it
// rests on the part that can.
func (j *Journal) Document() report.Document {
	j.mu.Lock()
	defer j.mu.Unlock()
	alive := j.settle()
	heartbeat := j.latestHeartbeat()
	fold := j.log.folded()
	if len(j.waiting) > 0 {
		fold = new(report.Fold)
		_ = j.log.each(j.log.entries, fold.Apply)
		for _, r := range j.waiting {
			fold.Apply(r)
		}
	}
	presence := report.Presence{Alive: alive, LastSeen: j.log.lastAt, Heartbeat: heartbeat.Heartbeat}
	if alive {
		presence.LastSeen = time.Now().UTC()
	} else if heartbeat.At.After(presence.LastSeen) {
		presence.LastSeen = heartbeat.At
	}
	doc := fold.Document(cmp.Or(j.identity.ID, j.options.ID), presence)
	doc.Incarnation = j.identity.Incarnation
	return doc
}

// settle reads the journal and says whether a guest is alive. A guest writes only
// while it has the lock, so it is gone only if the lock was free between two reads
// that gave the same. A run that starts or ends meanwhile shows in the second read.
func (j *Journal) settle() (alive bool) {
	const tries = 16 // other commands may append for ever
	j.refresh()
	for range tries {
		before := j.position()
		if j.holding || j.heldByAnother() {
			j.awaitOpening()
			j.refresh()
			return true
		}
		if j.refresh(); j.position() == before {
			return false
		}
	}
	return j.heldByAnother()
}
