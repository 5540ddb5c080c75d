package hub

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/hub/replica"
	"github.com/clawguest/clawguest/hub/revoked"
	"github.com/clawguest/clawguest/hub/webhook"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

// Imported counts what [Import] has copied.
type Imported struct{ Guests, Events int }

// Import copies a hub's SQLite databases to PostgreSQL, and may be repeated. It works on a
// copy of them, so the release that wrote the folder can still serve it.
func Import(ctx context.Context, data datadir.Dir, database string) (imported Imported, err error) {
	if !data.Has(recordsFile) {
		return imported, fmt.Errorf("%s has no %s; give --data the folder that the hub served", data, recordsFile)
	}
	from, to := &Hub{}, &Hub{config: Config{Database: database}}
	defer func() { err = errors.Join(err, to.Close()) }()
	if err := to.openPostgres(ctx); err != nil {
		return imported, err
	}
	from.config.Data, err = data.Snapshot(ctx, recordsFile, outboundFile)
	if err != nil {
		return imported, err
	}
	defer func() { err = errors.Join(err, from.Close(), os.RemoveAll(string(from.config.Data))) }()
	if err := from.openSQLite(ctx); err != nil {
		return imported, err
	}
	if err := revoked.Import(ctx, to.outbound, from.outbound); err != nil {
		return imported, err
	}
	// The webhook's record goes first, so that a running replica repeats no event for the guests that follow.
	imported.Events, err = webhook.Import(ctx, to.outbound, from.outbound)
	if err != nil {
		return imported, fmt.Errorf("cannot import the webhook's events: %w", err)
	}
	if err := retry.Import(ctx, to.outbound, from.outbound, retriesTable); err != nil {
		return imported, fmt.Errorf("cannot import the retries: %w", err)
	}
	imported.Guests, err = receiver.Import(ctx, to.records, from.records)
	// Even an import that failed may have copied some guests.
	return imported, errors.Join(err, replica.RequestReload(context.WithoutCancel(ctx), postgres.StoreOf(to.records)))
}
