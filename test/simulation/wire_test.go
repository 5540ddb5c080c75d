package simulation_test

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report/wire"
)

// overTheWire gives the receiver a copy of each delivery, so that it shares no memory with the guest.
func overTheWire(network func(context.Context, *wire.Delivery) (*wire.Receipt, error)) func(context.Context, *wire.Delivery) (*wire.Answer, error) {
	return func(ctx context.Context, sent *wire.Delivery) (*wire.Answer, error) {
		receipt, err := network(ctx, proto.CloneOf(sent))
		return &wire.Answer{Receipt: receipt}, err
	}
}
