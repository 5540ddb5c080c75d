package live

import (
	"hash/crc32"
	"sync"
)

// signals wakes those who wait for a key. Keys share a fixed number of channels, so that waiting
// for any number of them takes bounded memory. The price is a rare wake-up with nothing to see.
type signals struct {
	mu       sync.Mutex
	channels [8192]chan struct{}
	// fleet is the channel of the key wholeFleet, which is fired too often to share one.
	fleet chan struct{}
}

func (s *signals) channelOf(key string) *chan struct{} {
	if key == wholeFleet {
		return &s.fleet
	}
	return &s.channels[crc32.ChecksumIEEE([]byte(key))%uint32(len(s.channels))]
}

// next returns a channel that is closed when key is next fired.
func (s *signals) next(key string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.channelOf(key)
	if *c == nil {
		*c = make(chan struct{})
	}
	return *c
}

func (s *signals) fire(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.channelOf(key); *c != nil {
		close(*c)
		*c = nil
	}
}

// wholeFleet is the key of those who watch every guest.
const wholeFleet = ""

// Watch returns a channel that is closed when a guest may have changed. With an empty id, that is any guest.
func (t *Table) Watch(id string) <-chan struct{} { return t.changed.next(id) }

// publish wakes those who watch the guest, and those who watch the fleet.
func (t *Table) publish(id string) {
	t.changed.fire(id)
	t.changed.fire(wholeFleet)
}

// requestHeartbeat asks a runner for one, whose receipt will carry its commands. The caller holds t.mu.
func (t *Table) requestHeartbeat(g *guest, runner string) {
	g.wantedFrom = runner
	t.wanted.fire(g.id)
}

// TakeRequest reports, once, that a runner should send a heartbeat now. Otherwise it returns a
// channel that is closed when it is worth asking again.
func (t *Table) TakeRequest(id, runner string) (wanted bool, again <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g := t.guests[id]; g != nil && runner != "" && g.wantedFrom == runner {
		g.wantedFrom = ""
		return true, nil
	}
	return false, t.wanted.next(id)
}
