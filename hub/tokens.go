package hub

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/hub/revoked"
	"github.com/clawguest/clawguest/report/receiver"
)

// acceptFleetTokens adds their authenticator to options.
func (h *Hub) acceptFleetTokens(ctx context.Context, options *receiver.Options) error {
	list, err := revoked.Follow(ctx, h.outbound, h.config.Log)
	if err != nil {
		return err
	}
	h.opened = append(h.opened, list)
	options.Authenticators = append(options.Authenticators, receiver.FleetAuthenticator(h.config.HubSecret, h.config.PreviousHubSecret, list.Has))
	return nil
}

// Revoke revokes a fleet token at the hub that uses that PostgreSQL database, or else that folder. The hub may be running.
func Revoke(ctx context.Context, data datadir.Dir, database, serial string) error {
	db, err := openServed(ctx, data, database)
	if err != nil {
		return err
	}
	defer db.Close()
	table, err := revoked.Open(ctx, db)
	if err != nil {
		return err
	}
	return table.Add(ctx, serial)
}

// openServed refuses a database that no hub has used, since a token revoked there would go on working.
func openServed(ctx context.Context, data datadir.Dir, database string) (*sql.DB, error) {
	if database == "" {
		if !data.Has(outboundFile) {
			return nil, fmt.Errorf("no hub has served %s; give the --data or the --database that the hub has", data)
		}
		return data.Database(ctx, outboundFile)
	}
	db, err := postgres.Open(ctx, database)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, "SELECT 1 FROM clawguest_hub_schema"); err != nil {
		db.Close()
		return nil, fmt.Errorf("cannot find a hub's tables: %w; give the --database that the hub has", err)
	}
	return db, nil
}
