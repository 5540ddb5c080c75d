package uplink

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// maxAnswerBytes is far more than a receipt needs.
const maxAnswerBytes = 256 << 10

// link is a connection to the hub, by either transport.
type link interface {
	// exchange sends a delivery and returns the answer to it. Its error is a *deliveryError, after which the link must be closed.
	exchange(ctx context.Context, delivery *wire.Delivery) (*wire.Answer, error)
	close()
}

// directLink is [Options].Exchange.
type directLink func(context.Context, *wire.Delivery) (*wire.Answer, error)

func (l directLink) exchange(ctx context.Context, delivery *wire.Delivery) (*wire.Answer, error) {
	answer, err := l(ctx, delivery)
	if err != nil {
		return nil, unreachable(err)
	}
	return answer, nil
}

func (directLink) close() {}

// open returns a link that calls requestBeat when a heartbeat is wanted at once. It connects at the first exchange.
func (e endpoint) open(token string, delays Delays, requestBeat func()) (link, error) {
	if err := e.checkProxy(); err != nil {
		return nil, unusableProxy(err)
	}
	if e.isGRPC() {
		return newGRPCLink(e, token, requestBeat)
	}
	return newHTTPLink(e, token, delays, requestBeat), nil
}

// deliver sends a delivery over l. It returns an answer only if that holds the receipt for this delivery.
func (e endpoint) deliver(ctx context.Context, l link, delivery *wire.Delivery) (*wire.Answer, error) {
	answer, err := l.exchange(ctx, delivery)
	if failure, ok := errors.AsType[*deliveryError](err); ok {
		if failure.warning == catalog.HubBadCertificate && e.lacksAuthorities() {
			failure.warning = catalog.HubNoCABundle
		}
		failure.cause = e.hideProxyPassword(failure.cause)
	}
	if err != nil {
		return nil, err
	}
	if answer.GetReceipt().GetIncarnation() != delivery.Incarnation {
		return nil, notReceiver(errors.New("its answer holds no receipt"))
	}
	return answer, nil
}

// Probe returns nil only if the hub answers with a receipt, which it gives only to a guest whose token
// it accepts. It sends a greeting for a made-up incarnation, so it changes nothing there.
func Probe(ctx context.Context, target Target) error {
	hub, err := newEndpoint(target)
	if err != nil {
		return err
	}
	token, err := hub.ReadToken()
	if err != nil {
		return err
	}
	link, err := hub.open(token, Delays{}.withDefaults(), func() {})
	if err != nil {
		return hub.explain(err)
	}
	defer link.close()
	if _, err := hub.deliver(ctx, link, &wire.Delivery{Incarnation: rand.Text()}); err != nil {
		return hub.explain(err)
	}
	return nil
}
