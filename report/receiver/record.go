package receiver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/sqlstore"
	"github.com/clawguest/clawguest/report"
)

// record is what the database has of one id: its row in clawguest_guests, which holds the
// exported fields as JSON, and the reports that its status rests on. It never changes once
// it is stored. An [edit] makes the next one.
type record struct {
	id string
	// version rises with each write, and is 0 for a guest that is not on record.
	version int64
	// essential are the holder's reports that fold rests on.
	essential []report.Report
	fold      *report.Fold

	// Sandboxes ends with the holder of the id, which has had it since HeldSince.
	Sandboxes []sandbox `json:"sandboxes"`
	HeldSince time.Time `json:"held_since,omitzero"`
	// Successor names the sandbox in that role.
	Successor string `json:"successor,omitempty"`

	// Connected means that the holder's run sends heartbeats, and has not been found silent.
	// Runner names that run, and HeardAt is the time of the last heartbeat that came with a write.
	Connected bool      `json:"connected,omitempty"`
	Runner    string    `json:"runner,omitempty"`
	HeardAt   time.Time `json:"heard_at,omitzero"`

	// CatchingUpUntil holds announcements back while a backlog arrives.
	CatchingUpUntil time.Time `json:"catching_up_until,omitzero"`
	// FirstHeartbeatBy holds back the announcement of a loss, for a run that has only been heard of.
	FirstHeartbeatBy time.Time `json:"first_heartbeat_by,omitzero"`
	// Queued is the headline of the latest news. HeldBack means that the status differs
	// from it, and is in too much doubt to announce.
	Queued   headline `json:"queued"`
	HeldBack bool     `json:"held_back,omitempty"`

	Commands []command `json:"commands,omitempty"`
	// Acknowledged lists the troubles in force that an operator has seen, by [troubleKeys].
	Acknowledged []string `json:"acknowledged,omitempty"`
	Listing      listing  `json:"listing"`
}

// sandbox is an incarnation as it is stored. Its times are by the receiver's clock.
type sandbox struct {
	Incarnation
	LastSeen time.Time `json:"last_seen"`
	HasHeld  bool      `json:"has_held,omitempty"`
	// SnapshotSeq is the seq of the last snapshot. It is above Seq while a backlog arrives.
	SnapshotSeq uint64 `json:"snapshot_seq,omitempty"`
	// Runner names its latest run, which began at RunStart. RunAge is the highest age that a write has seen it give.
	Runner   string        `json:"runner,omitempty"`
	RunStart time.Time     `json:"run_start,omitzero"`
	RunAge   time.Duration `json:"run_age,omitempty"`
	// Offline has its latest silences, oldest first.
	Offline []Period `json:"offline,omitempty"`
	// SealedSeq and SealedAt describe its sealed post-mortem, if it has one.
	SealedSeq uint64    `json:"sealed_seq,omitempty"`
	SealedAt  time.Time `json:"sealed_at,omitzero"`
	// Untrimmed measures what has been stored since its history was last trimmed.
	Untrimmed int `json:"untrimmed,omitempty"`
	// Dropped means that it is so far back that only this entry is left of it.
	Dropped bool `json:"dropped,omitempty"`
}

func (rec *record) known() bool { return len(rec.Sandboxes) > 0 }

// holder returns the sandbox that holds the id, or an empty one.
func (rec *record) holder() *sandbox {
	if !rec.known() {
		return &sandbox{}
	}
	return &rec.Sandboxes[len(rec.Sandboxes)-1]
}

// sandbox returns nil if there is none of that name.
func (rec *record) sandbox(name string) *sandbox {
	if i := slices.IndexFunc(rec.Sandboxes, func(s sandbox) bool { return s.Name == name }); i >= 0 {
		return &rec.Sandboxes[i]
	}
	return nil
}

// hasExited reports whether a status's essential reports say that `clawguest run` has exited.
func hasExited(essential []report.Report) bool {
	return slices.ContainsFunc(essential, func(r report.Report) bool { return r.Kind == report.KindRunEnded })
}

// runIsOpen reports whether the holder would be offline without heartbeats.
func (rec *record) runIsOpen() bool {
	return rec.fold.Document(rec.id, report.Presence{}).Status == report.StatusOffline
}

