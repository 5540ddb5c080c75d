package receiver

import (
	"time"

	"github.com/clawguest/clawguest/report"
)

// Change tells of a guest's new status, or of a new highest failure.
type Change struct {
	// Was and WasClass are what was announced last. Was is empty for a new guest,
	// and WasClass if no failure was in force.
	Was      report.Status
	WasClass report.Class
	Now      report.Document
}

// Changes lists the guests that have changed since a version, in order of id. It
// also gives the version to ask with next, and a channel that is closed at the
// next change. Version 0 gives every guest. A heartbeat that brings only a new
// memory figure is no change here.
func (r *Receiver) Changes(since uint64) (ids []string, version uint64, next <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if since > r.version {
		// The caller's version is from before a restart.
		since = 0
	}
	for _, id := range r.ids {
		if r.guests[id].version > since {
			ids = append(ids, id)
		}
	}
	return ids, r.version, r.changed.next()
}

// Watch returns a channel that is closed when anything about one guest may have
// changed, its heartbeats and commands included. Call it before reading the guest.
func (r *Receiver) Watch(id string) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g, ok := r.known(id); ok {
		return g.changed.next()
	}
	return r.changed.next()
}

// signal wakes all who wait for it, and costs nothing while nobody does.
type signal struct{ waiters chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *signal) fire() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

// timeState is what the passing of time alone can change about a guest.
type timeState struct {
	alive, heard, catchingUp bool
	openCommands             int
}

func (g *guest) timeState(now time.Time) timeState {
	state := timeState{alive: now.Before(g.aliveUntil), heard: now.Before(g.heardUntil), catchingUp: now.Before(g.catchingUpUntil)}
	for i := range g.commands {
		if g.commands[i].asOf(now).open() {
			state.openCommands++
		}
	}
	return state
}

func (r *Receiver) noticeTime() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, g := range r.guests {
		if g.timeState(now) != g.shown {
			r.publish(g, now)
		}
	}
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

// news is a status that waits for OnChange.
type news struct {
	guest *guest
	doc   report.Document
}

// maxBacklog bounds one guest's news behind a slow OnChange. Past it, the latest
// status replaces the one before.
const maxBacklog = 16

// publish tells watchers that g has changed, and queues news if there is any. The
// caller holds r.mu.
func (r *Receiver) publish(g *guest, now time.Time) {
	g.shown = g.timeState(now)
	r.version++
	g.version = r.version
	g.changed.fire()
	r.changed.fire()
	if g.shown.catchingUp {
		return
	}
	doc := g.document(now)
	if headlineOf(doc) == g.queued {
		return
	}
	g.queued = headlineOf(doc)
	if len(g.backlog) == maxBacklog {
		g.backlog[maxBacklog-1].doc = doc
		return
	}
	item := &news{g, doc}
	g.backlog, r.news = append(g.backlog, item), append(r.news, item)
	select {
	case r.hasNews <- struct{}{}:
	default:
	}
}

// announce gives out news until the receiver closes. What is left then is found
// again at the next start, by comparing each status with the one announced.
func (r *Receiver) announce() {
	for !r.closed() {
		change, ok := r.takeNews()
		if !ok {
			select {
			case <-r.hasNews:
			case <-r.closing:
			}
			continue
		}
		if r.options.OnChange != nil {
			r.options.OnChange(change)
		}
		r.store.writeSoon(saveAnnounced(change.Now.ID, headlineOf(change.Now), change.Now.LastSeen))
	}
}

func (r *Receiver) takeNews() (Change, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.news) > 0 {
		g, doc := r.news[0].guest, r.news[0].doc
		r.news[0], g.backlog[0] = nil, nil
		r.news, g.backlog = r.news[1:], g.backlog[1:]
		if was := g.announced; headlineOf(doc) != was {
			g.announced = headlineOf(doc)
			return Change{Was: was.Status, WasClass: was.Class, Now: doc}, true
		}
	}
	return Change{}, false
}
