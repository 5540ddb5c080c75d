package simulation_test

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report/protocol"
	"github.com/clawguest/clawguest/report/wire"
)

// overTheWire joins the guest's messages to the receiver's, by way of their bytes.
func overTheWire(network func(context.Context, *wire.Delivery) (*wire.Receipt, error)) func(context.Context, protocol.Delivery) (protocol.Answer, error) {
	return func(ctx context.Context, sent protocol.Delivery) (protocol.Answer, error) {
		delivery := &wire.Delivery{}
		if err := proto.Unmarshal(protocol.FromDelivery(sent).Proto(), delivery); err != nil {
			return protocol.Answer{}, err
		}
		receipt, err := network(ctx, delivery)
		if err != nil {
			return protocol.Answer{}, err
		}
		answer, err := proto.Marshal(&wire.Answer{Receipt: receipt})
		if err != nil {
			return protocol.Answer{}, err
		}
		return protocol.AnswerFromProto(answer)
	}
}
