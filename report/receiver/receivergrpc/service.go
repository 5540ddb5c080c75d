// Package receivergrpc serves a [receiver.Receiver] over gRPC. It is a package of
// its own so that a hub which speaks only HTTP does not link gRPC.
//
// This package is Go API.
package receivergrpc

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
)

// Register adds the uplink service to a server.
func Register(server grpc.ServiceRegistrar, r *receiver.Receiver) {
	wiregrpc.RegisterUplinkServiceServer(server, &service{receiver: r})
}

// ServerOptions suit a server that is there for guests: many quiet streams, each
// with small messages.
func ServerOptions() []grpc.ServerOption {
	const bufferBytes, windowBytes = 4 << 10, 64 << 10
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(wire.MaxDeliveryBytes),
		grpc.ReadBufferSize(bufferBytes),
		grpc.WriteBufferSize(bufferBytes),
		// Fixed windows spare a ping for every message, by which gRPC would size them. They
		// also bound what a stream can send ahead of its receipts.
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
	}
}

type service struct {
	wiregrpc.UnimplementedUplinkServiceServer
	receiver *receiver.Receiver
	intake   intake.Limiter
}

// call is one guest's stream.
type call struct {
	*service
	stream    wiregrpc.UplinkService_ConnectServer
	id, token string
	// runner passes on the runner that the first delivery named, if any.
	runner chan string
	// sending keeps the two senders apart.
	sending sync.Mutex
}

// Connect implements the service. Deliveries are read on a goroutine of their own,
// because only this method's return can interrupt a read.
func (s *service) Connect(stream wiregrpc.UplinkService_ConnectServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	c := &call{service: s, stream: stream, runner: make(chan string, 1)}
	c.id, c.token = wire.Credentials(func(name string) string {
		if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
			return values[0]
		}
		return ""
	})
	if err := s.receiver.Admit(ctx, c.id, c.token); err != nil {
		return statusOf(err)
	}
	defer s.intake.Open(c.id, func() { end(status.Error(codes.Unavailable, "newer streams of this guest have replaced this one")) })()
	first, named := context.WithCancel(ctx)
	defer named()
	go func() { end(c.takeDeliveries(ctx, named)) }()
	err := c.tellOfCommands(ctx, first)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return statusOf(err)
}

func (c *call) takeDeliveries(ctx context.Context, named func()) error {
	for first := true; ; first = false {
		runner, receipt, err := c.takeDelivery(ctx)
		if err != nil {
			return err
		}
		if err := c.send(ctx, &wire.Answer{Receipt: receipt}); err != nil {
			return err
		}
		if first {
			c.runner <- runner
			named()
		}
	}
}

func (c *call) takeDelivery(ctx context.Context) (runner string, receipt *wire.Receipt, err error) {
	// An empty message keeps all as unknown fields, so the bytes can be looked at before they are decoded.
	var raw emptypb.Empty
	if err := c.stream.RecvMsg(&raw); err != nil {
		return "", nil, err
	}
	// Asking again each time ends the stream of a token that has been revoked.
	if err := c.receiver.Admit(ctx, c.id, c.token); err != nil {
		return "", nil, err
	}
	delivery, release, err := c.intake.Decode(ctx, c.id, raw.ProtoReflect().GetUnknown(), intake.Protobuf)
	if err != nil {
		return "", nil, err
	}
	defer release()
	receipt, err = c.receiver.Deliver(c.id, delivery)
	return delivery.Runner, receipt, err
}

// tellOfCommands runs until the stream or the receiver ends. first ends with the first delivery.
func (c *call) tellOfCommands(ctx, first context.Context) error {
	// No command is addressed to a nameless runner, so this only waits.
	if err := c.receiver.AwaitCommand(first, c.id, ""); errors.Is(err, receiver.ErrClosed) || ctx.Err() != nil {
		return err
	}
	runner := <-c.runner
	for {
		if err := c.receiver.AwaitCommand(ctx, c.id, runner); err != nil {
			return err
		}
		if err := c.send(ctx, &wire.Answer{CommandWaiting: true}); err != nil {
			return err
		}
	}
}

func (c *call) send(ctx context.Context, answer *wire.Answer) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	answer.SentAtMs = uint64(time.Now().UnixMilli())
	return c.stream.Send(answer)
}

func statusOf(err error) error {
	if _, isStatus := status.FromError(err); isStatus && errors.Unwrap(err) == nil {
		return err
	}
	switch {
	case errors.Is(err, io.EOF) && errors.Unwrap(err) == nil:
		return nil
	case errors.Is(err, receiver.ErrUnauthorized):
		return status.Error(codes.Unauthenticated, err.Error())
	case errors.Is(err, receiver.ErrFull), errors.Is(err, intake.ErrTooLarge):
		return status.Error(codes.ResourceExhausted, err.Error())
	case errors.Is(err, receiver.ErrInvalid), errors.Is(err, intake.ErrMalformed):
		return status.Error(codes.InvalidArgument, err.Error())
	default:
		// The cause is in the hub's log, and is none of the guest's business.
		return status.Error(codes.Unavailable, "the hub cannot take reports now")
	}
}
