package uplink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
)

// grpc-go logs to stderr, which belongs to the agent. Variables that are meant for the agent would turn
// that log up, and then it holds the proxy's password.
func init() { grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard)) }

// grpcLink is one stream on a connection of its own. A failure closes both, so grpc-go never
// reconnects and its backoff, which grows to two minutes, never applies.
type grpcLink struct {
	conn        *grpc.ClientConn
	handshake   *handshakeRecorder
	requestBeat func()
	// streamCtx carries the guest's id and token. cancel ends the stream.
	streamCtx context.Context
	cancel    context.CancelFunc

	// stream is nil until the first exchange.
	stream   wiregrpc.UplinkService_ConnectClient
	receipts chan *wire.Answer
	// answered means that an exchange has worked.
	answered bool
	// ended is closed when the stream has ended, for the reason in err.
	ended chan struct{}
	err   error
}

func newGRPCLink(hub endpoint, token string, requestBeat func()) (link, error) {
	const bufferBytes, windowBytes = 4 << 10, 64 << 10
	handshake := newHandshakeRecorder(hub.tls)
	// With this scheme the hub's name is resolved by the dialer, or by the proxy.
	target := url.URL{Scheme: "passthrough", Path: "/" + hub.url.Host}
	conn, err := grpc.NewClient(target.String(),
		grpc.WithTransportCredentials(handshake), grpc.WithUserAgent(userAgent), grpc.WithDisableServiceConfig(),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		// These bound what a hub can make the guest hold. Fixed windows also save a ping for each message.
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithMaxHeaderListSize(maxAnswerBytes), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)),
	)
	if err != nil {
		return nil, refusedConnection(err)
	}
	l := &grpcLink{conn: conn, handshake: handshake, requestBeat: requestBeat, receipts: make(chan *wire.Answer), ended: make(chan struct{})}
	l.streamCtx, l.cancel = context.WithCancel(metadata.NewOutgoingContext(context.Background(), metadata.New(wire.Headers(hub.ID, token))))
	return l, nil
}

func (l *grpcLink) exchange(ctx context.Context, delivery *wire.Delivery) (*wire.Answer, error) {
	// Ending the stream is the only way to interrupt a call on it.
	defer context.AfterFunc(ctx, l.cancel)()
	answer, err := l.send(delivery)
	switch {
	case err == nil:
		l.answered = true
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && !l.answered && l.handshake.replied.Load():
		return nil, silentStream(ctx.Err())
	case ctx.Err() != nil:
		return nil, unreachable(ctx.Err())
	}
	return answer, err
}

func (l *grpcLink) send(delivery *wire.Delivery) (*wire.Answer, error) {
	if l.stream == nil {
		stream, err := wiregrpc.NewUplinkServiceClient(l.conn).Connect(l.streamCtx)
		if err != nil {
			return nil, l.handshake.explain(errors.New(firstLine(status.Convert(err).Message())))
		}
		l.stream = stream
		go func() {
			l.err = l.receive()
			close(l.ended)
		}()
	}
	_ = l.stream.Send(delivery) // An error ends the stream, and receive learns why.
	select {
	case answer := <-l.receipts:
		return answer, nil
	case <-l.ended:
		return nil, l.err
	}
}

func (l *grpcLink) close() {
	l.cancel()
	l.conn.Close()
}

// receive passes on the hub's answers, and returns why the stream ended.
func (l *grpcLink) receive() error {
	for answered := false; ; answered = true {
		answer, err := l.stream.Recv()
		if err != nil {
			if answered && l.streamCtx.Err() == nil {
				// A heartbeat finds the break, and so starts the next connection.
				l.requestBeat()
			}
			return streamError(err, l.stream.Trailer(), answered)
		}
		if answer.CommandWaiting {
			l.requestBeat()
		}
		if answer.Receipt != nil {
			select {
			case l.receipts <- answer:
			case <-l.streamCtx.Done():
			}
		}
	}
}

// streamError classifies the end of a stream. answered says whether any answer came before it.
func streamError(err error, trailer metadata.MD, answered bool) error {
	if errors.Is(err, io.EOF) {
		return unreachable(errors.New("the hub ended the stream"))
	}
	ending := status.Convert(err)
	cause := fmt.Errorf("gRPC status %s: %s", ending.Code(), firstLine(ending.Message()))
	if code := trailer.Get(wire.ErrorHeader); len(code) > 0 {
		return refusal(wire.ErrorCode(code[0]), cause)
	}
	// The rest come from gRPC itself, or from something before the receiver.
	switch code := ending.Code(); {
	case code == codes.Unauthenticated:
		return refusedToken(cause)
	case code == codes.PermissionDenied:
		return refusedConnection(cause)
	case code == codes.ResourceExhausted && answered:
		// This is the server's limit on a message. A limit on calls would have refused the stream at its start.
		return tooLarge(cause)
	case code == codes.Unimplemented, code == codes.Unknown && !answered:
		// grpc-go gives Unknown for a web page or a redirect.
		return notReceiver(cause)
	default:
		return unreachable(cause)
	}
}
