package journal

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"os"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/report"
)

// identity says whose reports the folder holds.
type identity struct {
	versioned
	Incarnation string `json:"incarnation"`
	ID          string `json:"id"`
	Sandbox     string `json:"sandbox"`
	// Counter is the id of the counter's file, which no copy of the folder shares.
	Counter string `json:"counter"`
	// Used is the last seq that was taken before this file was written.
	Used uint64 `json:"used"`
}

// join makes this process a writer of the folder's incarnation, starting a new one
// if that is not its to continue. Only with the writers' lock does it change the folder.
func (j *Journal) join(locked bool) error {
	stored, err := load[identity](j.path(identityName))
	if err != nil {
		return err
	}
	intact := !j.private && j.identity.Incarnation != "" && stored == j.identity && stored.Counter == j.counter.id
	ours := j.joined || stored.Sandbox == j.options.Sandbox && stored.ID == cmp.Or(j.options.ID, stored.ID)
	// A running guest owns the incarnation, whatever this process's settings say.
	guestRuns := (!intact || !ours) && j.heldByAnother()
	switch {
	case intact && (ours || guestRuns):
		j.joined = true
		return nil
	case guestRuns:
		return errGuestOwns
	case !locked:
		return errBusy
	case !j.joined:
		j.fork()
	case stored.Incarnation != "" && stored.Incarnation != j.identity.Incarnation && stored.Incarnation != j.replaces:
		// A receiver may have seen that one, and would take ours for the older.
		j.fork()
	}
	return j.install(stored)
}

// fork starts an incarnation that as yet exists in memory alone. A process that
// was writing already takes its status and its unsent failures along.
func (j *Journal) fork() {
	var carried []report.Report
	if j.joined {
		all, _ := j.log.reports(j.log.entries)
		acked := j.cursor(j.options.Destination)
		carried = report.Essential(all, func(r report.Report) bool { return r.Failure != nil && r.Seq > acked })
	}
	var random [16]byte
	_, _ = rand.Read(random[:])
	stored, _ := load[identity](j.path(identityName))
	j.identity = identity{
		versioned: current, Incarnation: hex.EncodeToString(random[:]),
		ID: cmp.Or(j.options.ID, j.identity.ID), Sandbox: j.options.Sandbox,
	}
	j.joined, j.private, j.replaces, j.readErr = true, true, stored.Incarnation, nil
	j.log.reset(j.identity.Incarnation)
	j.number(carried, 1)
}

// detach keeps the incarnation going after its folder was deleted or replaced.
func (j *Journal) detach() {
	_ = j.log.scan()
	if j.counter != nil {
		_, slots, _ := j.counter.read()
		j.identity.Used = max(j.identity.Used, slots[sharedSlot], slots[runSlot])
	}
	j.private, j.replaces = true, ""
}

// install puts this process's incarnation in the folder, in place of stored. The
// identity goes first, so a disk with no room for it keeps the old journal.
func (j *Journal) install(stored identity) error {
	if stored.Incarnation != j.identity.Incarnation {
		if err := j.refuseNewer(); err != nil {
			return err
		}
	}
	// Rewriting the header claims the counter's disk block, if it has none yet.
	if bootID, _, err := j.counter.read(); err != nil {
		return err
	} else if _, err := j.counter.file.WriteAt(header(bootID), 0); err != nil {
		return err
	}
	next := j.identity
	next.Counter, next.Used = j.counter.id, j.used()
	if err := j.saveWith(atomicfile.WriteSynced, identityName, next); err != nil {
		return err
	}
	j.identity, j.private = next, false
	if stored.Incarnation != next.Incarnation {
		_ = os.Rename(j.path(logName), j.path(previousName))
	}
	return j.counter.restart(j.bootID())
}

// refuseNewer fails if the journal's file holds what a newer release wrote.
func (j *Journal) refuseNewer() error {
	var old log
	defer old.attach(nil)
	if err := old.follow(j.path(logName)); isNewer(err) {
		return err
	}
	return nil
}

// used is the highest seq known to be taken, apart from the counter's claims.
func (j *Journal) used() uint64 { return max(j.identity.Used, j.log.last()) }
