package uplink

import (
	"context"
	"errors"

	"github.com/clawguest/clawguest/report/protocol"
)

// errInvalid is a receiver's refusal of a delivery, which it gives only to a guest whose token it has accepted.
var errInvalid = errors.New("the receiver found the delivery invalid")

// invalidOpening begins every release's words for that refusal.
const invalidOpening = "invalid request: "

// Probe makes a real exchange with the hub, and returns the whole of the error if that
// fails. It sends a delivery that no receiver stores, so it changes nothing there.
func Probe(ctx context.Context, target Target) error {
	hub, err := newEndpoint(target)
	if err != nil {
		return err
	}
	link := hub.open(Delays{}.withDefaults(), func() {})
	defer link.close()
	switch _, err = link.exchange(ctx, protocol.Delivery{}); {
	case errors.Is(err, errInvalid):
		return nil
	case err == nil:
		return hub.explain(notReceiver(errors.New("it accepted a delivery that a receiver refuses")))
	default:
		return hub.explain(err)
	}
}
