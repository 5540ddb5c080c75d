package turnwatch

import (
	"context"
	"log"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
)

// redialPause is the shortest time between two attempts to reach the plugin.
const redialPause = time.Second

// step is a change to the tracker.
type step func(*tracker, time.Time)

// feed is the connection to the guard plugin, for the life of one connection to the gateway.
// It is made again only when the gateway sends an event, so an absent plugin costs no wake-up.
type feed struct {
	stateDir string
	// steps carries what the plugin says to the goroutine that follows the gateway.
	steps    chan step
	reading  atomic.Bool
	dialedAt time.Time
}

// connect starts to read the plugin's records until ctx ends, if that is needed and possible.
func (f *feed) connect(ctx context.Context) {
	if f.reading.Load() || time.Since(f.dialedAt) < redialPause {
		return
	}
	f.dialedAt = time.Now()
	conn, err := callfeed.Dial(ctx, f.stateDir)
	if err != nil {
		return // the policy reports a plugin that should be there and is not
	}
	f.reading.Store(true)
	go func() {
		defer f.reading.Store(false)
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		send := func(next step) {
			select {
			case f.steps <- next:
			case <-ctx.Done():
			}
		}
		err := callfeed.Read(conn, func() { send((*tracker).feedOpened) }, func(record callfeed.Record) {
			send(func(tr *tracker, now time.Time) { tr.recorded(record, now) })
		})
		if err != nil && ctx.Err() == nil {
			log.Printf("cannot read the guard plugin's records: %v", err)
		}
		send((*tracker).feedClosed)
	}()
}
