package receiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// maxPage is the most that one call returns, and what a limit of 0 stands for.
const maxPage = 1000

func pageSize(limit int) int {
	if limit <= 0 {
		return maxPage
	}
	return min(limit, maxPage)
}

// Link says how far a guest's status can be trusted to be the present one.
type Link string

// The states of a link.
const (
	// LinkConnected has had a heartbeat lately.
	LinkConnected Link = "connected"
	// LinkUnconfirmed was connected before the hub restarted or had trouble, and has not been heard since.
	LinkUnconfirmed Link = "unconfirmed"
	// LinkSilent has stopped sending heartbeats, without a word that `clawguest run` has exited.
	LinkSilent Link = "silent"
	// LinkEnded has no run: that has exited, or never started.
	LinkEnded Link = "ended"
)

// Standing is a guest's status, with what only the hub knows of it.
type Standing struct {
	Guest report.Document `json:"guest"`
	Triage
}

// Triage says whether someone should look at a guest.
type Triage struct {
	Link Link `json:"link"`
	// Attention means that it has a failure that nobody has acknowledged, and that has not lapsed.
	Attention    bool `json:"attention"`
	Acknowledged bool `json:"acknowledged"`
	// FailureKey names all that is wrong with it, for [Receiver.Acknowledge]. It is empty if nothing is.
	FailureKey string `json:"failure_key"`
}

func (s reading) standing() Standing {
	standing := Standing{Guest: s.status(), Triage: Triage{Link: LinkSilent, Attention: s.Listing.Tier == tierAttention}}
	switch {
	case s.heard:
		standing.Link = LinkConnected
	case s.presence.Alive:
		standing.Link = LinkUnconfirmed
	case hasExited(s.essential), standing.Guest.Run == nil:
		standing.Link = LinkEnded
	}
	if troubles := troubleKeys(standing.Guest); len(troubles) > 0 {
		standing.FailureKey = digest(troubles)
		standing.Acknowledged = !slices.ContainsFunc(troubles, func(key string) bool { return !slices.Contains(s.Acknowledged, key) })
	}
	return standing
}

// Detail is all that is current of one guest.
type Detail struct {
	Standing
	// Run names its latest `clawguest run` process that has sent a heartbeat, as [Command].Run does.
	// RunStarted is when that began, as nearly as the receiver can tell.
	Run        string
	RunStarted time.Time
	// CannotHear says why it takes no commands now, and is empty if it does.
	CannotHear string
	// Commands and Incarnations have the newest first.
	Commands     []Command
	Incarnations []Incarnation
	// Memory has about the last ten minutes of a connected guest's memory use, oldest first.
	Memory []MemorySample
}

// Inspect describes a guest. Unlike the methods that return no error, it tells a guest
// that has never reported, with [ErrUnknownGuest], from a database that cannot be read.
func (r *Receiver) Inspect(ctx context.Context, id string) (Detail, error) {
	r.postForReader(id)
	s, err := r.readOne(ctx, id)
	if err != nil {
		return Detail{}, err
	}
	detail := Detail{
		Standing: s.standing(), Run: s.Runner, RunStarted: s.holder().RunStart.Truncate(time.Millisecond),
		CannotHear: s.whyNotConnected(), Commands: s.commands(), Incarnations: s.incarnations(),
	}
	if s.Connected {
		detail.Memory = r.samplesOf(s.record)
	}
	return detail, nil
}

// logRead logs an error that a method has no way to return.
func (r *Receiver) logRead(err error) {
	if err != nil && !errors.Is(err, ErrUnknownGuest) {
		r.options.Logger.Error("cannot read the receiver's database", "error", err)
	}
}

// Guest gives a guest's status, and false if it has never reported. Its LastSeen may not be on disk yet.
func (r *Receiver) Guest(id string) (report.Document, bool) {
	s, err := r.readOne(context.Background(), id)
	if r.logRead(err); err != nil {
		return report.Document{}, false
	}
	s.presence.LastSeen = s.seen
	return s.status(), true
}

// Guests is [Receiver.Page] for a caller that takes no error.
func (r *Receiver) Guests(cursor string, limit int) (docs []report.Document, next string) {
	docs, next, err := r.Page(context.Background(), cursor, limit)
	r.logRead(err)
	return docs, next
}

// Page lists at most limit guests, and at most 1,000, in order of id. The first
// page's cursor is empty, and so is next after the last page.
func (r *Receiver) Page(ctx context.Context, cursor string, limit int) (docs []report.Document, next string, err error) {
	limit = pageSize(limit)
	ids, err := r.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE id > $1 ORDER BY id LIMIT $2`, printable(cursor, wire.MaxNameBytes), limit+1))
	if err != nil {
		return nil, "", fmt.Errorf("cannot list the guests: %w", err)
	}
	if len(ids) > limit {
		ids, next = ids[:limit], ids[limit-1]
	}
	r.postForReader(ids...)
	readings, err := r.read(ctx, ids...)
	docs = make([]report.Document, len(readings))
	for i, s := range readings {
		docs[i] = s.status()
	}
	return docs, next, err
}

// Active lists the guests that are connected, or have been seen since a time.
func (r *Receiver) Active(ctx context.Context, since time.Time) ([]string, error) {
	return r.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE connected = 1
		UNION ALL SELECT id FROM clawguest_guests WHERE connected = 0 AND last_seen >= $1`, since.UnixMilli()))
}

// Incarnations lists the sandboxes that have had a guest's id, the current one first.
func (r *Receiver) Incarnations(id string) []Incarnation {
	s, err := r.readOne(context.Background(), id)
	if r.logRead(err); err != nil {
		return nil
	}
	return s.incarnations()
}

func (rec *record) incarnations() (list []Incarnation) {
	for _, x := range slices.Backward(rec.Sandboxes) {
		list = append(list, x.Incarnation)
	}
	return list
}

// Reports gives at most limit reports, and at most 1,000, that follow seq after.
// An empty incarnation means the current one. Seq has gaps where reports were
// compacted or have aged out.
func (r *Receiver) Reports(ctx context.Context, id, incarnation string, after uint64, limit int) ([]report.Report, error) {
	s, err := r.readOne(ctx, id)
	if err != nil {
		return nil, err
	}
	x := s.sandbox(cmp.Or(incarnation, s.holder().Name))
	if x == nil {
		return []report.Report{}, nil
	}
	// A snapshot's reports are left out while those before them arrive, which a reader that pages would skip.
	inOrderUpTo := uint64(math.MaxInt64)
	if x == s.holder() && x.SnapshotSeq > x.Seq && s.now.Sub(s.status().LastSeen) < catchUp {
		inOrderUpTo = x.Seq
	}
	return r.queryReports(ctx, id, sqlf(`SELECT body FROM clawguest_reports WHERE guest = $1 AND incarnation = $2 AND seq > $3 AND seq <= $4
		ORDER BY seq LIMIT $5`, id, x.Name, min(after, math.MaxInt64), inOrderUpTo, pageSize(limit)))
}

// Memory gives about the last ten minutes of a guest's memory use, oldest first. For one that
// is no longer connected, it gives those that led to its last death or loss.
func (r *Receiver) Memory(id string) []MemorySample {
	detail, err := r.Inspect(context.Background(), id)
	if err == nil && len(detail.Memory) == 0 {
		var curve *Curve
		if curve, err = r.curve(context.Background(), id, detail.Guest.Incarnation); curve != nil {
			return curve.Samples
		}
	}
	r.logRead(err)
	return detail.Memory
}
