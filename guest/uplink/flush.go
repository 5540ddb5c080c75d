package uplink

import (
	"cmp"
	"context"
	"errors"

	"github.com/clawguest/clawguest/internal/sleep"
)

// Flush returns nil once the hub has acknowledged everything in the source, and
// the outcome of a stop that is under way. It tries until ctx ends, but gives up at
// once where trying is no use: on a refused token or certificate, a wrong address,
// or a refused connection to a hub that this process has never reached.
func (u *Uplink) Flush(ctx context.Context) error {
	if hub, _ := u.current(); hub.url == nil {
		return nil
	}
	defer u.disconnectUnlessRunning()
	if err := u.drain(ctx); err != nil {
		return err
	}
	if err := u.awaitCommands(ctx); err != nil {
		return err
	}
	return u.drain(ctx)
}

// Persist is [Uplink.Flush] that tries until ctx ends, whatever the hub answers.
func (u *Uplink) Persist(ctx context.Context) error {
	retry := backoff{Delays: u.options.Delays}
	for {
		err := u.Flush(ctx)
		if !errors.As(err, new(*deliveryError)) || !sleep.For(ctx, retry.next()) {
			return err
		}
	}
}

func (u *Uplink) drain(ctx context.Context) error {
	retry := backoff{Delays: u.options.Delays}
	var last error
	for {
		result, err := u.step(ctx, false)
		hub, _ := u.current()
		var t *deliveryError
		switch {
		case err == nil && !result.sent && !result.pending:
			return result.unreadable
		case err != nil && result.greetingOnly:
			// The hub had everything when it last answered.
			return nil
		case ctx.Err() != nil:
			return hub.explain(cmp.Or(last, err, ctx.Err()))
		case errors.As(err, &t) && t.lasting:
			return hub.explain(err)
		case err != nil:
			last = err
			sleep.For(ctx, retry.next())
		default:
			last = nil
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
