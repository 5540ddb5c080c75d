package receiver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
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
	// Text has words that must all be found in a guest's id or status, or in a failure's class, reason or subject.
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
	if err := checkLabels(labels); err != nil {
		return Fleet{}, err
	}
	fleet := Fleet{Statuses: map[string]int{}, Unconfirmed: r.table.Count().Unconfirmed}
	counts, err := r.store.Counts(ctx, "", nil)
	for group, guests := range counts {
		fleet.Total += guests
		if group.Tier == record.TierAttention {
			fleet.TotalAttention += guests
		}
	}
	if err == nil && (strings.TrimSpace(query.Text) != "" || len(labels) > 0) {
		counts, err = r.store.Counts(ctx, query.Text, labels)
	}
	if err != nil {
		return Fleet{}, fmt.Errorf("cannot count the guests: %w", err)
	}

	filter := query.filter()
	filter.Labels = labels
	matched, causes := map[record.Tier]int{}, map[Cause]int{}
	for group, guests := range counts {
		fleet.Statuses[group.ShownAs()] += guests
		if group.Tier == record.TierAttention {
			fleet.Attention += guests
			causes[Cause{Class: report.Class(group.Class), Reason: group.Reason}] += guests
		}
		if filter.Allows(group) {
			fleet.Matched += guests
			matched[group.Tier] += guests
		}
	}
	fleet.Causes = commonest(causes)
	fleet.Guests, err = r.list(ctx, filter, matched, pageSize(query.Limit))
	if err != nil {
		return Fleet{}, fmt.Errorf("cannot list the guests: %w", err)
	}
	return fleet, nil
}

func (q Query) filter() store.Filter {
	filter := store.Filter{Text: q.Text, ShownAs: q.Show, Class: q.Class, Reason: q.Reason}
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

// list returns the first guests that pass the filter. matched counts them by tier, which spares
// the database from searching a tier that has none, or searching on after the last.
func (r *Receiver) list(ctx context.Context, filter store.Filter, matched map[record.Tier]int, limit int) ([]Standing, error) {
	var ids []string
	add := func(filter store.Filter, limit int) error {
		found, err := r.store.Find(ctx, filter, limit)
		ids = append(ids, slices.DeleteFunc(found, func(id string) bool { return slices.Contains(ids, id) })...)
		return err
	}
	exact := filter
	exact.ID = strings.TrimSpace(filter.Text)
	if wire.CheckName(exact.ID) == nil {
		if err := add(exact, 1); err != nil {
			return nil, err
		}
	}
	for _, tier := range slices.Sorted(maps.Keys(matched)) {
		if len(ids) >= limit {
			break
		}
		filter.Tier = tier
		if err := add(filter, min(matched[tier], limit)); err != nil {
			return nil, err
		}
	}
	ids = ids[:min(len(ids), limit)]
	r.saveHeartbeats(ids...)
	views, err := r.read(ctx, ids...)
	standings := make([]Standing, len(views))
	for i, v := range views {
		standings[i] = standingOf(v)
	}
	return standings, err
}
