package store

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/report/receiver/cluster"
)

// Heartbeats come too often to be written to each guest's record. So a receiver now and then adds one row
// to the update log, with all that it has heard since its last. A restarted receiver reads them back.

// AppendUpdates adds a row to the update log.
func (s *Store) AppendUpdates(author string, updates []cluster.Update) error {
	body, err := cluster.Encode(updates)
	if err != nil {
		return err
	}
	return s.appendRow(author, body)
}

// TryWrite adds a row that says nothing to the update log, so that [Store.WriteError] is up to date. After
// a failure the row is large, since a full disk may still take a small one.
func (s *Store) TryWrite() {
	padding := []byte{0}
	if s.WriteError() != nil {
		padding = make([]byte, 64<<10)
	}
	_ = s.appendRow("", padding) // The writer keeps the error.
}

func (s *Store) appendRow(author string, body []byte) (err error) {
	// Each number follows one that is committed, so a reader that has seen a row has seen all before it.
	insert := sqlf(`INSERT INTO clawguest_bulletins VALUES ((SELECT coalesce(max(number), 0) + 1 FROM clawguest_bulletins), $1, $2, $3)
		ON CONFLICT DO NOTHING`, author, time.Now().UnixMilli(), body)
	for range MaxTries {
		err = s.writer.commit(&write{guard: insert})
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	return err
}

// ReadUpdates calls take with each row of the update log, oldest first. It skips a row that it cannot decode.
func (s *Store) ReadUpdates(ctx context.Context, take func([]cluster.Update)) error {
	var body []byte
	return s.db.Query(ctx, sqlf(`SELECT body FROM clawguest_bulletins ORDER BY number`), []any{&body}, func() error {
		if updates, err := cluster.Decode(body); err == nil {
			take(updates)
		}
		return nil
	})
}
