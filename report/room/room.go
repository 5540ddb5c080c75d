// Package room shares a number of bytes among the requests that a server has in memory.
//
// It is exported for clawguest-hub, and is not Go API.
package room

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrBusy means that a request was turned away for lack of room, and may pass later.
var ErrBusy = errors.New("the hub is busy; try again")

// Patience is how long a client may take over a transfer while others wait for room.
const Patience = 2 * time.Second

// Room is a budget of bytes. The smallest request that waits goes first, and among equals the newest,
// so neither large requests nor a queue of stuck ones keeps an ordinary one out. It is safe for concurrent use.
type Room struct {
	size int
	wait time.Duration

	mu   sync.Mutex
	used int
	// waiting has the next to enter first.
	waiting []*Share
	// transfers has the shares whose end depends on a client.
	transfers map[*Share]transfer
}

type transfer struct {
	began     time.Time
	interrupt func()
}

// New returns a room of size bytes, for which a request waits at most that long.
func New(size int, wait time.Duration) *Room {
	return &Room{size: size, wait: wait, transfers: map[*Share]transfer{}}
}

// Share is one request's part of a room.
type Share struct {
	room    *Room
	entered chan struct{}
	// The room's lock guards these.
	bytes       int
	interrupted bool
}

// Take waits for that many bytes, or for the whole room if that is less. It fails with ctx's error or [ErrBusy].
func (r *Room) Take(ctx context.Context, bytes int) (*Share, error) {
	s := &Share{room: r, entered: make(chan struct{}), bytes: min(bytes, r.size)}
	r.mu.Lock()
	place, _ := slices.BinarySearchFunc(r.waiting, s.bytes, func(other *Share, bytes int) int { return cmp.Compare(other.bytes, bytes) })
	r.waiting = slices.Insert(r.waiting, place, s)
	r.admit()
	r.mu.Unlock()

	waiting, cancel := context.WithTimeout(ctx, r.wait)
	defer cancel()
	for {
		select {
		case <-s.entered:
			return s, nil
		case <-time.After(Patience / 8):
			r.interruptSlow()
		case <-waiting.Done():
			s.Release()
			return nil, cmp.Or(ctx.Err(), ErrBusy)
		}
	}
}

// admit lets in those that fit. The caller holds r.mu.
func (r *Room) admit() {
	for len(r.waiting) > 0 && r.used+r.waiting[0].bytes <= r.size {
		r.used += r.waiting[0].bytes
		close(r.waiting[0].entered)
		r.waiting = slices.Delete(r.waiting, 0, 1)
	}
}

func (r *Room) interruptSlow() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for s, t := range r.transfers {
		if time.Since(t.began) >= Patience {
			delete(r.transfers, s)
			s.interrupted = true
			t.interrupt()
		}
	}
}

// Transfer calls move, which waits on a client, and first gives back all but that many bytes. If move is slow while
// others wait, interrupt is called, which must make move fail and must not block. The error is then [ErrBusy].
func (s *Share) Transfer(bytes int, move func() error, interrupt func()) error {
	r := s.room
	r.mu.Lock()
	s.shrink(bytes)
	r.transfers[s] = transfer{time.Now(), interrupt}
	r.mu.Unlock()

	err := move()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.transfers, s)
	if s.interrupted {
		return ErrBusy
	}
	return err
}

// Release gives the share back. It may be called again.
func (s *Share) Release() {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-s.entered:
		s.shrink(0)
	default:
		r.waiting = slices.DeleteFunc(r.waiting, func(other *Share) bool { return other == s })
	}
}

// shrink gives back what the share has beyond that many bytes. The caller holds the room's lock.
func (s *Share) shrink(bytes int) {
	if bytes < s.bytes {
		s.room.used -= s.bytes - bytes
		s.bytes = bytes
		s.room.admit()
	}
}
