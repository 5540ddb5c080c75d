package receiver

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

const (
	// maxPage is the most that one call returns, and what a limit of 0 stands for.
	maxPage = 1000
	// maxPageBytes ends a page of statuses early, by their size as they are stored.
	maxPageBytes = 4 << 20
)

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
	// StateKey names its run and all that has gone wrong in it, for [Receiver.ForgetIfUnchanged].
	StateKey string `json:"state_key"`
	// CrashLoop is set while it keeps crashing, also between the crashes, when it has no active failure.
	CrashLoop *CrashLoop `json:"crash_loop,omitempty"`
}

func standingOf(v live.View) Standing {
	standing := Standing{Guest: v.Status(), Triage: Triage{Link: LinkSilent, Attention: v.Listing.Tier == record.TierAttention}}
	switch {
	case v.Heard:
		standing.Link = LinkConnected
	case v.Presence.Alive:
		standing.Link = LinkUnconfirmed
	case record.HasExited(v.Essential), v.HasEnded(), standing.Guest.Run == nil:
		standing.Link = LinkEnded
	}
	standing.StateKey, standing.CrashLoop = v.StateKey(standing.Guest), crashLoopOf(v.Record, standing.Guest)
	if problems := v.Problems(standing.Guest); len(problems) > 0 {
		standing.FailureKey = record.CombinedKey(problems)
		standing.Acknowledged = !slices.ContainsFunc(problems, func(key string) bool { return !slices.Contains(v.Acknowledged, key) })
	}
	return standing
}

// Incarnation is one of the sandboxes that have reported under a guest's id.
type Incarnation struct {
	Name string `json:"name"`
	// FirstSeen is by the receiver's clock.
	FirstSeen time.Time `json:"first_seen"`
	// Seq is that of the latest report that has arrived in order.
	Seq uint64 `json:"seq"`
}

func incarnationOf(s record.Sandbox) Incarnation {
	return Incarnation{Name: s.Name, FirstSeen: s.FirstSeen, Seq: s.Seq}
}

// MemorySample is the memory use that a heartbeat told of.
type MemorySample struct {
	At time.Time `json:"at"`
	report.Memory
}

