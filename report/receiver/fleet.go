package receiver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/sqlstore"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// These values of [Query].Show are no status.
const (
	// NeedsAttention shows the guests with a failure that nobody has acknowledged.
	NeedsAttention = "trouble"
	// Died shows those that have stopped with a failure. The status "stopped" shows only the others.
	Died = "died"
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
	// Limit bounds the guests that are listed, as for [Receiver.Guests].
	Limit int
}

// Fleet is the answer to a [Query]. Attention, Statuses and Causes follow its text, and ignore the rest of it.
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
	counts, err := r.counts(ctx, "")
	fleet := Fleet{Statuses: map[string]int{}, Causes: []Cause{}, Unconfirmed: r.unconfirmed()}
	for t, guests := range counts {
		fleet.Total += guests
		fleet.TotalAttention += guests * flag(t.Tier == tierAttention)
	}
	if err == nil && strings.TrimSpace(query.Text) != "" {
		counts, err = r.counts(ctx, query.Text)
	}
	if err != nil {
		return Fleet{}, fmt.Errorf("cannot count the guests: %w", err)
	}
	matched, causes := map[tier]int{}, map[Cause]int{}
	for t, guests := range counts {
		if fleet.Statuses[t.shownAs()] += guests; t.Tier == tierAttention {
			fleet.Attention += guests
			causes[Cause{Class: report.Class(t.Class), Reason: t.Reason}] += guests
		}
		if query.takes(t) {
			fleet.Matched += guests
			matched[t.Tier] += guests
		}
	}
	for cause, guests := range causes {
		cause.Guests = guests
		fleet.Causes = append(fleet.Causes, cause)
	}
	slices.SortFunc(fleet.Causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Guests, a.Guests), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Reason, b.Reason))
	})
	fleet.Causes = fleet.Causes[:min(len(fleet.Causes), maxCauses)]
	if fleet.Guests, err = r.list(ctx, query, matched); err != nil {
		return Fleet{}, fmt.Errorf("cannot list the guests: %w", err)
	}
	return fleet, nil
}

func (t tally) shownAs() string {
	if t.Status == report.StatusStopped && t.Class != "" {
		return Died
	}
	return string(t.Status)
}

func (q Query) takes(t tally) bool {
	isShown := q.Show == "" || q.Show == t.shownAs() || q.Show == NeedsAttention && t.Tier == tierAttention
	return isShown && (q.Class == "" || label(q.Class) == t.Class) && (q.Reason == nil || label(*q.Reason) == t.Reason)
}

// where is [Query.takes] and the search as SQL. It adds its arguments to s.
func (q Query) where(s *statement) string {
	const maxWords = 8
	conditions := []string{"tier > 0"}
	switch q.Show {
	case "":
	case NeedsAttention:
		conditions = append(conditions, "tier = "+sqlstore.List(s, int(tierAttention)))
	case Died:
		conditions = append(conditions, "status = 'stopped' AND class != ''")
	case string(report.StatusStopped):
		conditions = append(conditions, "status = 'stopped' AND class = ''")
	default:
		conditions = append(conditions, "status = "+sqlstore.List(s, label(q.Show)))
	}
	if q.Class != "" {
		conditions = append(conditions, "class = "+sqlstore.List(s, label(q.Class)))
	}
	if q.Reason != nil {
		conditions = append(conditions, "reason = "+sqlstore.List(s, label(*q.Reason)))
	}
	words := strings.Fields(normalize(q.Text))
	for _, word := range words[:min(len(words), maxWords)] {
		pattern := strings.NewReplacer("!", "!!", "%", "!%").Replace(printable(word, wire.MaxNameBytes))
		conditions = append(conditions, "words LIKE "+sqlstore.List(s, "%"+pattern+"%")+" ESCAPE '!'")
	}
	return strings.Join(conditions, " AND ")
}

// counts gives the number of guests in each tally, among those that match text.
func (r *Receiver) counts(ctx context.Context, text string) (map[tally]int, error) {
	q := sqlf(`SELECT tier, status, class, reason, guests FROM clawguest_counts`)
	if text != "" {
		where := Query{Text: text}.where(&q)
		q.Query = `SELECT tier, status, class, reason, count(*) FROM clawguest_guests WHERE ` + where + ` GROUP BY 1, 2, 3, 4`
	}
	var t tally
	var guests int
	counts := map[tally]int{}
	err := r.store.Query(ctx, q, []any{&t.Tier, &t.Status, &t.Class, &t.Reason, &guests}, func() error {
		counts[t] = guests
		return nil
	})
	return counts, err
}

// list reads only the tiers that have a match, and in each stops at the last.
func (r *Receiver) list(ctx context.Context, query Query, matched map[tier]int) ([]Standing, error) {
	var ids []string
	limit := pageSize(query.Limit)
	find := func(column string, value any, limit int) error {
		var q statement
		where := query.where(&q) + " AND " + column + " = " + sqlstore.List(&q, value) + " ORDER BY since DESC, id LIMIT " + sqlstore.List(&q, limit)
		q.Query = `SELECT id FROM clawguest_guests WHERE ` + where
		found, err := r.ids(ctx, q)
		ids = append(ids, slices.DeleteFunc(found, func(id string) bool { return slices.Contains(ids, id) })...)
		return err
	}
	if name := strings.TrimSpace(query.Text); wire.CheckName(name) == nil {
		if err := find("id", name, 1); err != nil {
			return nil, err
		}
	}
	for _, t := range slices.Sorted(maps.Keys(matched)) {
		if len(ids) >= limit {
			break
		}
		if err := find("tier", int(t), min(matched[t], limit)); err != nil {
			return nil, err
		}
	}
	ids = ids[:min(len(ids), limit)]
	r.postForReader(ids...)
	readings, err := r.read(ctx, ids...)
	standings := make([]Standing, len(readings))
	for i, s := range readings {
		standings[i] = s.standing()
	}
	return standings, err
}

func (r *Receiver) unconfirmed() (guests int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, g := range r.guests {
		guests += flag(g.connected && !g.silent && !now.Before(g.heardUntil))
	}
	return guests
}
