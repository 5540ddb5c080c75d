// Package intake bounds the memory that deliveries take before the receiver has judged them.
// One is read only when there is room for it. A megabyte of empty messages would decode to a hundred, so they are counted first.
package intake

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/room"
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
	// copies is about how often a delivery's text is in memory on its way to the database.
	copies = 4

	// readingRoom bounds the deliveries of all guests as they arrive, and decodedRoom as they are judged and stored.
	readingRoom = 12 << 20
	decodedRoom = 24 << 20
	// roomWait is the longest wait for each. Both together are less than a guest waits for its receipt.
	roomWait = 4 * time.Second
	// Small is the size of a delivery that needs no room, as a heartbeat does not.
	Small = 1 << 10
)

// ErrNoID refuses a call that does not say which guest it is from.
var ErrNoID = errors.New("the request names no guest; a proxy must pass on its query, or the header " + wire.IDHeader)

// The errors of [Limiter.Receive], beside [room.ErrBusy].
var (
	ErrTooLarge  = errors.New("the delivery is larger than max")
	ErrMalformed = errors.New("cannot read the delivery")
)

// Limiter bounds one transport's deliveries. Its zero value is ready, and it is safe for concurrent use.
type Limiter struct {
	mu               sync.Mutex
	guests           map[string]*guest
	reading, decoded *room.Room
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
		l.guests, l.reading, l.decoded = map[string]*guest{}, room.New(readingRoom, roomWait), room.New(decodedRoom, roomWait)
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

// Body is a delivery that has begun to arrive.
type Body struct {
	Format Format
	// Size is at least its length.
	Size int
	// Read returns all of it. Interrupt makes that fail, and does not block.
	Read      func() ([]byte, error)
	Interrupt func()
}

// Receive reads and decodes a delivery of a guest that has a call open. Call release when it is no longer needed.
func (l *Limiter) Receive(ctx context.Context, id string, body Body) (delivery *wire.Delivery, release func(), err error) {
	var data []byte
	read := func() (err error) {
		data, err = body.Read()
		return err
	}
	switch {
	case body.Size > wire.MaxDeliveryBytes:
		err = errLimits
	case body.Size <= Small:
		err = read()
	default:
		var share *room.Share
		if share, err = l.reading.Take(ctx, body.Size); err == nil {
			defer share.Release()
			err = share.Transfer(body.Size, read, body.Interrupt)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return l.decode(ctx, id, data, body.Format)
}

var errLimits = fmt.Errorf("%w: it may have %d bytes, and %d messages and entries of lists", ErrTooLarge, wire.MaxDeliveryBytes, MaxParts)

// decode makes a large delivery wait until the guest has no other in memory, and until the hub has room.
func (l *Limiter) decode(ctx context.Context, id string, data []byte, format Format) (delivery *wire.Delivery, release func(), err error) {
	release = func() {}
	if len(data) > Small {
		parts := format.count(data)
		if len(data) > wire.MaxDeliveryBytes || parts > MaxParts {
			return nil, nil, errLimits
		}
		release, err = l.reserve(ctx, id, copies*len(data)+parts*bytesPerPart)
		if err != nil {
			return nil, nil, err
		}
	}
	delivery = &wire.Delivery{}
	if err := format.decode(data, delivery); err != nil {
		release()
		return nil, nil, fmt.Errorf("%w: it is not a Delivery message in %s", ErrMalformed, strings.TrimSpace(format.name+" "+position.FindString(err.Error())))
	}
	return delivery, release, nil
}

// position finds the place in a decoder's error. The rest of that quotes the input.
var position = regexp.MustCompile(`\(line \d{1,7}:\d{1,7}\)`)

func (l *Limiter) reserve(ctx context.Context, id string, bytes int) (release func(), err error) {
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
	share, err := l.decoded.Take(ctx, bytes)
	if err != nil {
		<-g.decoded
		return nil, err
	}
	return func() {
		share.Release()
		<-g.decoded
	}, nil
}
