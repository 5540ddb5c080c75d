package receiver

import (
	"context"

	"github.com/clawguest/clawguest/internal/sqlstore"
)

// HoldTicks stops the receiver's timer until resume is closed.
func (r *Receiver) HoldTicks(resume <-chan struct{}) {
	r.beforeTick.Store(new(func() { <-resume }))
}

// NewOn is [New] with a store of the test's own.
func NewOn(store sqlstore.Store, options Options) (*Receiver, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	return start(context.Background(), options, store)
}

// InMemory counts the guests that the receiver has in memory.
func (r *Receiver) InMemory() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.guests)
}
