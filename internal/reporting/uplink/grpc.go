package uplink

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
)

// grpcLink is one stream on a connection of its own. A failure ends both, so that
// the uplink's back-off is the only one.
type grpcLink struct {
	hub         endpoint
	requestBeat func()
	// life is the stream's context.
	life context.Context
	end  context.CancelFunc

	conn     *grpc.ClientConn
	stream   wiregrpc.UplinkService_ConnectClient
	receipts chan *wire.Receipt
	// broken is closed when the stream has ended, for the reason in err.
	broken chan struct{}
	err    error
}

func newGRPCLink(hub endpoint, requestBeat func()) *grpcLink {
	life, end := context.WithCancel(metadata.NewOutgoingContext(context.Background(), metadata.New(hub.headers)))
	return &grpcLink{hub: hub, requestBeat: requestBeat, life: life, end: end, receipts: make(chan *wire.Receipt), broken: make(chan struct{})}
}

func (l *grpcLink) exchange(ctx context.Context, delivery *wire.Delivery) (*wire.Receipt, error) {
	// Ending the stream is the only way to interrupt a call on it.
	defer context.AfterFunc(ctx, l.end)()
	receipt, err := l.sendAndReceive(delivery)
	switch {
	case err == nil:
		return receipt, nil
	case ctx.Err() != nil:
		return nil, unreachable(ctx.Err())
	default:
		return nil, grpcError(err)
	}
}

func (l *grpcLink) sendAndReceive(delivery *wire.Delivery) (*wire.Receipt, error) {
	if l.stream == nil {
		if err := l.connect(); err != nil {
			return nil, err
		}
		go l.receive()
	}
	// io.EOF means that the stream has ended, and receive learns why.
	if err := l.stream.Send(delivery); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	select {
	case receipt := <-l.receipts:
		return receipt, nil
	case <-l.broken:
		return nil, l.err
	}
}

func (l *grpcLink) connect() (err error) {
	const bufferBytes, windowBytes = 4 << 10, 64 << 10
	security := insecure.NewCredentials()
	if l.hub.tls != nil {
		security = credentials.NewTLS(l.hub.tls)
	}
	// passthrough leaves the name to the dialer or the proxy, with no resolver to keep running.
	l.conn, err = grpc.NewClient("passthrough:///"+l.hub.url.Host,
		grpc.WithTransportCredentials(security), grpc.WithUserAgent(userAgent),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		// Fixed windows spare the pings by which gRPC would size them.
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDisableRetry(), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)))
	if err == nil {
		l.stream, err = wiregrpc.NewUplinkServiceClient(l.conn).Connect(l.life)
	}
	return err
}

func (l *grpcLink) receive() {
	defer close(l.broken)
	for {
		answer, err := l.stream.Recv()
		if err != nil {
			l.err = err
			if l.life.Err() == nil {
				// The next heartbeat finds the break, and the sooner the better.
				l.requestBeat()
			}
			return
		}
		if answer.CommandWaiting {
			l.requestBeat()
		}
		if answer.Receipt != nil {
			select {
			case l.receipts <- answer.Receipt:
			case <-l.life.Done():
			}
		}
	}
}

func (l *grpcLink) close() {
	l.end()
	if l.conn != nil {
		_ = l.conn.Close() // Its only error is for a second Close.
	}
}

// grpcError has to read a failed connection's text: gRPC passes on nothing else.
func grpcError(err error) error {
	s := status.Convert(err)
	cause := errors.New(s.Message())
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s.Message(), phrase) })
	}
	switch {
	case s.Code() == codes.Unauthenticated:
		return refusedToken(errors.New("gRPC status Unauthenticated"))
	case s.Code() == codes.ResourceExhausted && mentions("larger than max"):
		return unreachable(errTooLarge)
	case s.Code() == codes.InvalidArgument && strings.HasPrefix(s.Message(), invalidOpening):
		return notReceiver(errInvalid)
	case mentions("failed to verify certificate"):
		return badCertificate(cause)
	case s.Code() == codes.PermissionDenied, mentions("connection refused", "network is unreachable", "no such host"):
		return refusedConnection(cause)
	case s.Code() == codes.Unimplemented, s.Code() == codes.InvalidArgument,
		s.Code() != codes.Unavailable && mentions("content-type", "unexpected HTTP status"),
		mentions("frame too large", "ALPN", "no application protocol", "does not look like a TLS handshake"):
		return notReceiver(cause)
	default:
		return unreachable(cause)
	}
}
