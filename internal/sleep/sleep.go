// Package sleep sleeps in a way that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For sleeps for d or until ctx ends, and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Nudge wakes whoever waits on c, which has room for one signal. It never blocks, so nudges that come together count once.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
