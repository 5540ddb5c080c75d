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

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/room"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
)

// Register adds the uplink service to a server. The service reads a stream's messages itself, in order
// to bound their memory, so an interceptor sees the stream and its answers, but no call of RecvMsg.
func Register(server grpc.ServiceRegistrar, r *receiver.Receiver) {
	wiregrpc.RegisterUplinkServiceServer(server, &service{receiver: r})
}

// ServerOptions suit a server that is there for guests: many quiet streams, each
// with small messages.
func ServerOptions() []grpc.ServerOption {
	const bufferBytes, windowBytes, headerBytes = 4 << 10, 64 << 10, 64 << 10
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(wire.MaxDeliveryBytes),
		// The default lets a stream send 16 MiB of headers before its token is checked.
		grpc.MaxHeaderListSize(headerBytes),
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
	stream wiregrpc.UplinkService_ConnectServer
	id     string
	caller *receiver.Caller
	// end ends the stream with an error.
	end context.CancelCauseFunc
	// runner passes on the runner and the key that the first delivery named, if any.
	runner chan *wire.Delivery
	// sending keeps the two senders apart.
	sending sync.Mutex
}

// Connect implements the service. Deliveries are read on a goroutine of their own,
// because only this method's return can interrupt a read.
func (s *service) Connect(stream wiregrpc.UplinkService_ConnectServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	c := &call{service: s, stream: stream, end: end, runner: make(chan *wire.Delivery, 1)}
	id, token := wire.Credentials(func(name string) string {
		if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
			return values[0]
		}
		return ""
	})
	caller, err := s.receiver.Identify(ctx, id, token)
	if err != nil {
		return c.finish(err)
	}
	c.id, c.caller = id, caller
	defer s.intake.Open(caller.Group(), func() { end(status.Error(codes.Unavailable, "newer streams of this guest have replaced this one")) })()
	untilFirst, gotFirst := context.WithCancel(ctx)
	defer gotFirst()
	go func() { end(c.takeDeliveries(ctx, gotFirst)) }()
	err = c.announceCommands(ctx, untilFirst)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c.finish(err)
}

func (c *call) takeDeliveries(ctx context.Context, gotFirst func()) error {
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
			gotFirst()
		}
	}
}

func (c *call) takeDelivery(ctx context.Context) (runner *wire.Delivery, receipt *wire.Receipt, err error) {
	size, read, err := nextMessage(c.stream)
	if err != nil {
		if status.Code(err) == codes.ResourceExhausted {
			_ = c.receiver.Refuse(c.id, intake.ErrTooLarge) // gRPC has answered already.
		}
		return nil, nil, err
	}
	if err := c.caller.Recheck(ctx); err != nil {
		return nil, nil, err
	}
	delivery, release, err := c.intake.Receive(ctx, c.caller.Group(), intake.Body{
		Format: intake.Protobuf, Size: size, Read: read, Interrupt: func() { c.end(room.ErrBusy) },
	})
	switch {
	case err == nil:
	case errors.Is(err, room.ErrBusy), errors.Is(err, intake.ErrTooLarge), errors.Is(err, intake.ErrMalformed):
		return nil, nil, c.receiver.Refuse(c.id, err)
	default:
		// The stream has broken, and nothing was refused.
		return nil, nil, err
	}
	defer release()
	receipt, err = c.caller.Deliver(delivery)
	return &wire.Delivery{Runner: delivery.Runner, SandboxKey: delivery.SandboxKey}, receipt, err
}

// announceCommands tells the guest whenever a command is waiting, until the stream or the receiver ends.
// untilFirst ends with the first delivery, which names the runner.
func (c *call) announceCommands(ctx, untilFirst context.Context) error {
	// No command is addressed to a nameless runner, so this only waits.
	err := c.caller.AwaitCommand(untilFirst, nil)
	if !errors.Is(err, context.Canceled) || ctx.Err() != nil {
		return err
	}
	runner := <-c.runner
	for {
		if err := c.caller.AwaitCommand(ctx, runner); err != nil {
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

var grpcCodes = map[wire.ErrorCode]codes.Code{
	wire.ErrorNoID:         codes.InvalidArgument,
	wire.ErrorUnauthorized: codes.Unauthenticated,
	wire.ErrorIDInUse:      codes.AlreadyExists,
	wire.ErrorOtherSandbox: codes.PermissionDenied,
	wire.ErrorFull:         codes.ResourceExhausted,
	wire.ErrorTooLarge:     codes.ResourceExhausted,
	wire.ErrorInvalid:      codes.InvalidArgument,
	wire.ErrorUnavailable:  codes.Unavailable,
}

// finish returns the status with which err ends the stream, and puts a refusal's code in the trailer.
func (c *call) finish(err error) error {
	// A wrapped error is the receiver's, whatever its cause. Only a bare one comes from the stream.
	if errors.Unwrap(err) == nil {
		if errors.Is(err, io.EOF) {
			return nil
		}
		if _, isStatus := status.FromError(err); isStatus {
			return err
		}
	}
	code, message := receiver.Refusal(err)
	c.stream.SetTrailer(metadata.Pairs(wire.ErrorHeader, string(code)))
	return status.Error(grpcCodes[code], message)
}
