// Package intake bounds the memory that deliveries take before the receiver has judged them.
// A megabyte of empty messages would decode to a hundred, so they are counted first.
package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/clawguest/clawguest/report/wire"
)

const (
	// MaxOpen bounds one guest's streams or requests.
	MaxOpen = 8
	// MaxParts bounds the messages and the entries of lists in one delivery. A guest sends
	// at most 160 KiB at once, which real reports never fill with so many.
	MaxParts = 32 << 10
	// bytesPerPart is about the most that a part takes once it is decoded.
	bytesPerPart = 256
	// budget bounds the decoded deliveries of all guests together. Those of at most small bytes do not count.
	budget = 64 << 20
	small  = 1 << 10
)

// ErrNoID refuses a call that does not say which guest it is from.
var ErrNoID = errors.New("the request names no guest; a proxy must pass on its query, or the header " + wire.IDHeader)

// The errors of [Limiter.Decode].
var (
	ErrTooLarge  = errors.New("the delivery is larger than max")
	ErrMalformed = errors.New("cannot read the delivery")
)

// Limiter bounds one transport's deliveries. Its zero value is ready, and it is safe for concurrent use.
type Limiter struct {
	mu     sync.Mutex
	guests map[string]*guest
	budget *semaphore.Weighted
}

type guest struct {
	// open has a way to end each of its calls, the oldest first. calls also counts those that were told to end.
	open  []*func()
	calls int
	// decoded is full while the guest has a large delivery in memory.
	decoded chan struct{}
}

// Open counts a guest's stream or request until done is called. Beyond [MaxOpen] it ends the oldest. To
// refuse the newest would let connections that have died unnoticed lock a guest out. end must not block.
func (l *Limiter) Open(id string, end func()) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.guests == nil {
		l.guests, l.budget = map[string]*guest{}, semaphore.NewWeighted(budget)
	}
	g := l.guests[id]
	if g == nil {
		g = &guest{decoded: make(chan struct{}, 1)}
		l.guests[id] = g
	}
	if len(g.open) == MaxOpen {
		(*g.open[0])()
		g.open = slices.Delete(g.open, 0, 1)
	}
	g.open, g.calls = append(g.open, &end), g.calls+1
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		g.open = slices.DeleteFunc(g.open, func(other *func()) bool { return other == &end })
		g.calls--
		if g.calls == 0 {
			delete(l.guests, id)
		}
	}
}

// Decode decodes a delivery of a guest that has a call open. A large one waits until the guest has no
// other in memory, and until the hub has room. Call release when it is no longer needed.
func (l *Limiter) Decode(ctx context.Context, id string, data []byte, format Format) (delivery *wire.Delivery, release func(), err error) {
	release = func() {}
	if len(data) > small {
		parts := format.count(data)
		if len(data) > wire.MaxDeliveryBytes || parts > MaxParts {
			return nil, nil, fmt.Errorf("%w: it may have %d bytes, and %d messages and entries of lists", ErrTooLarge, wire.MaxDeliveryBytes, MaxParts)
		}
		release, err = l.reserve(ctx, id, int64(len(data)+parts*bytesPerPart))
		if err != nil {
			return nil, nil, err
		}
	}
	delivery = &wire.Delivery{}
	if err := format.decode(data, delivery); err != nil {
		release()
		return nil, nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return delivery, release, nil
}

func (l *Limiter) reserve(ctx context.Context, id string, bytes int64) (release func(), err error) {
	l.mu.Lock()
	g := l.guests[id]
	l.mu.Unlock()
	if g == nil {
		return nil, context.Canceled
	}
	select {
	case g.decoded <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := l.budget.Acquire(ctx, bytes); err != nil {
		<-g.decoded
		return nil, err
	}
	return func() {
		l.budget.Release(bytes)
		<-g.decoded
	}, nil
}
