package receiver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
	"github.com/clawguest/clawguest/report/wire"
)

// These values of [Query].Show are no status.
const (
	// NeedsAttention shows the guests with a failure that nobody has acknowledged.
	NeedsAttention = "trouble"
	// Died shows those that have stopped with a failure. The status "stopped" shows only the others.
	Died = record.Died
)

// Query chooses among guests. Its zero value takes them all.
type Query struct {
	// Text has words that must all be found in a guest's id or status, in a failure's class, reason, subject or signal,
	// or among the page's words for those.
	Text string
	// Show is a status, [NeedsAttention] or [Died].
	Show string
	// Class is that of the highest failure. Reason, if not nil, narrows it.
	Class  report.Class
	Reason *string
	// Limit bounds the guests that are listed, as for [Receiver.Page].
	Limit int
}

// Fleet is the answer to a [Query]. Attention, Statuses and Causes follow its text and any labels, and ignore the rest of it.
type Fleet struct {
	// Total counts all guests on record, TotalAttention those that need attention, and Unconfirmed those with that [Link].
	Total, TotalAttention, Unconfirmed int
	Attention                          int
	// Statuses counts guests by status, with [Died] apart from "stopped".
	Statuses map[string]int
	// Causes groups the guests that need attention by their highest failure, the commonest first.
	Causes []Cause
	// Matched counts the guests that the whole query takes. Guests has the first of them: an exact
	// id, then the newest failures that need attention, then the living, and then those that ended last.
	Matched int
	Guests  []Standing
}

// Cause counts guests with one class and reason of failure.
type Cause struct {
	Class  report.Class `json:"class"`
	Reason string       `json:"reason"`
	Guests int          `json:"guests"`
}

// maxCauses bounds the groups in an answer, since guests choose their classes.
const maxCauses = 100

// Fleet counts and lists guests. Without a text, its cost does not grow with the guests that have ended.
func (r *Receiver) Fleet(ctx context.Context, query Query) (Fleet, error) {
	return r.FleetWithLabels(ctx, nil, query)
}

// FleetWithLabels is [Receiver.Fleet] for the guests that have all those labels. The totals are still the whole fleet's.
func (r *Receiver) FleetWithLabels(ctx context.Context, labels map[string]string, query Query) (Fleet, error) {
	standings := []Standing{}
	fleet, err := r.VisitFleet(ctx, labels, query, func(s Standing) bool {
		standings = append(standings, s)
		return true
	})
	if err == nil {
		fleet.Guests = standings
	}
	return fleet, err
}

// VisitFleet is [Receiver.FleetWithLabels] with few statuses in memory at a time. It gives each guest
// to visit, until that returns false, and leaves Guests empty.
func (r *Receiver) VisitFleet(ctx context.Context, labels map[string]string, query Query, visit func(Standing) (more bool)) (Fleet, error) {
	if err := checkLabels(labels); err != nil {
		return Fleet{}, err
	}
	fleet := Fleet{Statuses: map[string]int{}, Unconfirmed: r.table.Count().Unconfirmed}
	counts, err := r.store.Counts(ctx)
	if err != nil {
		return Fleet{}, fmt.Errorf("cannot count the guests: %w", err)
	}
	for group, guests := range counts {
		fleet.Total += guests
		if group.Tier == record.TierAttention {
			fleet.TotalAttention += guests
		}
	}

	var ids []string
	filter, limit := query.filter(), pageSize(query.Limit)
	if text := strings.TrimSpace(query.Text); text != "" || len(labels) > 0 {
		counts, ids, err = r.search(ctx, store.Search{Text: text, Labels: labels}, filter, counts, limit)
	} else {
		ids, err = r.list(ctx, filter, counts, limit)
	}
	if err == nil {
		err = r.visit(ctx, ids, func(v live.View, _ int) bool { return visit(standingOf(v)) })
	}
	if err != nil {
		return Fleet{}, fmt.Errorf("cannot list the guests: %w", err)
	}

	causes := map[Cause]int{}
	for group, guests := range counts {
		fleet.Statuses[group.ShownAs()] += guests
		if group.Tier == record.TierAttention {
			fleet.Attention += guests
			causes[Cause{Class: report.Class(group.Class), Reason: group.Reason}] += guests
		}
		if filter.Allows(group) {
			fleet.Matched += guests
		}
	}
	fleet.Causes = commonest(causes)
	return fleet, nil
}

func (q Query) filter() store.Filter {
	filter := store.Filter{ShownAs: q.Show, Class: q.Class, Reason: q.Reason}
	if q.Show == NeedsAttention {
		filter.Tier, filter.ShownAs = record.TierAttention, ""
	}
	return filter
}

func commonest(counts map[Cause]int) []Cause {
	causes := []Cause{}
	for cause, guests := range counts {
		cause.Guests = guests
		causes = append(causes, cause)
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Guests, a.Guests), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Reason, b.Reason))
	})
	return causes[:min(len(causes), maxCauses)]
}

// list returns the first guests that pass the filter. The groups' sizes spare the database
// from searching a tier that has none, or searching on after the last.
func (r *Receiver) list(ctx context.Context, filter store.Filter, sizes map[record.Group]int, limit int) (ids []string, err error) {
	matched := map[record.Tier]int{}
	for group, guests := range sizes {
		if filter.Allows(group) {
			matched[group.Tier] += guests
		}
	}
	for _, filter.Tier = range slices.Sorted(maps.Keys(matched)) {
		if len(ids) == limit {
			break
		}
		found, err := r.store.Find(ctx, filter, min(matched[filter.Tier], limit-len(ids)))
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return distinct(ids), nil
}

// search counts the matches in each group, and returns the first of them that also pass the filter.
func (r *Receiver) search(ctx context.Context, search store.Search, filter store.Filter, sizes map[record.Group]int, limit int) (counts map[record.Group]int, ids []string, err error) {
	var first []store.Hit
	counts = map[record.Group]int{}
	for group, size := range sizes {
		wanted := 0
		if filter.Allows(group) {
			wanted = limit
		}
		count, hits, err := r.store.SearchGroup(ctx, search, group, size, wanted)
		if err != nil {
			return nil, nil, err
		}
		if count == 0 {
			continue
		}
		counts[group], first = count, append(first, hits...)
		slices.SortFunc(first, func(a, b store.Hit) int {
			return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(b.Since, a.Since), cmp.Compare(a.ID, b.ID))
		})
		first = first[:min(len(first), limit)]
	}
	if wire.CheckName(search.Text) == nil {
		isID, err := r.store.Matches(ctx, search.Text, filter, search.Labels)
		if err != nil {
			return nil, nil, err
		}
		if isID {
			ids = append(ids, search.Text)
		}
	}
	for _, hit := range first {
		ids = append(ids, hit.ID)
	}
	ids = distinct(ids)
	return counts, ids[:min(len(ids), limit)], nil
}

// distinct removes repeats. A guest that changes between two queries can be in the results of both.
func distinct(ids []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(ids, func(id string) bool {
		repeat := seen[id]
		seen[id] = true
		return repeat
	})
}
