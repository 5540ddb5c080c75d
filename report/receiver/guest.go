package receiver

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
)

// MemorySample is the memory use that a heartbeat told of.
type MemorySample struct {
	At time.Time `json:"at"`
	report.Memory
}

const (
	// A guest beats every 5 s, so these make about ten minutes of samples.
	maxSamples    = 120
	sampleSpacing = 4 * time.Second
)

// guest is what the receiver remembers of one id. Receiver.mu guards its fields.
type guest struct {
	id string
	// writing is held from planning a write until memory reflects it, so that
	// overlapping senders take turns. It is taken before Receiver.mu. Only its holder
	// changes incarnations, essential, fold, commands, the limiters and forgotten, and
	// it may read those without Receiver.mu.
	writing   sync.Mutex
	forgotten bool

	// incarnations ends with the holder of the id. It is empty until a write succeeds.
	incarnations []Incarnation
	// successor names the incarnation in that role, and promoting says that it is being given the id.
	successor string
	promoting bool
	// essential are the current incarnation's reports that fold rests on.
	essential []report.Report
	fold      *report.Fold
	commands  []Command

	reportRate, snapshotRate rateLimiter

	lastSeen, lastSeenSaved time.Time
	aliveUntil              time.Time
	heartbeat               report.Heartbeat
	samples                 []MemorySample
	// runner is the `clawguest run` process that was heard last, and heardUntil is
	// when it stops counting as there.
	runner     string
	heardUntil time.Time
	// catchingUpUntil holds announcements back while a backlog arrives.
	catchingUpUntil time.Time
	// firstHeartbeatBy holds back the announcement of a loss, for a run that has only been heard of.
	firstHeartbeatBy time.Time
	// storing counts the holder's heartbeats that wait on the database.
	storing int

	// shown is how time had left the guest when watchers were last told.
	shown   timeState
	version uint64
	changed signal
	// heartbeatWanted fires when a runner should send one now. wantedFrom names it, until it has been told.
	heartbeatWanted signal
	wantedFrom      string

	// queued is the headline of the latest news, and announced that of the last one given out.
	queued, announced headline
	// heldBack means that the status differs from queued, and is in too much doubt to announce.
	heldBack        bool
	backlog         []*news
	announcedNumber int64
	savingAnnounced *batch
}

func newGuest(id string) *guest { return &guest{id: id, fold: &report.Fold{}} }

func (g *guest) current() Incarnation {
	if len(g.incarnations) == 0 {
		return Incarnation{}
	}
	return g.incarnations[len(g.incarnations)-1]
}

func (g *guest) incarnationIndex(name string) int {
	return slices.IndexFunc(g.incarnations, func(i Incarnation) bool { return i.Name == name })
}

func (g *guest) document(now time.Time) report.Document {
	doc := g.fold.Document(g.id, report.Presence{
		Alive: now.Before(g.aliveUntil), MayReturn: true, LastSeen: g.lastSeen.UTC(), Heartbeat: g.heartbeat,
	})
	doc.Incarnation = g.current().Name
	return doc
}

// sample records memory use. An early heartbeat updates the latest sample, so
// that a busy guest does not push its own history out.
func (g *guest) sample(now time.Time, memory report.Memory) {
	if n := len(g.samples); n > 0 && now.Sub(g.samples[n-1].At) < sampleSpacing {
		g.samples[n-1].Memory = memory
		return
	}
	if len(g.samples) == maxSamples {
		g.samples = slices.Delete(g.samples, 0, 1)
	}
	g.samples = append(g.samples, MemorySample{now.UTC(), memory})
}

func foldOf(reports []report.Report) *report.Fold {
	fold := &report.Fold{}
	for _, r := range reports {
		fold.Apply(r)
	}
	return fold
}

// known returns the guest if anything of it is on record. The caller holds r.mu.
func (r *Receiver) known(id string) (*guest, bool) {
	g := r.guests[id]
	return g, g != nil && len(g.incarnations) > 0
}

// lockForWriting returns the guest, new if need be, with its writing lock held.
func (r *Receiver) lockForWriting(id string) (*guest, error) {
	for {
		g, err := r.findOrAdd(id)
		if err != nil {
			return nil, err
		}
		g.writing.Lock()
		if !g.forgotten {
			return g, nil
		}
		g.writing.Unlock()
	}
}

func (r *Receiver) findOrAdd(id string) (*guest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.guests[id]; g != nil {
		return g, nil
	}
	if len(r.guests) >= r.options.MaxGuests {
		return nil, errFull
	}
	g := newGuest(id)
	r.guests[id] = g
	at, _ := slices.BinarySearch(r.ids, id)
	r.ids = slices.Insert(r.ids, at, id)
	return g, nil
}

var errFull = errors.New("the receiver has as many guests on record as Options.MaxGuests allows")
