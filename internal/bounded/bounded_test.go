package bounded

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		quick := func(context.Context) string { return "result" }
		cancellable := func(ctx context.Context) string { <-ctx.Done(); return "partial" }
		stuck := func(context.Context) string { <-release; return "result" }
		for name, c := range map[string]struct {
			call        func(context.Context) string
			cancelAfter time.Duration
			want        string
			takes       time.Duration
		}{
			"quick":            {quick, time.Hour, "result", 0},
			"cancellable":      {cancellable, time.Hour, "timed out", time.Minute},
			"stuck":            {stuck, time.Hour, "timed out", time.Minute + cleanupGrace},
			"stuck, cancelled": {stuck, time.Second, "timed out", time.Second + cleanupGrace},
			"cancelled before": {stuck, 0, "timed out", 0},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), c.cancelAfter)
			start := time.Now()
			if got := Call(ctx, time.Minute, "timed out", c.call); got != c.want || time.Since(start) != c.takes {
				t.Errorf("%s: got %q after %s, want %q after %s", name, got, time.Since(start), c.want, c.takes)
			}
			cancel()
		}
	})
}

func TestBlockingWaitsNoLongerThanItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, start := make(chan struct{}), time.Now()
		defer close(release)
		quick := Blocking(time.Minute, "timed out", func() string { return "result" })
		stuck := Blocking(time.Minute, "timed out", func() string { <-release; return "result" })
		if quick != "result" || stuck != "timed out" || time.Since(start) != time.Minute {
			t.Errorf("got %q and %q after %s", quick, stuck, time.Since(start))
		}
	})
}

func TestBreakerAbandonsFewCallsAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var breaker Breaker
		var calls atomic.Int32
		release := make(chan struct{})
		stuck := func(context.Context) bool { calls.Add(1); <-release; return true }
		quick := func(context.Context) bool { return true }
		try := func(call func(context.Context) bool) bool {
			return CallWith(t.Context(), &breaker, 10*time.Second, false, call)
		}
		for start := time.Now(); time.Since(start) < 24*time.Hour; time.Sleep(30 * time.Second) {
			try(stuck)
		}
		if n := calls.Load(); n < 2 || n > 15 {
			t.Errorf("a day of polling abandons %d calls", n)
		}
		time.Sleep(24 * time.Hour)
		if first, second := try(quick), try(quick); !first || !second {
			t.Error("calls that would succeed are still refused")
		}
		try(stuck)
		close(release)
		synctest.Wait()
		if !try(quick) {
			t.Error("a call is refused although the stuck one has returned")
		}
	})
}
