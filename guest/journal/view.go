package journal

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
)

// view is what one process knows of a folder: whose reports it holds, and where each is.
type view struct {
	folder   folder
	options  Options
	identity identity
	index    index
	stored   storedIdentity
	// readErr is why the last read of the folder failed.
	readErr error
}

// storedIdentity is the identity's file as it was last read.
type storedIdentity struct {
	identity identity
	inode    uint64
	changed  syscall.Timespec
}

// loadIdentity reads the file only if it has changed, since every heartbeat asks.
func (v *view) loadIdentity() (identity, error) {
	path := v.folder.path(identityName)
	var stat syscall.Stat_t
	found := syscall.Stat(path, &stat) == nil
	if found && stat.Ino == v.stored.inode && stat.Ctim == v.stored.changed {
		return v.stored.identity, nil
	}
	stored, err := load[identity](path)
	// A file's time is coarse, so one that was written just now could change again unseen.
	if found && err == nil && time.Since(time.Unix(stat.Ctim.Unix())) > 2*time.Second {
		v.stored = storedIdentity{stored, stat.Ino, stat.Ctim}
	}
	return stored, err
}

// catchUp reads what is new in the folder's files, given its stored identity.
func (v *view) catchUp(stored identity, err error) {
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
		if !v.options.sameSandbox(stored) && !v.folder.isLocked(aliveByte) {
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
	entries := v.index.entriesAfter(seq)
	if limit > 0 {
		entries = entries[:min(limit, len(entries))]
	}
	reports, err := v.index.reports(entries)
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal: %w", err)
	}
	return reports, nil
}

func (v *view) document(fold *report.Fold, presence report.Presence, heartbeat storedHeartbeat) report.Document {
	if heartbeat.Incarnation != v.identity.Incarnation {
		heartbeat = storedHeartbeat{}
	}
	presence.LastSeen, presence.Heartbeat = v.index.lastAt, heartbeat.Heartbeat
	if presence.Alive {
		presence.LastSeen = time.Now().UTC()
	} else if heartbeat.At.After(presence.LastSeen) {
		presence.LastSeen = heartbeat.At
	}
	doc := fold.Document(v.id(), presence)
	doc.Incarnation = v.identity.Incarnation
	return doc
}
