package elasticclaw

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

const endingsSchema = `
CREATE TABLE clawguest_endings (
	claw        TEXT NOT NULL,
	incarnation TEXT NOT NULL,
	at          INTEGER NOT NULL,
	decider     TEXT NOT NULL,
	reason      TEXT NOT NULL,
	failure     TEXT NOT NULL,
	PRIMARY KEY (claw, incarnation)
);`

// Who gave a sandbox up.
const (
	byAdapter = "adapter"
	byHub     = "hub"
)

// ending says why a sandbox was given up. Its guest cannot, since it sees only a SIGTERM.
type ending struct {
	At time.Time `json:"at"`
	By string    `json:"by"`
	// Reason is the adapter's reason for the stop, or the hub's own diagnostic.
	Reason  string `json:"reason"`
	failure *report.Failure
}

// outcome is the receiver's, with the ending of a sandbox that was given up.
type outcome struct {
	receiver.Outcome
	GivenUp *ending `json:"given_up"`
}

// setupEnding stands in for the incarnation of a run that failed on its repositories or settings, where no guest may have reported.
const setupEnding = "(setup)"

// saveEnding keeps the first ending of a sandbox.
func (a *Adapter) saveEnding(ctx context.Context, id, incarnation string, e ending) error {
	failure, err := json.Marshal(e.failure)
	if err == nil {
		_, err = a.options.DB.ExecContext(ctx, `INSERT OR IGNORE INTO clawguest_endings VALUES (?, ?, ?, ?, ?, ?)`,
			id, incarnation, time.Now().UnixMilli(), e.By, e.Reason, string(failure))
	}
	return err
}

func (a *Adapter) dropEnding(ctx context.Context, id, incarnation string) error {
	_, err := a.options.DB.ExecContext(ctx, `DELETE FROM clawguest_endings WHERE claw = ? AND incarnation = ?`, id, incarnation)
	return err
}

// forgetEndings drops a claw's endings. What has been said and retried stays until it ages out,
// so that none of it is repeated if the guest comes back.
func (a *Adapter) forgetEndings(ctx context.Context, id string) error {
	_, err := a.options.DB.ExecContext(ctx, `DELETE FROM clawguest_endings WHERE claw = ?`, id)
	return err
}

// outcomes lists what became of a claw's sandboxes. One that was given up shows the failure that was active then.
func (a *Adapter) outcomes(ctx context.Context, id string) ([]outcome, error) {
	reported, err := a.guests.Outcomes(ctx, id)
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(reported))
	for i, o := range reported {
		e, err := loadEnding(ctx, a.options.DB, wire.SandboxID(id), o.Name)
		if err != nil {
			return nil, fmt.Errorf("cannot read the claw's rows in clawguest_endings: %w", err)
		}
		if e != nil {
			if isHubsOwnStop(o.FirstCause) {
				o.FirstCause = nil
			}
			o.Failure = cmp.Or(e.failure, o.Failure)
			o.FirstCause = cmp.Or(lasting(o.FirstCause), e.failure)
		}
		outcomes[i] = outcome{o, e}
	}
	return outcomes, nil
}

// loadEnding returns nil for a sandbox that was not given up.
func loadEnding(ctx context.Context, db *sql.DB, id, incarnation string) (*ending, error) {
	var e ending
	var at int64
	var failure []byte
	err := db.QueryRowContext(ctx, `SELECT at, decider, reason, failure FROM clawguest_endings WHERE claw = ? AND incarnation = ?`,
		id, incarnation).Scan(&at, &e.By, &e.Reason, &failure)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err == nil {
		e.At, err = time.UnixMilli(at).UTC(), json.Unmarshal(failure, &e.failure)
	}
	return &e, err
}

func dropOldEndings(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, `DELETE FROM clawguest_endings WHERE at < ?`, time.Now().Add(-2*keepFor).UnixMilli())
	return err
}
