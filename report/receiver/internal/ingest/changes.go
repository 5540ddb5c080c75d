package ingest

import (
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
	"github.com/clawguest/clawguest/report/wire"
)

// This file chooses which of the statuses that a delivery leads through are announced.

// maxSteps bounds the statuses that are kept of one delivery. Beyond it, the latest replaces the one before.
const maxSteps = 4 * store.MaxWaiting

// recordStep records the status that the owner's reports have led to so far, if its headline is new.
func (p *plan) recordStep() {
	if !p.role.owns() {
		return
	}
	doc := p.fold.Document(p.next.ID, report.Presence{Alive: true, LastSeen: p.now, Heartbeat: wire.ToHeartbeat(p.delivery.Heartbeat)})
	doc = p.next.Complete(doc, &p.sender, p.essential)
	if last := len(p.steps) - 1; last >= 0 && (record.HeadlineOf(p.steps[last]) == record.HeadlineOf(doc) || last == maxSteps) {
		p.steps[last] = doc
	} else {
		p.steps = append(p.steps, doc)
	}
}

// changes picks the steps that are worth announcing: each failure, each end of a run,
// the recovery between two failures, and the last if it is the guest's present status.
func (p *plan) changes() (docs []report.Document) {
	last := p.before.Queued
	carried := p.carriedFailure()
	for i, doc := range p.steps {
		var keep bool
		switch {
		case i == len(p.steps)-1:
			keep = !p.statusLags() && (doc.Terminal || p.delivery.Heartbeat != nil)
		case i == 0 && (p.role == owner && !p.before.HeldBack || p.sender.WasOwner && p.before.Owner().Placeholder):
			// It was announced before this delivery.
		case doc.Failure != nil:
			keep = !sameFailure(doc.Failure, carried) && !raisedTogether(doc.Failure, p.steps[i+1])
		default:
			// A new run's start may have been announced since the last failure, and that was no recovery.
			recovers := last.Class != "" || p.before.Incident.Open && doc.Ready()
			keep = doc.Terminal || recovers && p.steps[i+1].Failure != nil && doc.Status != report.StatusIdle
		}
		if keep && record.HeadlineOf(doc) != last {
			docs, last = append(docs, doc), record.HeadlineOf(doc)
		}
	}
	return docs
}

// carriedFailure returns the failure that a new incarnation of the same sandbox would bring along, and so repeat.
func (p *plan) carriedFailure() *report.Failure {
	if p.role != newOwner {
		return nil
	}
	return p.before.Status().LastFailure
}

func sameFailure(a, b *report.Failure) bool {
	return b != nil && a.Class == b.Class && a.Subject == b.Subject && a.At.Equal(b.At)
}

// raisedTogether reports whether a failure was only the first of several that one gate found.
func raisedTogether(failure *report.Failure, next report.Document) bool {
	return next.Failure != nil && next.Failure.At.Equal(failure.At) &&
		slices.ContainsFunc(next.Conditions[1:], func(other report.Failure) bool { return sameFailure(failure, &other) })
}

// queue puts a status in the outbox, with the incident that it leads to.
func (e *edit) queue(doc report.Document) error {
	if err := e.announceEarlierFailures(doc); err != nil {
		return err
	}
	e.followIncident(doc)
	return e.addChange(doc)
}

// announceEarlierFailures makes sure that the announcement of a failure is not followed by that of an earlier one.
func (e *edit) announceEarlierFailures(doc report.Document) error {
	if doc.Failure == nil {
		return nil
	}
	return e.announceReplacedRuns(true)
}

// addChange is stored with the edit that brings the change, so a crash loses none.
func (e *edit) addChange(doc report.Document) error {
	e.next.Queued = record.HeadlineOf(doc)
	if !e.editor.QueueChanges {
		return nil
	}
	return e.rows.AddChange(doc, e.next.Incident.Mark)
}

// followIncident takes a status into the guest's incident, and reports whether that is worth announcing by itself.
func (e *edit) followIncident(doc report.Document) (isNews bool) {
	incident := &e.next.Incident
	if crashes := &incident.Crashes; !crashes.SettlesAt.IsZero() && !e.now.Before(crashes.SettlesAt) && e.heartbeat == nil && e.next.Connected && !e.before.Heard {
		// The agent may have died again while the hub could not hear.
		crashes.SettlesAt = e.now.Add(e.editor.OfflineAfter / 3)
	}
	before := incident.Mark
	incident.Follow(doc, e.now, e.editor.SettleAfter)
	// A record of an earlier release has no incident, though its failure has been announced.
	return incident.Mark != before && before.ID != ""
}
