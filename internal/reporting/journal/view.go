package journal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
)

// view is what one process knows of a folder: whose reports it holds, and where each is.
type view struct {
	folder   folder
	options  Options
	identity identity
	index    index
	// readErr is why the last look at the folder failed.
	readErr error
}

// look catches up with the folder's files, given its stored identity.
func (v *view) look(stored identity, err error) {
	if err == nil {
		err = v.follow(stored)
	}
	if v.readErr = nil; err != nil {
		v.readErr = fmt.Errorf("cannot read the journal: %w", err)
	}
}

func (v *view) follow(stored identity) error {
	if stored.Incarnation != v.identity.Incarnation {
		// A folder that came in a snapshot tells nothing of this sandbox. One that
		// a guest holds is of this sandbox, whatever our own environment says.
		if stored.Sandbox != v.options.Sandbox && !v.folder.isLocked(aliveByte) {
			stored = identity{}
		}
		v.index.reset(stored.Incarnation)
	}
	if v.identity = stored; stored.Incarnation == "" {
		return v.folder.refuseNewer()
	}
	return v.index.follow(v.folder.path(logName))
}

func (v *view) id() string { return cmp.Or(v.identity.ID, v.options.ID, v.options.DefaultID) }

func (v *view) after(seq uint64, limit int) ([]report.Report, error) {
	first, found := v.index.search(seq)
	if found {
		first++
	}
	entries := v.index.entries[first:]
	if limit > 0 {
		entries = entries[:min(limit, len(entries))]
	}
	reports, err := v.index.reports(entries)
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal: %w", err)
	}
	return reports, nil
}

func (v *view) document(fold *report.Fold, alive bool, heartbeat storedHeartbeat) report.Document {
	if heartbeat.Incarnation != v.identity.Incarnation {
		heartbeat = storedHeartbeat{}
	}
	presence := report.Presence{Alive: alive, LastSeen: v.index.lastAt, Heartbeat: heartbeat.Heartbeat}
	if alive {
		presence.LastSeen = time.Now().UTC()
	} else if heartbeat.At.After(presence.LastSeen) {
		presence.LastSeen = heartbeat.At
	}
	doc := fold.Document(v.id(), presence)
	doc.Incarnation = v.identity.Incarnation
	return doc
}
