package receiver

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/clawguest/clawguest/report"
)

// maxPage is the most that one call returns, and what a limit of 0 stands for.
const maxPage = 1000

func pageSize(limit int) int {
	if limit <= 0 {
		return maxPage
	}
	return min(limit, maxPage)
}

// view returns what read makes of a guest, and whether that guest is on record.
func view[T any](r *Receiver, id string, read func(*guest) T) (value T, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, ok := r.known(id)
	if ok {
		value = read(g)
	}
	return value, ok
}

// Guest gives a guest's status, and false if it has never reported.
func (r *Receiver) Guest(id string) (report.Document, bool) {
	return view(r, id, func(g *guest) report.Document { return g.document(r.now()) })
}

// Guests lists at most limit guests, and at most 1,000, in order of id. The first
// page's cursor is empty, and so is next after the last page.
func (r *Receiver) Guests(cursor string, limit int) (docs []report.Document, next string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	start, found := slices.BinarySearch(r.ids, cursor)
	if found {
		start++
	}
	docs, now := []report.Document{}, r.now()
	for _, id := range r.ids[start:] {
		g, ok := r.known(id)
		if !ok {
			continue
		}
		if len(docs) == pageSize(limit) {
			return docs, docs[len(docs)-1].ID
		}
		docs = append(docs, g.document(now))
	}
	return docs, ""
}

// Incarnations lists the sandboxes that have had a guest's id, the current one first.
func (r *Receiver) Incarnations(id string) []Incarnation {
	list, _ := view(r, id, func(g *guest) []Incarnation { return slices.Clone(g.incarnations) })
	slices.Reverse(list)
	return list
}

// Reports gives at most limit reports, and at most 1,000, that follow seq after.
// An empty incarnation means the current one. Seq has gaps where reports were
// compacted or have aged out.
func (r *Receiver) Reports(ctx context.Context, id, incarnation string, after uint64, limit int) ([]report.Report, error) {
	// A snapshot's reports are left out while those before them arrive, which a reader that pages would skip.
	inOrderUpTo := uint64(math.MaxUint64)
	current, ok := view(r, id, func(g *guest) Incarnation {
		if x := g.current(); x.snapshotSeq > x.Seq && r.now().Sub(g.lastSeen) < catchUp && cmp.Or(incarnation, x.Name) == x.Name {
			inOrderUpTo = x.Seq
		}
		return g.current()
	})
	if !ok {
		return nil, ErrUnknownGuest
	}
	if incarnation == "" {
		incarnation = current.Name
	}
	reports, err := r.store.reports(ctx, id, incarnation, min(after, math.MaxInt64), pageSize(limit))
	if err != nil {
		return nil, fmt.Errorf("cannot read the reports of %q: %w", id, err)
	}
	return slices.DeleteFunc(reports, func(r report.Report) bool { return r.Seq > inOrderUpTo }), nil
}

// Memory gives about the last ten minutes of a guest's memory use, oldest first.
// The samples outlast the guest's silence, but not the receiver's restart.
func (r *Receiver) Memory(id string) []MemorySample {
	samples, _ := view(r, id, func(g *guest) []MemorySample { return slices.Clone(g.samples) })
	return samples
}
