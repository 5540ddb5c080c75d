package receiver

import (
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

// news is a status that waits to be announced.
type news struct {
	guest *guest
	doc   report.Document
	// number is that of its row in the database. News that time alone has made has none.
	number int64
}

const (
	// maxBacklog bounds one guest's news behind a slow callback. Past it, the latest
	// status replaces the one before.
	maxBacklog = 64
	// announceAgainAfter is the pause after a failed [Options].Announce.
	announceAgainAfter = time.Second
)

// noteStep records the status that the holder's reports have led to so far, if its headline is new.
func (p *plan) noteStep() {
	if !p.role.holds() {
		return
	}
	doc := p.fold.Document(p.guest.id, report.Presence{Alive: true, LastSeen: p.now.UTC(), Heartbeat: wire.ToHeartbeat(p.delivery.Heartbeat)})
	doc.Incarnation = p.incarnation.Name
	if last := len(p.steps) - 1; last >= 0 && headlineOf(p.steps[last]) == headlineOf(doc) {
		p.steps[last] = doc
	} else {
		p.steps = append(p.steps, doc)
	}
}

// planNews stores the changes that a delivery brings along with it, so that a crash loses none.
func (r *Receiver) planNews(p *plan) error {
	if r.options.OnChange == nil && r.options.Announce == nil {
		return nil
	}
	for _, doc := range p.changes() {
		item := &news{p.guest, doc, r.lastNews.Add(1)}
		insert, err := addNews(item)
		if err != nil {
			return err
		}
		p.news, p.writes = append(p.news, item), append(p.writes, insert)
	}
	if len(p.news) > 0 {
		p.writes = append(p.writes, trimNews(p.guest.id))
	}
	return nil
}

// changes picks the steps that are worth announcing: each failure, each end of a run,
// the recovery between two failures, and the last if that is how the guest stands.
func (p *plan) changes() (docs []report.Document) {
	last := p.before.queued
	// A new incarnation of one sandbox carries its last failure along.
	var carried *report.Failure
	if p.role == newHolder {
		carried = p.guest.fold.Document(p.guest.id, report.Presence{}).LastFailure
	}
	for i, doc := range p.steps {
		var keep bool
		switch {
		case i == len(p.steps)-1:
			keep = !p.statusLags() && (doc.Terminal || p.delivery.Heartbeat != nil)
		case i == 0 && p.role == holder && !p.before.heldBack:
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

func sameFailure(a, b *report.Failure) bool {
	return b != nil && a.Class == b.Class && a.Subject == b.Subject && a.At.Equal(b.At)
}

// raisedTogether reports whether a failure was only the first of several that one gate found.
func raisedTogether(failure *report.Failure, next report.Document) bool {
	return next.Failure != nil && next.Failure.At.Equal(failure.At) &&
		slices.ContainsFunc(next.Conditions[1:], func(other report.Failure) bool { return sameFailure(failure, &other) })
}

// enqueue adds news behind all other. The caller holds r.mu.
func (r *Receiver) enqueue(item *news) {
	g := item.guest
	g.queued = headlineOf(item.doc)
	if len(g.backlog) == maxBacklog {
		last := g.backlog[maxBacklog-1]
		last.doc, last.number = item.doc, max(last.number, item.number)
		return
	}
	g.backlog, r.news = append(g.backlog, item), append(r.news, item)
	select {
	case r.hasNews <- struct{}{}:
	default:
	}
}

// announce gives out news until the receiver closes. What is left then is found again at the next start.
func (r *Receiver) announce() {
	for !r.closed() {
		var again <-chan time.Time
		wake := r.hasNews
		if change, found := r.nextChange(); found && r.tell(change) {
			continue
		} else if found {
			again, wake = time.After(announceAgainAfter), nil
		}
		select {
		case <-wake:
		case <-again:
		case <-r.closing:
		}
	}
}

// nextChange returns the oldest news that differs from what was announced, and leaves it in the queue.
func (r *Receiver) nextChange() (Change, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(r.news) > 0; r.dequeue() {
		g, doc := r.news[0].guest, r.news[0].doc
		if was := g.announced; headlineOf(doc) != was {
			return Change{Was: was.Status, WasClass: was.Class, Now: doc, Past: headlineOf(doc) != g.queued}, true
		}
	}
	return Change{}, false
}

// tell runs the callbacks, and reports whether they have taken the change.
func (r *Receiver) tell(change Change) bool {
	var err error
	if r.options.Announce != nil {
		err = r.options.Announce(change)
	}
	if err == nil && r.options.OnChange != nil {
		r.options.OnChange(change)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.announceErr == nil {
		r.options.Logger.Error("cannot announce a change; it is tried again until that works", "guest", change.Now.ID, "error", err)
	}
	if r.announceErr = err; err == nil {
		r.dequeue()
	}
	return err == nil
}

// dequeue counts the oldest news as announced. The caller holds r.mu.
func (r *Receiver) dequeue() {
	item := r.news[0]
	g := item.guest
	r.news[0], g.backlog[0] = nil, nil
	r.news, g.backlog = r.news[1:], g.backlog[1:]
	g.announced, g.announcedNumber = headlineOf(item.doc), max(g.announcedNumber, item.number)
	r.saveAnnounced(g)
}

func (r *Receiver) saveAnnounced(g *guest) {
	g.savingAnnounced = r.store.writeSoon(saveAnnounced(g.id, g.announced, g.lastSeen), dropNews(g.id, g.announcedNumber))
}

// Health returns an error while the receiver cannot write to its database, or cannot announce a change.
func (r *Receiver) Health() error {
	if err := r.store.recentError(); err != nil {
		return fmt.Errorf("cannot write to the database: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.announceErr != nil {
		return fmt.Errorf("cannot announce a change: %w", r.announceErr)
	}
	return nil
}
