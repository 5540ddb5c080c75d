package receiver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/wire"
)

// This file has what a transport calls: [Receiver.ServeHTTP], or package receivergrpc.

// Caller is one request or stream of a guest whose token was accepted. It is safe for concurrent use.
type Caller struct {
	receiver  *Receiver
	id, token string
	sender    ingest.Sender
	group     string
}

// Identify checks that token may speak for the guest called id. A transport calls it for each request or stream.
func (r *Receiver) Identify(ctx context.Context, id, token string) (*Caller, error) {
	grant, err := r.checkToken(ctx, id, token)
	if err != nil {
		return nil, err
	}
	c := &Caller{receiver: r, id: id, token: token, group: id, sender: ingest.Sender{SharedToken: grant.Prefix != "", Labels: grant.Labels}}
	if c.sender.SharedToken {
		c.group = rand.Text()
	}
	return c, nil
}

func (r *Receiver) checkToken(ctx context.Context, id, token string) (Grant, error) {
	if id == "" {
		return Grant{}, r.Refuse("", intake.ErrNoID)
	}
	if err := wire.CheckName(id); err != nil {
		return Grant{}, r.Refuse("", fmt.Errorf("%w: the guest's id %w", ErrInvalid, err))
	}
	grant, err := r.options.authenticate(ctx, id, token)
	switch {
	case err == nil:
		return grant, nil
	case errors.Is(err, ErrUnauthorized):
		r.metrics.refusedTokens.Inc()
	default:
		r.editor.Excuse(id)
		err = fmt.Errorf("cannot authenticate: %w", err)
	}
	r.recordRefusal(id, err, token)
	return Grant{}, err
}

// Group names the calls that a transport may bound together. That is the guest's id, unless the token is
// shared: then another sandbox could use the bound to end this one's calls, so each call is a group of its own.
func (c *Caller) Group() string { return c.group }

// Recheck returns an error if the token has expired or been revoked. A stream calls it before each delivery.
func (c *Caller) Recheck(ctx context.Context) error {
	_, err := c.receiver.checkToken(ctx, c.id, c.token)
	return err
}

// Deliver takes in a delivery, and returns once what the receipt acknowledges is on disk.
func (c *Caller) Deliver(delivery *wire.Delivery) (*wire.Receipt, error) {
	return c.receiver.deliver(c.id, delivery, c.sender)
}

// AwaitCommand is [Receiver.AwaitCommand] for the runner that a delivery names, or for none if that is nil.
// It also ends when the token is no longer valid.
func (c *Caller) AwaitCommand(ctx context.Context, delivery *wire.Delivery) error {
	r := c.receiver
	if err := r.editor.CheckRunner(ctx, c.id, delivery, c.sender); err != nil {
		return r.Refuse(c.id, err)
	}
	for {
		waiting, cancel := context.WithTimeout(ctx, r.options.OfflineAfter)
		err := r.AwaitCommand(waiting, c.id, delivery.GetRunner())
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
		if err := c.Recheck(ctx); errors.Is(err, ErrUnauthorized) {
			return err
		}
	}
}

// Admit is [Receiver.Identify] for a transport that goes on to call [Receiver.Deliver] and [Receiver.AwaitCommand].
// Those know nothing of the token, so Admit refuses one that a fleet shares.
func (r *Receiver) Admit(ctx context.Context, id, token string) error {
	grant, err := r.checkToken(ctx, id, token)
	if grant.Prefix != "" {
		return r.Refuse(id, fmt.Errorf("%w: %w", ErrUnauthorized, errSharedToken))
	}
	return err
}

// Deliver takes in a delivery from a guest that [Receiver.Admit] has let in, and returns
// once what the receipt acknowledges is on disk.
func (r *Receiver) Deliver(id string, delivery *wire.Delivery) (*wire.Receipt, error) {
	return r.deliver(id, delivery, ingest.Sender{})
}

func (r *Receiver) deliver(id string, delivery *wire.Delivery, from ingest.Sender) (*wire.Receipt, error) {
	if r.life.Err() != nil {
		return nil, ErrClosed
	}
	if err := ingest.Check(delivery); err != nil {
		return nil, r.Refuse(id, err)
	}
	if err := r.peers.Health(); err != nil {
		return nil, r.Refuse(id, err)
	}
	began := time.Now()
	receipt, err := r.editor.Deliver(id, delivery, from)
	r.metrics.observeDelivery(delivery, time.Since(began), err)
	switch {
	case err == nil:
		return receipt, nil
	case errors.Is(err, ErrFull), ingest.IsIntrusion(err):
		return nil, r.Refuse(id, err)
	default:
		r.noteTurnedAway(id)
		return nil, r.Refuse(id, fmt.Errorf("cannot store the delivery: %w", err))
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
