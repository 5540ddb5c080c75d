package hub

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/postgres"
)

// join makes sure that this replica's secrets are those of the others. Behind a load balancer,
// one that differed would refuse guests and operators at random.
func join(ctx context.Context, db *sql.DB, c Config) (io.Closer, error) {
	current, previous := datadir.HubSecret.Variable, datadir.PreviousHubSecret.Variable
	secrets := map[string]string{
		current: c.HubSecret, previous: c.PreviousHubSecret, datadir.OperatorToken.Variable: c.OperatorToken,
		datadir.ViewerToken.Variable: c.ViewerToken, datadir.WebhookSecret.Variable: string(slices.Concat(c.WebhookKeys...)),
	}
	own := postgres.Fingerprints{}
	for name, secret := range secrets {
		if secret != "" {
			own[name] = postgres.Fingerprint(secret)
		}
	}
	names := slices.Sorted(maps.Keys(secrets))
	return postgres.Join(ctx, db, names, own, func(other postgres.Fingerprints) error {
		for _, name := range names {
			mine, hasMine := own[name]
			theirs, hasTheirs := other[name]
			switch {
			case name == previous, !hasMine, !hasTheirs, mine == theirs:
			case name != current:
				return fmt.Errorf("a running replica has another %s; give every replica the same, and stop them all to change it", name)
			case own[previous] != theirs && other[previous] != mine:
				return fmt.Errorf("a running replica has another %s; give every replica the same, or to change it put the old one in %s", name, previous)
			}
		}
		return nil
	})
}