func (rec *record) document(presence report.Presence) report.Document {
	presence.MayReturn, presence.LastSeen = true, later(rec.holder().LastSeen, presence.LastSeen)
	doc := rec.fold.Document(rec.id, presence)
	doc.Incarnation = rec.holder().Name
	return doc
}

func (rec *record) clone() *record {
	next := *rec
	next.Sandboxes, next.Commands = slices.Clone(rec.Sandboxes), slices.Clone(rec.Commands)
	return &next
}

func foldOf(reports []report.Report) *report.Fold {
	fold := &report.Fold{}
	for _, r := range reports {
		fold.Apply(r)
	}
	return fold
}

// load reads guests' records, in the order of ids. One query gives each with its reports, so the two agree.
func (r *Receiver) load(ctx context.Context, ids ...string) ([]*record, error) {
	records, byID := make([]*record, len(ids)), make(map[string]*record, len(ids))
	for i, id := range ids {
		records[i] = &record{id: id}
		byID[id] = records[i]
	}
	for some := range slices.Chunk(ids, 100) {
		var q statement
		in := sqlstore.List(&q, some...)
		q.Query = `SELECT id, version, 0, record FROM clawguest_guests WHERE id IN (` + in + `) UNION ALL
			SELECT id, version, seq, body FROM clawguest_guests JOIN clawguest_reports ON guest = id AND incarnation = holder
			WHERE id IN (` + in + `) AND essential = 1 ORDER BY 3`
		var id string
		var version, seq int64
		var body []byte
		err := r.store.Query(ctx, q, []any{&id, &version, &seq, &body}, func() error {
			rec := byID[id]
			if seq == 0 {
				rec.version = version
				return parse(id, "clawguest_guests", body, rec)
			}
			rec.essential = append(rec.essential, report.Report{})
			return parse(id, "clawguest_reports", body, &rec.essential[len(rec.essential)-1])
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the database: %w", err)
		}
	}
	for _, rec := range records {
		rec.fold = foldOf(rec.essential)
	}
	return records, nil
}

var errDamaged = errors.New("damaged")

func parse(id, table string, body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("a row of %q in %s is %w: %w", id, table, errDamaged, err)
	}
	return nil
}

func (r *Receiver) ids(ctx context.Context, q statement) ([]string, error) {
	return sqlstore.Column[string](ctx, r.store, q)
}

// replace returns the statement that stores rec in place of stored. It changes no row if another writer came first.
func (rec *record) replace(stored *record) (statement, error) {
	if !rec.known() {
		return sqlf(`DELETE FROM clawguest_guests WHERE id = $1 AND version = $2`, rec.id, stored.version), nil
	}
	body, err := json.Marshal(rec)
	if err != nil {
		return statement{}, fmt.Errorf("%w: the guest's record cannot be stored: %w", ErrInvalid, err)
	}
	l := rec.Listing
	args := []any{
		rec.id, rec.version, string(body), rec.holder().Name, flag(rec.Connected), rec.holder().LastSeen.UnixMilli(),
		l.Due, int(l.Tier), string(l.Status), l.Class, l.Reason, l.Since, l.Words,
	}
	switch {
	case stored.version == 0:
		return sqlf(`INSERT INTO clawguest_guests (id, version, record, holder, connected, last_seen, due, tier, status, class, reason, since, words)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING`, args...), nil
	case l == stored.Listing && rec.Connected && stored.Connected:
		// This spares the indexes. The column last_seen is read only for a guest that is not connected.
		return sqlf(`UPDATE clawguest_guests SET version = $2, record = $3, holder = $4 WHERE id = $1 AND version = $5`,
			append(args[:4], stored.version)...), nil
	default:
		return sqlf(`UPDATE clawguest_guests SET version = $2, record = $3, holder = $4, connected = $5, last_seen = $6, due = $7,
			tier = $8, status = $9, class = $10, reason = $11, since = $12, words = $13 WHERE id = $1 AND version = $14`,
			append(args, stored.version)...), nil
	}
}

// flag is a boolean as the tables have it.
func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

func instant(milliseconds int64) time.Time { return time.UnixMilli(milliseconds).UTC() }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
