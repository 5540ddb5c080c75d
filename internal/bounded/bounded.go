// Package bounded puts a time limit on calls that cannot be cancelled, such as a stat
// on a dead network mount. A call that is stuck is abandoned in its goroutine.
package bounded

import (
	"context"
	"time"
)

// cleanupGrace is how long a cancelled call has to kill the processes that it started.
const cleanupGrace = time.Second

// Call returns the result of call, or timedOut if limit passes or ctx ends first. Since
// call may outlive Call, it must not write to anything that the caller goes on to use.
func Call[T any](ctx context.Context, limit time.Duration, timedOut T, call func(context.Context) T) T {
	result, _ := run(ctx, limit, cleanupGrace, timedOut, call)
	return result
}

// Blocking is [Call] for a call that takes no context. Such a call cannot clean up, so it is abandoned as soon as limit passes.
func Blocking[T any](limit time.Duration, timedOut T, call func() T) T {
	result, _ := run(context.Background(), limit, 0, timedOut, func(context.Context) T { return call() })
	return result
}

// run waits for a call until limit, and then for grace more. If it abandons the call, abandoned receives a value when that call returns.
func run[T any](ctx context.Context, limit, grace time.Duration, timedOut T, call func(context.Context) T) (result T, abandoned <-chan T) {
	if ctx.Err() != nil {
		return timedOut, nil
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	returned := make(chan T, 1)
	go func() { returned <- call(ctx) }()
	select {
	case result := <-returned:
		if ctx.Err() == nil {
			return result, nil
		}
	case <-ctx.Done():
		select {
		case <-returned:
		case <-time.After(grace):
			return timedOut, returned
		}
	}
	return timedOut, nil
}

// Breaker is a circuit breaker for a call that is repeated. Each abandoned call keeps a
// thread, so polling a dead mount would in time use up the sandbox's pids.
// The zero value is ready for use, by one goroutine at a time.
type Breaker struct {
	// stuck reports whether the last abandoned call is still running. It is nil after a call that returned.
	stuck   func() bool
	backoff time.Duration
	retryAt time.Time
}

// CallWith is [Call], but returns timedOut at once while the breaker's last call is stuck.
// After a delay, which doubles, it tries again anyway: the mount may have been replaced.
func CallWith[T any](ctx context.Context, b *Breaker, limit time.Duration, timedOut T, call func(context.Context) T) T {
	if b.stuck != nil && b.stuck() && time.Now().Before(b.retryAt) {
		return timedOut
	}
	result, abandoned := run(ctx, limit, cleanupGrace, timedOut, call)
	if abandoned == nil {
		*b = Breaker{}
		return result
	}
	b.stuck = func() bool { return len(abandoned) == 0 }
	b.backoff = 2 * max(b.backoff, limit)
	b.retryAt = time.Now().Add(b.backoff)
	return result
}
