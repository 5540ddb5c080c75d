package uplink

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
)

// For the first eagerFor of a flush, tries begin at most eagerInterval apart. Someone is waiting
// for the process to exit, and its sandbox may soon be deleted.
const (
	eagerFor      = 2 * time.Minute
	eagerInterval = 2 * time.Second
)

// Flush returns nil once the hub has acknowledged everything in the source, and
// the outcome of a stop that is under way. It tries until ctx ends, but gives up at
// once where trying is no use: on a refused token or certificate, a wrong address,
// or a refused connection to a hub that this process has never reached.
func (u *Uplink) Flush(ctx context.Context) error { return u.flush(ctx, false) }

// Persist is [Uplink.Flush] that tries until ctx ends, whatever the hub answers.
func (u *Uplink) Persist(ctx context.Context) error { return u.flush(ctx, true) }

func (u *Uplink) flush(ctx context.Context, persist bool) error {
	if hub, _ := u.current(); hub.url == nil {
		return nil
	}
	defer u.disconnectUnlessRunning()
	if err := u.drain(ctx, persist); err != nil {
		return err
	}
	if err := u.awaitCommands(ctx); err != nil {
		return err
	}
	return u.drain(ctx, persist)
}

// drain sends until nothing is left to send.
func (u *Uplink) drain(ctx context.Context, persist bool) error {
	began, retry := time.Now(), backoff{Delays: u.options.Delays}
	var lastErr error
	for {
		tried := time.Now()
		result, err := u.step(ctx, false)
		hub, _ := u.current()
		failure, _ := errors.AsType[*deliveryError](err)
		switch {
		case err == nil && !result.sent && !result.pending:
			return result.unreadable
		case err != nil && result.greetingOnly:
			// The hub had everything when it last answered.
			return nil
		case ctx.Err() != nil:
			return hub.explain(cmp.Or(lastErr, err, ctx.Err()))
		case failure != nil && failure.lasting && !persist:
			return hub.explain(err)
		case err != nil:
			lastErr = err
			limit := retry.MaxBackoff
			if time.Since(began) < eagerFor {
				limit = min(limit, eagerInterval)
			}
			// The time that the try took counts towards the pause, so one that timed out is repeated at once.
			sleep.For(ctx, retry.next(limit)-time.Since(tried))
		default:
			lastErr = nil
			sleep.For(ctx, result.hold)
		}
	}
}

func (u *Uplink) disconnectUnlessRunning() {
	select {
	case u.sending <- struct{}{}:
		if u.running() == nil {
			u.sender.disconnect()
		}
		<-u.sending
	default:
		// Whoever is sending disconnects when done.
	}
}
