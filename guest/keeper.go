package guest

import (
	"context"
	"path/filepath"
	"time"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	// repairDelay lets a deletion finish before it is undone.
	repairDelay = 500 * time.Millisecond
	// repairEvery catches damage that raises no event, such as a folder that is moved.
	repairEvery = 5 * time.Second
)

// keeper puts a run's state folder back after it was deleted, cut short or rolled back.
type keeper struct {
	claim      *runs.Claim
	records    *wrapper.Records
	workspaces *workspaces
}

func (k *keeper) run(ctx context.Context) {
	watcher := filewatch.New()
	defer watcher.Close()
	// A watch on the folder would fire at each write to the agent's log.
	watched := []string{filepath.Join(string(k.claim.Folder), journal.FileName)}
	for {
		watcher.Watch(watched, nil)
		k.repair()
		watcher.Wait(ctx, repairEvery)
		if !sleep.For(ctx, repairDelay) {
			return
		}
	}
}

func (k *keeper) repair() {
	if k.claim.Journal.Save() {
		k.records.Restore()
		k.claim.Restore()
		k.workspaces.restore()
	}
}
