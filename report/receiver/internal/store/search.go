package store

import (
	"context"
	"slices"
	"strconv"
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
	after, last := sqlstore.List(&q, record.Printable(cursor, wire.MaxNameBytes)), sqlstore.List(&q, limit)
	q.Query = `SELECT id FROM clawguest_guests WHERE id > ` + after
	for i, label := range record.SplitLabels(record.JoinLabels(labels)) {
		if i == 0 {
			q.Query = `SELECT guest FROM clawguest_labels g WHERE guest > ` + after + ` AND label = ` + sqlstore.List(&q, label)
		} else {
			q.Query += ` AND ` + hasLabel(&q, "g.guest", label)
		}
	}
	q.Query += ` ORDER BY 1 LIMIT ` + last
	return s.ids(ctx, q)
}

// hasLabel returns SQL that looks a guest's label up, and adds its argument to q.
func hasLabel(q *statement, idColumn, label string) string {
	return `EXISTS (SELECT 1 FROM clawguest_labels l WHERE l.guest = ` + idColumn + ` AND l.label = ` + sqlstore.List(q, label) + `)`
}

// labelsColumn returns a guest's labels with a line break on each side of each. A search reads them there, in
// the index that it is reading anyway. If they are too long for an index, the column has "?", and they are looked up.
func labelsColumn(joined string) string {
	const maxBytes = 1024
	switch {
	case joined == "":
		return ""
	case len(joined) > maxBytes:
		return "?"
	default:
		return "\n" + joined + "\n"
	}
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

// Filter chooses guests by their group. A field that is left at its zero value allows any.
type Filter struct {
	Tier record.Tier
	// ShownAs is compared with [record.Group.ShownAs].
	ShownAs string
	Class   report.Class
	Reason  *string
}

// Allows reports whether a group passes the filter.
func (f Filter) Allows(g record.Group) bool {
	return (f.Tier == 0 || f.Tier == g.Tier) && (f.ShownAs == "" || f.ShownAs == g.ShownAs()) &&
		(f.Class == "" || record.Label(f.Class) == g.Class) && (f.Reason == nil || record.Label(*f.Reason) == g.Reason)
}

// Find lists at most limit guests that pass a filter which has a Tier, by their [record.Listing].Since.
func (s *Store) Find(ctx context.Context, f Filter, limit int) ([]string, error) {
	var q statement
	where := "tier = " + sqlstore.List(&q, int(f.Tier))
	switch f.ShownAs {
	case "":
	case record.Died:
		where += " AND status = 'stopped' AND class != ''"
	case string(report.StatusStopped):
		where += " AND status = 'stopped' AND class = ''"
	default:
		where += " AND status = " + sqlstore.List(&q, record.Label(f.ShownAs))
	}
	if f.Class != "" {
		where += " AND class = " + sqlstore.List(&q, record.Label(f.Class))
	}
	if f.Reason != nil {
		where += " AND reason = " + sqlstore.List(&q, record.Label(*f.Reason))
	}
	last := sqlstore.List(&q, limit)
	q.Query = `SELECT id FROM clawguest_guests WHERE ` + where + ` ORDER BY since DESC, id LIMIT ` + last
	return s.ids(ctx, q)
}

// Counts returns the number of guests in each group.
func (s *Store) Counts(ctx context.Context) (map[record.Group]int, error) {
	var g record.Group
	var guests int
	counts := map[record.Group]int{}
	q := sqlf(`SELECT tier, status, class, reason, guests FROM clawguest_counts`)
	err := s.db.Query(ctx, q, []any{&g.Tier, &g.Status, &g.Class, &g.Reason, &guests}, func() error {
		counts[g] = guests
		return nil
	})
	return counts, err
}

// Search chooses guests by what they do not share with their group.
type Search struct {
	// Text has words that must each be the group's, or be in the guest's [record.Listing].Words.
	Text   string
	Labels map[string]string
}

// conditions returns the SQL that the matching guests of a group pass, and adds its arguments to q. It is empty if all match.
func (s *Store) conditions(q *statement, search Search, g record.Group) (sql string) {
	position := "instr"
	if s.Shared() {
		position = "strpos"
	}
	for _, label := range record.SplitLabels(record.JoinLabels(search.Labels)) {
		sql += " AND (" + position + "(labels, " + sqlstore.List(q, "\n"+label+"\n") + ") > 0 OR labels = '?' AND " + hasLabel(q, "id", label) + ")"
	}
	const maxWords = 8
	words := strings.Fields(record.Normalize(search.Text))
	for _, word := range words[:min(len(words), maxWords)] {
		if word = record.Printable(word, wire.MaxNameBytes); !g.HasWord(word) {
			pattern := strings.NewReplacer("!", "!!", "%", "!%").Replace(word)
			sql += " AND words LIKE " + sqlstore.List(q, "%"+pattern+"%") + " ESCAPE '!'"
		}
	}
	return sql
}

// Hit is a guest that a search has found, with its place in the fleet's order.
type Hit struct {
	ID    string
	Tier  record.Tier
	Since int64
}

// SearchGroup counts the matching guests of a group that has that size, and lists the first limit of them.
// It reads the group's part of an index at most once.
func (s *Store) SearchGroup(ctx context.Context, search Search, g record.Group, size, limit int) (count int, hits []Hit, err error) {
	q := sqlf("", int(g.Tier), string(g.Status), g.Class, g.Reason)
	conditions := s.conditions(&q, search, g)
	from := ` FROM clawguest_guests WHERE tier = $1 AND status = $2 AND class = $3 AND reason = $4` + conditions
	if limit > 0 {
		hit := Hit{Tier: g.Tier}
		q.Query = `SELECT id, since` + from + ` ORDER BY since DESC, id LIMIT ` + strconv.Itoa(limit)
		err := s.db.Query(ctx, q, []any{&hit.ID, &hit.Since}, func() error {
			hits = append(hits, hit)
			return nil
		})
		if err != nil || len(hits) < limit {
			return len(hits), hits, err
		}
		// The count goes on from the time of the last hit.
		count = slices.IndexFunc(hits, func(h Hit) bool { return h.Since == hit.Since })
		from += ` AND since <= ` + sqlstore.List(&q, hit.Since)
	}
	if conditions == "" {
		return size, hits, nil
	}
	var rest int
	q.Query = `SELECT count(*)` + from
	err = s.db.Query(ctx, q, []any{&rest}, func() error { return nil })
	return count + rest, hits, err
}

// Matches reports whether there is a guest of that id which passes the filter and has the labels.
func (s *Store) Matches(ctx context.Context, id string, f Filter, labels map[string]string) (matches bool, err error) {
	var g record.Group
	q := sqlf("", id)
	conditions := s.conditions(&q, Search{Labels: labels}, g)
	q.Query = `SELECT tier, status, class, reason FROM clawguest_guests WHERE id = $1` + conditions
	err = s.db.Query(ctx, q, []any{&g.Tier, &g.Status, &g.Class, &g.Reason}, func() error {
		matches = f.Allows(g)
		return nil
	})
	return matches, err
}
