package receiver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/wire"
)

// This file has what a transport calls: [Receiver.ServeHTTP], or package receivergrpc.

// Admit checks a guest's credentials. A transport calls it before each
// [Receiver.Deliver] and before [Receiver.AwaitCommand].
func (r *Receiver) Admit(ctx context.Context, id, token string) error {
	if err := wire.CheckName(id); err != nil {
		return fmt.Errorf("%w: the guest's id in %s %w", ErrInvalid, wire.IDHeader, err)
	}
	ok, err := r.options.Authenticate(ctx, wire.SandboxID(id), token)
	if err != nil {
		r.options.Logger.Error("cannot authenticate a guest", "guest", id, "error", err)
		r.editor.Excuse(id)
		return fmt.Errorf("cannot authenticate: %w", err)
	}
	if !ok {
		r.metrics.refusedTokens.Inc()
		r.logRefusal(id, "refused a guest's token; if the secret has changed, put the old one in CLAWGUEST_HUB_SECRET_PREVIOUS, or repeat the guest's clawguest run --detach with a new token")
		return ErrUnauthorized
	}
	return nil
}

// Deliver takes in a delivery from a guest that [Receiver.Admit] has let in, and returns
// once what the receipt acknowledges is on disk.
func (r *Receiver) Deliver(id string, delivery *wire.Delivery) (*wire.Receipt, error) {
	if r.life.Err() != nil {
		return nil, ErrClosed
	}
	if err := ingest.Check(delivery); err != nil {
		return nil, err
	}
	if err := r.peers.Health(); err != nil {
		return nil, err
	}
	began := time.Now()
	receipt, err := r.editor.Deliver(id, delivery)
	r.metrics.observeDelivery(delivery, time.Since(began), err)
	switch {
	case errors.Is(err, ErrFull):
		r.logRefusal(id, "refused a guest, since the hub has as many living ones as it allows; raise --max-guests")
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("cannot store the delivery: %w", err)
	default:
		return receipt, nil
	}
}

// AwaitCommand returns nil when the guest's runner should be told to send a heartbeat, as when
// a command is waiting. Otherwise it returns ctx's error or [ErrClosed].
func (r *Receiver) AwaitCommand(ctx context.Context, id, runner string) error {
	for ctx.Err() == nil {
		wanted, again := r.table.TakeRequest(id, runner)
		if wanted {
			return nil
		}
		select {
		case <-again:
		case <-ctx.Done():
		case <-r.life.Done():
			return ErrClosed
		}
	}
	return ctx.Err()
}

func (r *Receiver) logRefusal(id, message string) {
	if r.refusals.allow(id) {
		r.options.Logger.Warn(message, "guest", id)
	}
}

// refusalLog bounds how many refusals are logged, since anyone can send a wrong token.
type refusalLog struct {
	mu sync.Mutex
	// logged lists the ids whose refusal has been logged since the start of the present minute.
	logged []string
	since  time.Time
}

func (l *refusalLog) allow(id string) bool {
	const perMinute = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > time.Minute {
		l.logged, l.since = nil, time.Now()
	}
	if len(l.logged) == perMinute || slices.Contains(l.logged, id) {
		return false
	}
	l.logged = append(l.logged, id)
	return true
}
