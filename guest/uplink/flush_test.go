package uplink

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

func TestPersistDeliversSoonAfterAnOutage(t *testing.T) {
	for _, c := range []struct {
		outage, within time.Duration
		// hangs means that a try waits for the hub's return, or until it times out.
		hangs    bool
		maxTries int
	}{
		{20 * time.Second, 2 * time.Second, false, 15},
		{20*time.Second + time.Millisecond, 0, true, 5},
		{time.Minute + time.Second, 2 * time.Second, false, 40},
		{10 * time.Minute, 8 * time.Second, false, 130},
	} {
		synctest.Test(t, func(t *testing.T) {
			back, tries := time.Now().Add(c.outage), 0
			exchange := func(ctx context.Context, d *wire.Delivery) (*wire.Answer, error) {
				tries++
				if c.hangs {
					select {
					case <-ctx.Done():
					case <-time.After(time.Until(back)):
					}
				}
				if time.Now().Before(back) {
					return nil, errors.New("the hub is away")
				}
				return &wire.Answer{Receipt: &wire.Receipt{Incarnation: d.Incarnation, Acked: d.After + uint64(len(d.Reports))}}, nil
			}
			longest := func(limit time.Duration) time.Duration { return limit - 1 }
			g := newGuest(t, "https://hub.invalid", func(o *Options) { o.Exchange, o.Delays, o.Warnings = exchange, Delays{Jitter: longest}, nil })
			g.notice(1)
			testenv.Must(t, g.Persist(t.Context()))
			if late := time.Since(back); late > c.within || tries > c.maxTries {
				t.Errorf("after an outage of %s the report came %s late, at try %d", c.outage, late, tries)
			}
		})
	}
}

func TestPersistWaitsForAHubThatFlushGivesUpOn(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		h.stop()
		g := h.guest(func(o *Options) { o.Delays.WarnAfter = 50 * time.Millisecond })
		g.notice(1)
		if err := g.flush(); err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("with no hub, Flush gives %v", err)
		}
		done := make(chan error)
		go func() { done <- g.Persist(t.Context()) }()
		testenv.Eventually(t, func() error {
			if !g.warns("hub_unreachable") {
				return errors.New("the guest does not warn")
			}
			return nil
		})
		h.start()
		testenv.Must(t, <-done)
		h.awaitCopy(g)
	})
}
