package simulation_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/sqlstore"
	"github.com/clawguest/clawguest/testenv"
)

// settle ends the faults, and gives everyone time. A folder with no guest to speak for it gets a `clawguest stop`.
func (w *world) settle() {
	if w.hub == nil {
		w.startHub()
	}
	if w.diskFull {
		w.toggleHubDisk(0)
	}
	if w.lossy {
		w.toggleNetwork(0)
	}
	for i, f := range w.folders {
		if f.run != nil && f.run.resumed != nil {
			w.togglePause(9*len(w.folders) + i)
		}
	}
	w.wait(time.Minute)
	for _, f := range w.folders {
		// A detached guest must have got its last word out unaided, unless the hub has lost it since.
		unaided := f.last != nil && f.last.detached && f.last.want == report.StatusStopped && !w.faults[hubRestored] && !f.appendedTo
		if f.run == nil && !unaided {
			w.command(f)
		}
	}
	w.tellEndings(0)
	w.wait(time.Minute)
}

func (w *world) check() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.wrong, w.checkStatus("c1"), w.checkStatus("c2"), w.checkReports("c1"), w.checkReports("c2"), w.checkDeathsWereAnnounced(),
		w.checkEndingsWereAnnouncedOnce(), w.checkCounts(), w.checkIncident("c1"), w.checkIncident("c2"))
}

// checkIncident fails if an operator would believe the wrong thing from the last alert, or from the list of those that need attention.
func (w *world) checkIncident(id string) error {
	detail := w.inspect(id)
	doc, inTrouble := detail.Guest, detail.Guest.Failure != nil || detail.CrashLoop != nil
	switch {
	case detail.Attention != inTrouble:
		return fmt.Errorf("%s is %s %s, and its need of attention is %t", id, doc.Status, classOf(doc), detail.Attention)
	case doc.Status != report.StatusStarting && !w.faults[hubRestored] && w.incidents[id].Open != inTrouble:
		return fmt.Errorf("%s is %s %s, and its last alert was %+v", id, doc.Status, classOf(doc), w.incidents[id])
	default:
		return nil
	}
}

// checkCounts compares the counts that are kept up with each write with the guests' own statuses.
func (w *world) checkCounts() error {
	counted, err := sqlstore.Column[report.Status](context.Background(), sqlstore.For(w.db), sqlstore.SQL(
		`SELECT status FROM clawguest_counts JOIN (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3) AS numbers ON n <= guests ORDER BY 1`))
	var statuses []report.Status
	for _, id := range []string{"c1", "c2"} {
		if doc := w.hubStatus(id); doc.ID != "" {
			statuses = append(statuses, doc.Status)
		}
	}
	slices.Sort(statuses)
	if err == nil && !slices.Equal(counted, statuses) {
		return fmt.Errorf("the hub counts %v, and its guests are %v", counted, statuses)
	}
	return err
}

// checkStatus compares the hub's status with that of the folder that owns the id, and with the truth.
func (w *world) checkStatus(id string) error {
	got := w.hubStatus(id)
	owner := w.owner[got.Incarnation]
	if err := w.checkOwner(id, owner); err != nil || got.ID == "" {
		return err
	}
	if last := w.lastAnnounced(id); !w.faults[hubRestored] && (last.Status != got.Status || classOf(last) != classOf(got)) {
		return fmt.Errorf("%s is %s %s, and was last announced as %s %s", id, got.Status, classOf(got), last.Status, classOf(last))
	}
	if owner.stale || owner.id != id {
		return nil
	}
	reader := journal.NewReader(owner.dir, owner.options())
	local := reader.Document()
	if r := owner.last; r != nil && local.Status != r.truth() {
		return fmt.Errorf("%s is %s locally, and %s in truth", owner.name, local.Status, r.truth())
	}
	if ended, err := w.checkEnding(got, owner.last); ended || err != nil {
		return err
	}
	if f := got.LastFailure; f != nil && (f.CauseID == catalog.RunReplaced.ID || f.Source == report.SourcePlatform) {
		// Only the hub knows what became of an earlier run.
		got.LastFailure = local.LastFailure
	}
	if hubs, locals := sharedPart(got), sharedPart(local); hubs != locals {
		return fmt.Errorf("the hub and %s disagree:\n  hub:   %s\n  local: %s", owner.name, hubs, locals)
	}
	return nil
}

