package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// MaxWaiting bounds one guest's changes in the outbox. Beyond it, the latest replaces the one before.
const MaxWaiting = 64

// changeBody is how a change is stored.
type changeBody struct {
	*report.Document
	Incident *record.Mark `json:"incident"`
}

// AddChange puts a status in the outbox, with the guest's incident as of that status.
func (r *Rows) AddChange(doc report.Document, incident record.Mark) error {
	body, err := encode("the status", changeBody{&doc, &incident})
	if err == nil {
		r.addChange(body)
	}
	return err
}

func (r *Rows) addChange(body string) {
	r.hasChange = true
	r.Add(
		sqlf(`DELETE FROM clawguest_news WHERE guest = $1 AND number >=
			(SELECT number FROM clawguest_news WHERE guest = $1 ORDER BY number LIMIT 1 OFFSET $2)`, r.guest, MaxWaiting-1),
		sqlf(`INSERT INTO clawguest_news (guest, body) VALUES ($1, $2)`, r.guest, body))
}

// HasChange reports whether the rows add to the outbox.
func (r *Rows) HasChange() bool { return r.hasChange }

// Change is a status that waits in the outbox.
type Change struct {
	Guest    string
	Status   report.Document
	Incident record.Mark
	// Announced is the guest's last headline to have left the outbox, and Latest the last to have entered it.
	Announced, Latest record.Headline
	// Damage says why the row could not be decoded, if so.
	Damage error

	number int64
}

// OldestChanges returns a batch from the outbox. It has at most one change for each guest,
// so that a crash can repeat only a guest's latest announcement.
func (s *Store) OldestChanges(ctx context.Context) ([]Change, error) {
	const maxRows, maxBytes = 256, 4 << 20
	errFull := errors.New("the batch is full")
	var changes []Change
	var guest string
	var number int64
	var body, announced, row []byte
	size, seen := 0, map[string]bool{}
	q := sqlf(`SELECT guest, number, body, announced, record FROM clawguest_news JOIN clawguest_guests ON id = guest ORDER BY number LIMIT $1`, maxRows)
	err := s.db.Query(ctx, q, []any{&guest, &number, &body, &announced, &row}, func() error {
		if !seen[guest] {
			seen[guest] = true
			change := Change{Guest: guest, number: number}
			var rec struct{ Queued record.Headline }
			change.Damage = errors.Join(json.Unmarshal(announced, &change.Announced), json.Unmarshal(body, &changeBody{&change.Status, &change.Incident}), json.Unmarshal(row, &rec))
			change.Latest = rec.Queued
			changes = append(changes, change)
		}
		size += len(body)
		if size > maxBytes {
			return errFull
		}
		return nil
	})
	if err != nil && !errors.Is(err, errFull) {
		return nil, err
	}
	return changes, nil
}

// RemoveChanges takes changes out of the outbox, and stores the Announced of each as its guest's.
// It skips any that another replica has removed meanwhile.
func (s *Store) RemoveChanges(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	var writes []*write
	for _, c := range changes {
		announced, _ := json.Marshal(c.Announced) // It holds only strings, a bool and a number.
		writes = append(writes, &write{
			guest: c.Guest,
			guard: sqlf(`UPDATE clawguest_guests SET announced = $1 WHERE id = $2
				AND EXISTS (SELECT 1 FROM clawguest_news WHERE number = $3)`, string(announced), c.Guest, c.number),
			rest: []statement{sqlf(`DELETE FROM clawguest_news WHERE number = $1`, c.number)},
		})
	}
	if err := s.writer.commit(writes...); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}
