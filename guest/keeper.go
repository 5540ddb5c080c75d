package guest

import (
	"context"
	"log"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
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
	stateDir   string
	journal    *journal.Writer
	server     *control.Server
	records    *wrapper.Records
	workspaces *workspaces
}

func (k *keeper) run(ctx context.Context) {
	filewatch.AwaitDamage(ctx, k.stateDir, journal.FileName, repairDelay, repairEvery, k.repair)
}

func (k *keeper) repair() {
	if !k.journal.Repair() {
		return
	}
	k.records.Restore()
	// A socket that had to be made again shows that the other files went too.
	if made, _ := k.server.Restore(); made {
		log.Print("the state folder was deleted or replaced, and has been put back")
		k.workspaces.apply(control.Record{})
	}
}
