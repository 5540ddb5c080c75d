package guest

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	// repairDelay lets a deletion finish before it is undone.
	repairDelay = 500 * time.Millisecond
	// repairEvery catches damage that raises no event, and tries again what could not be written.
	repairEvery = time.Minute
)

// keeper puts a run's state folder back after it was deleted, cut short or rolled back.
type keeper struct {
	claim      *runs.Claim
	records    *wrapper.Records
	workspaces *workspaces
}

func (k *keeper) run(ctx context.Context) {
	filewatch.AwaitDamage(ctx, string(k.claim.Folder), journal.FileName, repairDelay, repairEvery, k.repair)
}

func (k *keeper) repair() {
	if !k.claim.Journal.Repair() {
		return
	}
	k.records.Restore()
	k.claim.Restore()
	k.workspaces.restore()
}
