package receiver

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// Change tells of a guest's new status, or of a new highest failure.
type Change struct {
	// Was and WasClass are what was announced last. Was is empty for a new guest,
	// and WasClass if no failure was in force.
	Was      report.Status
	WasClass report.Class
	Now      report.Document
	// Past means that the guest has moved on from Now, as from a failure that came and
	// went while the hub was away. Another change follows.
	Past bool
}

// headline is the part of a status whose change is announced.
type headline struct {
	Incarnation string        `json:"incarnation"`
	Status      report.Status `json:"status"`
	Terminal    bool          `json:"terminal"`
	Class       report.Class  `json:"class"`
	Reason      string        `json:"reason"`
	Subject     string        `json:"subject"`
}

func headlineOf(doc report.Document) headline {
	h := headline{Incarnation: doc.Incarnation, Status: doc.Status, Terminal: doc.Terminal}
	if f := doc.Failure; f != nil {
		h.Class, h.Reason, h.Subject = f.Class, f.Reason, f.Subject
	}
	return h
}

const (
	// maxBacklog bounds one guest's news behind a slow callback. Past it, the latest
	// status replaces the one before.
	maxBacklog = 64
	// maxSteps likewise bounds the statuses that one delivery is searched for news.
	maxSteps = 4 * maxBacklog
	// announceAgainAfter is the pause after a failed [Options].Announce.
	announceAgainAfter = time.Second
	// A round of announcements ends at any of these, and is then struck off.
	roundNews, roundBytes, roundTime = 256, 4 << 20, time.Second
)

// noteStep records the status that the holder's reports have led to so far, if its headline is new.
func (p *plan) noteStep() {
	if !p.role.holds() {
		return
	}
	doc := p.fold.Document(p.next.id, report.Presence{Alive: true, LastSeen: p.now, Heartbeat: wire.ToHeartbeat(p.delivery.Heartbeat)})
	doc.Incarnation = p.sender.Name
	if last := len(p.steps) - 1; last >= 0 && (headlineOf(p.steps[last]) == headlineOf(doc) || last == maxSteps) {
		p.steps[last] = doc
	} else {
		p.steps = append(p.steps, doc)
	}
}

// changes picks the steps that are worth announcing: each failure, each end of a run,
// the recovery between two failures, and the last if that is how the guest stands.
func (p *plan) changes() (docs []report.Document) {
	last := p.before.Queued
	carried := p.carriedFailure()
	for i, doc := range p.steps {
		var keep bool
		switch {
		case i == len(p.steps)-1:
			keep = !p.statusLags() && (doc.Terminal || p.delivery.Heartbeat != nil)
		case i == 0 && p.role == holder && !p.before.HeldBack:
			// It was announced before this delivery.
		case doc.Failure != nil:
			keep = !sameFailure(doc.Failure, carried) && !raisedTogether(doc.Failure, p.steps[i+1])
		default:
			keep = doc.Terminal || last.Class != "" && p.steps[i+1].Failure != nil && doc.Status != report.StatusIdle
		}
		if keep && headlineOf(doc) != last {
			docs, last = append(docs, doc), headlineOf(doc)
		}
	}
	return docs
}

// carriedFailure is the one that a new incarnation of the same sandbox would bring along, and so repeat.
func (p *plan) carriedFailure() *report.Failure {
	if p.role != newHolder {
		return nil
	}
	return p.before.status().LastFailure
}

func sameFailure(a, b *report.Failure) bool {
	return b != nil && a.Class == b.Class && a.Subject == b.Subject && a.At.Equal(b.At)
}

// raisedTogether reports whether a failure was only the first of several that one gate found.
func raisedTogether(failure *report.Failure, next report.Document) bool {
	return next.Failure != nil && next.Failure.At.Equal(failure.At) &&
		slices.ContainsFunc(next.Conditions[1:], func(other report.Failure) bool { return sameFailure(failure, &other) })
}

// queue stores a change along with the edit that brings it, so that a crash loses none.
func (e *edit) queue(doc report.Document) error {
	if e.next.Queued = headlineOf(doc); e.r.options.OnChange == nil && e.r.options.Announce == nil {
		return nil
	}
	body, err := json.Marshal(doc)
	if err != nil {
		return fmt.Errorf("%w: the status cannot be stored: %w", ErrInvalid, err)
	}
	e.addNews(string(body))
	return nil
}

func (e *edit) addNews(body string) {
	e.hasNews, e.writes = true, append(e.writes,
		sqlf(`DELETE FROM clawguest_news WHERE guest = $1 AND number >=
			(SELECT number FROM clawguest_news WHERE guest = $1 ORDER BY number LIMIT 1 OFFSET $2)`, e.next.id, maxBacklog-1),
		sqlf(`INSERT INTO clawguest_news (guest, body) VALUES ($1, $2)`, e.next.id, body))
}
