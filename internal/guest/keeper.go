package guest

import (
	"context"
	"log"
	"time"

	"github.com/clawguest/clawguest/internal/guest/control"
	"github.com/clawguest/clawguest/internal/reporting/journal"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/wrapper"
)

// repairEvery bounds how long the folder stays damaged if no report or command comes first.
const repairEvery = 3 * time.Second

// keeper puts a run's state folder back after it was deleted, cut short or rolled back.
type keeper struct {
	journal    *journal.Writer
	server     *control.Server
	records    *wrapper.Records
	workspaces *workspaces
}

func (k *keeper) run(ctx context.Context) {
	for sleep.For(ctx, repairEvery) {
		k.repair()
	}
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
