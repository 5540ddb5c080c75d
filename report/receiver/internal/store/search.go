package store

import (
	"context"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/sqlstore"
	"github.com/clawguest/clawguest/report/wire"
)

// IDs lists all guests.
func (s *Store) IDs(ctx context.Context) ([]string, error) {
	return s.ids(ctx, sqlf(`SELECT id FROM clawguest_guests`))
}

// IDsAfter lists, in order, at most limit guests that follow cursor and have all the labels.
func (s *Store) IDsAfter(ctx context.Context, cursor string, limit int, labels map[string]string) ([]string, error) {
	var q statement
	conditions := append(labelConditions(&q, labels), "id > "+sqlstore.List(&q, record.Printable(cursor, wire.MaxNameBytes)))
	last := sqlstore.List(&q, limit)
	q.Query = `SELECT id FROM clawguest_guests WHERE ` + strings.Join(conditions, " AND ") + ` ORDER BY id LIMIT ` + last
	return s.ids(ctx, q)
}

// labelConditions returns SQL that a guest with all the labels passes, and adds its arguments to q.
func labelConditions(q *statement, labels map[string]string) (conditions []string) {
	for _, label := range record.SplitLabels(record.JoinLabels(labels)) {
		conditions = append(conditions, "id IN (SELECT guest FROM clawguest_labels WHERE label = "+sqlstore.List(q, label)+")")
	}
	return conditions
}

// IDsBeside lists the runs that have been beside the first in a sandbox.
func (s *Store) IDsBeside(ctx context.Context, sandboxID string) ([]string, error) {
	const afterSeparator = "\x7f"
	return s.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE id >= $1 AND id < $2`, sandboxID+wire.RunSeparator, sandboxID+afterSeparator))
}

// ActiveIDs lists the guests that are connected, or have been seen since a time.
func (s *Store) ActiveIDs(ctx context.Context, since time.Time) ([]string, error) {
	return s.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE connected = 1
		UNION ALL SELECT id FROM clawguest_guests WHERE connected = 0 AND last_seen >= $1`, since.UnixMilli()))
}

// Filter chooses guests. A field that is left at its zero value allows any.
type Filter struct {
	ID string
	// Text has words that must all be in a guest's [record.Listing].Words.
	Text string
	Tier record.Tier
	// ShownAs is compared with [record.Group.ShownAs].
	ShownAs string
	Class   report.Class
	Reason  *string
	Labels  map[string]string
}

// Allows reports whether a group passes the filter, leaving its ID, Text and Labels aside.
func (f Filter) Allows(g record.Group) bool {
	return (f.Tier == 0 || f.Tier == g.Tier) && (f.ShownAs == "" || f.ShownAs == g.ShownAs()) &&
		(f.Class == "" || record.Label(f.Class) == g.Class) && (f.Reason == nil || record.Label(*f.Reason) == g.Reason)
}

// where returns the filter as SQL, and adds its arguments to q.
func (f Filter) where(q *statement) string {
	conditions := append(labelConditions(q, f.Labels), "tier > 0")
	if f.ID != "" {
		conditions = append(conditions, "id = "+sqlstore.List(q, f.ID))
	}
	if f.Tier != 0 {
		conditions = append(conditions, "tier = "+sqlstore.List(q, int(f.Tier)))
	}
	switch f.ShownAs {
	case "":
	case record.Died:
		conditions = append(conditions, "status = 'stopped' AND class != ''")
	case string(report.StatusStopped):
		conditions = append(conditions, "status = 'stopped' AND class = ''")
	default:
		conditions = append(conditions, "status = "+sqlstore.List(q, record.Label(f.ShownAs)))
	}
	if f.Class != "" {
		conditions = append(conditions, "class = "+sqlstore.List(q, record.Label(f.Class)))
	}
	if f.Reason != nil {
		conditions = append(conditions, "reason = "+sqlstore.List(q, record.Label(*f.Reason)))
	}
	const maxWords = 8
	words := strings.Fields(record.Normalize(f.Text))
	for _, word := range words[:min(len(words), maxWords)] {
		pattern := strings.NewReplacer("!", "!!", "%", "!%").Replace(record.Printable(word, wire.MaxNameBytes))
		conditions = append(conditions, "words LIKE "+sqlstore.List(q, "%"+pattern+"%")+" ESCAPE '!'")
	}
	return strings.Join(conditions, " AND ")
}

// Find lists at most limit guests that pass the filter, by their [record.Listing].Since.
// It is quick only if the filter has an ID or a Tier.
func (s *Store) Find(ctx context.Context, filter Filter, limit int) ([]string, error) {
	var q statement
	where := filter.where(&q)
	last := sqlstore.List(&q, limit)
	q.Query = `SELECT id FROM clawguest_guests WHERE ` + where + ` ORDER BY since DESC, id LIMIT ` + last
	return s.ids(ctx, q)
}

// Counts returns the number of guests in each group, among those that match text and have the labels.
func (s *Store) Counts(ctx context.Context, text string, labels map[string]string) (map[record.Group]int, error) {
	q := sqlf(`SELECT tier, status, class, reason, guests FROM clawguest_counts`)
	if text != "" || len(labels) > 0 {
		where := Filter{Text: text, Labels: labels}.where(&q)
		q.Query = `SELECT tier, status, class, reason, count(*) FROM clawguest_guests WHERE ` + where + ` GROUP BY 1, 2, 3, 4`
	}
	var g record.Group
	var guests int
	counts := map[record.Group]int{}
	err := s.db.Query(ctx, q, []any{&g.Tier, &g.Status, &g.Class, &g.Reason, &guests}, func() error {
		counts[g] = guests
		return nil
	})
	return counts, err
}
