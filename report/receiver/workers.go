package receiver

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver/cluster"
)

// loadLiving finds the connected guests, and what was last heard of them.
func (r *Receiver) loadLiving(ctx context.Context) error {
	if err := (local{r}).Reload(ctx); err != nil {
		return err
	}
	if err := r.store.ReadUpdates(ctx, r.table.Restore); err != nil {
		return err
	}
	r.table.BeginGrace()
	return r.peers.Start(ctx, local{r}, r.options.timing())
}

// startWorkers starts the background work. The store logs a write that fails, and the next round tries again.
func (r *Receiver) startWorkers() {
	ctx, stop := context.WithCancel(context.Background())
	r.life = ctx
	var workers sync.WaitGroup
	var lastPostErr error
	workers.Go(func() { lastPostErr = r.peers.Run(ctx) })
	workers.Go(func() { r.announcer.Run(ctx) })
	workers.Go(func() { r.watchTime(ctx) })
	workers.Go(func() { r.watchStorage(ctx) })
	workers.Go(func() {
		every(ctx, max(min(r.options.KeepFor/4, time.Minute), time.Millisecond), func() {
			_ = r.peers.Exclusive(ctx, "tidy", func() error { return r.editor.Prune(ctx) })
		})
	})
	r.close = sync.OnceValue(func() error {
		stop()
		workers.Wait()
		r.store.Close()
		return lastPostErr
	})
}

// watchTime finds silent guests and deadlines that have come. Another goroutine does the
// writing, because a tick that waited for a commit would look like a pause of the hub.
func (r *Receiver) watchTime(ctx context.Context) {
	work := make(chan struct{}, 1)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer close(work)
	writing.Go(func() {
		for range work {
			if ctx.Err() == nil {
				_ = r.editor.ApplyTime(ctx)
			}
		}
	})
	every(ctx, r.options.timing().Tick, func() {
		peerLost, err := r.peers.Check(ctx)
		if err != nil {
			return
		}
		r.excuseTurnedAway()
		anySilent := r.table.MarkSilent(peerLost)
		if anySilent || r.editor.HasDue() {
			select {
			case work <- struct{}{}:
			default:
			}
		}
	})
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}

// local implements [cluster.Local], and keeps its methods out of the receiver's API.
type local struct{ *Receiver }

func (r local) Post(author string, updates []cluster.Update) error {
	r.posting <- struct{}{}
	defer func() { <-r.posting }()
	heartbeats := r.table.Unsaved()
	updates = slices.Concat(updates, heartbeats)
	// A replica posts an empty row too, as a sign of life.
	if len(updates) == 0 && !r.store.Shared() {
		return nil
	}
	if err := r.store.AppendUpdates(author, updates); err != nil {
		return err
	}
	r.table.MarkSaved(heartbeats)
	return nil
}

func (r local) Learn(update cluster.Update) {
	if newWrite := r.table.Learn(update); newWrite {
		r.editor.NoteWrite(update)
	}
}

func (r local) Reload(ctx context.Context) error {
	versions, err := r.store.ConnectedVersions(ctx)
	if err != nil {
		return err
	}
	r.table.Reconcile(versions)
	// A write that was missed may have brought any kind of work.
	r.editor.NoteWrite(cluster.Update{HasNews: true, Due: time.Now().UnixMilli()})
	return nil
}
