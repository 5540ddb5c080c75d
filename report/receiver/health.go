package receiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrCannotStore is in the error of [Receiver.Health] while reports cannot be stored.
var ErrCannotStore = errors.New("cannot write to the database")

// idleTrust is how long a commit vouches for the database.
const idleTrust = 3 * time.Second

// outage is what a receiver keeps in order to notice that it cannot store, and to blame no guest for that.
type outage struct {
	// asked means that someone has called Health since the last round of watchStorage.
	asked atomic.Bool

	mu sync.Mutex
	// turnedAway has the connected guests whose deliveries could not be stored.
	turnedAway map[string]bool
}

// Health returns an error while the receiver cannot write to its database, or cannot announce a change.
// It does not wait. While it is being called, an idle receiver tries a write every few seconds.
func (r *Receiver) Health() error {
	r.outage.asked.Store(true)
	if err := cmp.Or(r.store.WriteError(), r.peers.Health()); err != nil {
		return fmt.Errorf("%w: %w", ErrCannotStore, err)
	}
	return r.announcer.Health()
}

// watchStorage tries a write when no guest's shows whether the database works. A replica writes at every tick anyway.
func (r *Receiver) watchStorage(ctx context.Context) {
	if r.store.Shared() {
		return
	}
	every(ctx, time.Second, func() {
		if asked := r.outage.asked.Swap(false); r.store.WriteError() != nil || asked && r.store.IdleFor() > idleTrust {
			r.store.TryWrite()
		}
	})
}

// noteTurnedAway remembers a guest whose delivery could not be stored.
func (r *Receiver) noteTurnedAway(id string) {
	if r.store.WriteError() == nil || !r.table.IsConnected(id) {
		return
	}
	r.outage.mu.Lock()
	defer r.outage.mu.Unlock()
	r.outage.turnedAway[id] = true
}

// excuseTurnedAway keeps those guests from counting as silent for as long as nothing can be stored. One that
// has given up meanwhile may have been trying to say how it ended.
func (r *Receiver) excuseTurnedAway() {
	r.outage.mu.Lock()
	defer r.outage.mu.Unlock()
	for id := range r.outage.turnedAway {
		r.editor.Excuse(id)
	}
	if r.store.WriteError() == nil {
		clear(r.outage.turnedAway)
	}
}