// checkOwner fails if the newest run that the hub has met is hidden by an older one, or while it lives by anything.
func (w *world) checkOwner(id string, owner *folder) error {
	for _, newest := range slices.Backward(w.runs) {
		alive := newest.folder.run == newest
		if newest.id != id || !newest.heard && !alive {
			continue
		}
		switch ran := owner != nil && owner.last != nil; {
		case owner == newest.folder, ran && owner.last.number > newest.number:
		case owner == nil, alive:
			return fmt.Errorf("the hub does not show run %d of %s", newest.number, newest.folder.name)
		case ran && owner.last.heard && owner.last.id == id && !owner.stale:
			return fmt.Errorf("run %d of %s hides the newer run %d", owner.last.number, owner.name, newest.number)
		}
		break
	}
	return nil
}

func (r *run) truth() report.Status {
	switch {
	case r.want != report.StatusRunning:
		return r.want
	case r.gateFails:
		return report.StatusWorkspaceIncomplete
	case len(r.failedTurns) > 0:
		return report.StatusModelTimeout
	default:
		return r.want
	}
}

func (w *world) lastAnnounced(id string) report.Document {
	for _, doc := range slices.Backward(w.announced) {
		if doc.ID == id {
			return doc
		}
	}
	return report.Document{}
}

func classOf(doc report.Document) report.Class {
	if doc.Failure == nil {
		return ""
	}
	return doc.Failure.Class
}

// sharedPart leaves out what each side knows by its own clock, and that silence is final only in the sandbox.
func sharedPart(doc report.Document) string {
	doc.LastSeen, doc.Failure = time.Time{}, nil
	if doc.Status == report.StatusOffline {
		doc.Terminal = false
		doc.Conditions = slices.DeleteFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == report.GuestLost })
	}
	doc.Capabilities = nil
	text, _ := json.Marshal(doc)
	return string(text)
}

// checkReports fails for a report that is doubled, filed under another id, or lost for no reason.
func (w *world) checkReports(id string) error {
	copies := map[string]int{}
	for _, incarnation := range w.inspect(id).Incarnations {
		reports, err := w.hub.Reports(context.Background(), id, incarnation.Name, 0, 0)
		testenv.Must(w.t, err)
		inThis := map[string]bool{}
		for _, r := range reports {
			if r.Notice == nil {
				continue
			}
			token := r.Notice.Code
			// After damage, a new incarnation carries the reports that the status rests on.
			copies[token]++
			if inThis[token] || copies[token] > 1 && !w.faults[damage] {
				return fmt.Errorf("the hub has %s twice", token)
			}
			inThis[token] = true
			if w.made[token] != id {
				return fmt.Errorf("%s of %s is filed under %s", token, w.made[token], id)
			}
		}
	}
	if id != "c1" || w.faults[compaction] || w.faults[damage] || w.faults[secondID] || w.faults[secondFolder] {
		return nil
	}
	for _, token := range w.home.tokens {
		if copies[token] == 0 {
			return fmt.Errorf("%s is lost", token)
		}
	}
	return nil
}

func (w *world) checkDeathsWereAnnounced() error {
	if w.faults[manyFailures] || w.faults[damage] || w.faults[secondID] || w.faults[secondFolder] || w.faults[hubRestored] {
		return nil
	}
	for _, death := range w.deaths {
		if !slices.ContainsFunc(w.announced, func(doc report.Document) bool { return doc.Failure != nil && doc.Failure.Reason == death }) {
			return fmt.Errorf("%s was never announced", death)
		}
	}
	return nil
}
