package wrapper

import (
	"context"
	"log"
	"sync"
	"time"
)

// A paused process gets no notice of the pause, so time is counted in ticks, and a
// gap of more than maxTickGap counts as one tick.
const (
	tick       = 250 * time.Millisecond
	maxTickGap = 2 * tick
)

// cancelGrace is how long a function has to return once its context has ended.
const cancelGrace = time.Second

// clock measures active time: time in which the guest was not stopped, frozen or
// suspended. It ticks only while something is being timed.
type clock struct {
	// sleep waits for d, pauses included, and reports whether ctx lasted.
	sleep func(ctx context.Context, d time.Duration) bool
}

// stopwatch adds up active time. It must be read at least once a tick.
type stopwatch struct {
	mu       sync.Mutex
	total    time.Duration
	lastRead time.Time
}

func (w *stopwatch) elapsed() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	gap := now.Sub(w.lastRead)
	if gap > maxTickGap {
		gap = tick
	}
	w.total, w.lastRead = w.total+gap, now
	return w.total
}

// startStopwatch returns a stopwatch that keeps itself ticking until stop is called.
func (c clock) startStopwatch() (w *stopwatch, stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	w = &stopwatch{lastRead: time.Now()}
	go func() {
		for c.sleep(ctx, tick) {
			w.elapsed()
		}
	}()
	return w, stop
}

// sleepActive waits for d of active time, and reports whether ctx lasted.
func (c clock) sleepActive(ctx context.Context, d time.Duration) bool {
	w := stopwatch{lastRead: time.Now()}
	for left := d; left > 0 && c.sleep(ctx, min(left, tick)); {
		left = d - w.elapsed()
	}
	return ctx.Err() == nil
}

// withTimeout is [context.WithTimeout] in active time.
func (c clock) withTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		c.sleepActive(ctx, d)
		cancel()
	}()
	return ctx, cancel
}

// await reports whether done was closed within d of active time.
func (c clock) await(done <-chan struct{}, d time.Duration) bool {
	ctx, cancel := c.withTimeout(context.Background(), d)
	defer cancel()
	select {
	case <-done:
	case <-ctx.Done():
	}
	return closed(done)
}

// call runs f with a context that ends with ctx or after limit, and reports whether f
// returned. If f is still blocked cancelGrace after that, as on a dead mount, it is
// left running, and the caller must not read what f writes.
func (c clock) call(ctx context.Context, what string, limit time.Duration, f func(context.Context)) bool {
	ctx, cancel := c.withTimeout(ctx, limit)
	defer cancel()
	done := inBackground(func() { f(ctx) })
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	if !c.await(done, cancelGrace) {
		log.Printf("cannot wait any longer for %s", what)
		return false
	}
	return true
}

// inBackground runs f in a goroutine, and returns a channel that is closed when f returns.
func inBackground(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