func memorySamples(samples []cluster.Sample) (converted []MemorySample) {
	for _, s := range samples {
		converted = append(converted, MemorySample{At: record.Instant(s.At), Memory: s.Memory})
	}
	return converted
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

// Inspect describes a guest. For one that has never reported, the error is [ErrUnknownGuest].
func (r *Receiver) Inspect(ctx context.Context, id string) (Detail, error) {
	r.saveHeartbeats(id)
	v, err := r.readOne(ctx, id)
	if err != nil {
		return Detail{}, err
	}
	detail := Detail{
		Standing: standingOf(v), Run: v.Runner, RunStarted: v.Owner().RunStart.Truncate(time.Millisecond),
		CannotHear: v.CannotHear(), Commands: commandsOf(v),
	}
	for _, sandbox := range slices.Backward(v.Sandboxes) {
		detail.Incarnations = append(detail.Incarnations, incarnationOf(sandbox))
	}
	if v.Connected {
		detail.Memory = memorySamples(r.table.Samples(v.Record))
	}
	return detail, nil
}

// Status is [Receiver.Inspect] for a caller that wants only the status, and wants it often. It never
// writes to the database, so after a crash its LastSeen may go backwards.
func (r *Receiver) Status(ctx context.Context, id string) (report.Document, error) {
	v, err := r.readOne(ctx, id)
	if err != nil {
		return report.Document{}, err
	}
	v.Presence.LastSeen = v.Seen
	return v.Status(), nil
}

// Watch returns a channel that is closed when anything about a guest may have changed, its heartbeats and
// commands included. Call it before reading the guest. With an empty id it watches the whole
// fleet, and ignores heartbeats that bring only a new memory figure.
func (r *Receiver) Watch(id string) <-chan struct{} { return r.table.Watch(id) }

// Page lists at most limit guests, and at most 1,000, in order of id. A page of large statuses
// has fewer. The first page's cursor is empty, and so is next after the last page.
func (r *Receiver) Page(ctx context.Context, cursor string, limit int) (docs []report.Document, next string, err error) {
	return r.PageWithLabels(ctx, nil, cursor, limit)
}

// PageWithLabels is [Receiver.Page] for the guests that have all those labels.
func (r *Receiver) PageWithLabels(ctx context.Context, labels map[string]string, cursor string, limit int) (docs []report.Document, next string, err error) {
	if err := checkLabels(labels); err != nil {
		return nil, "", err
	}
	limit = pageSize(limit)
	ids, err := r.store.IDsAfter(ctx, cursor, limit+1, labels)
	if err != nil {
		return nil, "", fmt.Errorf("cannot list the guests: %w", err)
	}
	if len(ids) > limit {
		ids, next = ids[:limit], ids[limit-1]
	}
	docs, total := []report.Document{}, 0
	err = r.visit(ctx, ids, func(v live.View, bytes int) bool {
		if total >= maxPageBytes {
			next = docs[len(docs)-1].ID
			return false
		}
		docs, total = append(docs, v.Status()), total+bytes
		return true
	})
	return docs, next, err
}

// Active lists the guests that are connected, or have been seen since a time.
func (r *Receiver) Active(ctx context.Context, since time.Time) ([]string, error) {
	return r.store.ActiveIDs(ctx, since)
}

// Reports gives at most limit reports, and at most 1,000, that follow seq after.
// An empty incarnation means the current one. Seq has gaps where reports were
// compacted or have aged out.
func (r *Receiver) Reports(ctx context.Context, id, incarnation string, after uint64, limit int) ([]report.Report, error) {
	v, err := r.readOne(ctx, id)
	if err != nil {
		return nil, err
	}
	sandbox := v.Sandbox(cmp.Or(incarnation, v.Owner().Name))
	if sandbox == nil {
		return []report.Report{}, nil
	}
	// A snapshot's reports are left out while the backlog before them arrives, since a reader that pages would skip that.
	last := uint64(math.MaxUint64)
	if sandbox == v.Owner() && sandbox.SnapshotSeq > sandbox.Seq && v.Now.Sub(v.Status().LastSeen) < ingest.CatchUp {
		last = sandbox.Seq
	}
	return r.store.Reports(ctx, id, sandbox.Name, after, last, pageSize(limit))
}

// PostMortem returns a sandbox's latest sealed post-mortem as an age file, or nil if it has
// none. With an empty incarnation it returns that of the newest sandbox that has one.
func (r *Receiver) PostMortem(ctx context.Context, id, incarnation string) ([]byte, error) {
	sealed, err := r.SealedPostMortem(ctx, id, incarnation)
	return sealed.File, err
}

// saveHeartbeats stores those guests' latest heartbeats, since a reader is shown only a time of last
// contact that is on disk. If that fails, it is shown an earlier one. Replicas store theirs at every tick.
func (r *Receiver) saveHeartbeats(ids ...string) {
	if !r.store.Shared() && r.table.AnyUnsaved(ids) && r.store.WriteError() == nil {
		_ = local{r}.Post("", nil)
	}
}

// read returns the views of those guests that have reported.
func (r *Receiver) read(ctx context.Context, ids ...string) ([]live.View, error) {
	if err := r.peers.CatchUp(ctx); err != nil {
		return nil, err
	}
	return r.table.Read(ctx, ids...)
}

// visit calls take, until that returns false, with the view and the stored size of each of those guests that has reported.
// It reads about a megabyte at a time.
func (r *Receiver) visit(ctx context.Context, ids []string, take func(v live.View, bytes int) (more bool)) error {
	const maxIDs, maxBytes = 100, 1 << 20
	r.saveHeartbeats(ids...)
	for rest := range slices.Chunk(ids, maxIDs) {
		sizes, err := r.store.Sizes(ctx, rest)
		if err != nil {
			return fmt.Errorf("cannot read the database: %w", err)
		}
		for len(rest) > 0 {
			count := 0
			for bytes := 0; count < len(rest) && bytes < maxBytes; count++ {
				bytes += sizes[rest[count]]
			}
			views, err := r.read(ctx, rest[:count]...)
			if err != nil {
				return err
			}
			for _, v := range views {
				if !take(v, sizes[v.ID]) {
					return nil
				}
			}
			rest = rest[count:]
		}
	}
	return nil
}

// readOne returns [ErrUnknownGuest] for a guest that has not reported.
func (r *Receiver) readOne(ctx context.Context, id string) (live.View, error) {
	views, err := r.read(ctx, id)
	if len(views) == 0 {
		return live.View{}, cmp.Or(err, ErrUnknownGuest)
	}
	return views[0], nil
}
