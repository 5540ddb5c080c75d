package uplink

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/clawguest/clawguest/report/protocol"
)

const (
	grpcContentType = "application/grpc"
	// Each message follows a prefix: a byte that says whether it is compressed, and four of length.
	prefixBytes = 5
)

// grpcLink is one gRPC stream on a connection of its own. A failure ends both, so that the uplink's
// back-off is the only one. It is written on net/http, since grpc-go would be a tenth of the guest.
type grpcLink struct {
	hub         endpoint
	requestBeat func()
	// life is the context of the stream and its connection.
	life context.Context
	end  context.CancelFunc

	// requestBody is nil until the first exchange.
	requestBody *io.PipeWriter
	receipts    chan protocol.Answer
	// broken is closed when the stream has ended, for the reason in err.
	broken chan struct{}
	err    error
}

func newGRPCLink(hub endpoint, requestBeat func()) *grpcLink {
	life, end := context.WithCancel(context.Background())
	return &grpcLink{hub: hub, requestBeat: requestBeat, life: life, end: end, receipts: make(chan protocol.Answer), broken: make(chan struct{})}
}

func (l *grpcLink) exchange(ctx context.Context, delivery protocol.Delivery) (protocol.Answer, error) {
	// Ending the stream is the only way to interrupt a call on it.
	defer context.AfterFunc(ctx, l.end)()
	if l.requestBody == nil {
		l.open()
	}
	message := protocol.FromDelivery(delivery).Proto()
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	_, _ = l.requestBody.Write(append(prefix, message...)) // it fails only once the stream has ended, and err says why
	select {
	case answer := <-l.receipts:
		return answer, nil
	case <-l.broken:
		if ctx.Err() != nil {
			return protocol.Answer{}, unreachable(ctx.Err())
		}
		return protocol.Answer{}, l.err
	}
}

func (l *grpcLink) open() {
	body, writer := io.Pipe()
	l.requestBody = writer
	go func() {
		defer close(l.broken)
		defer body.Close()
		l.err = l.call(body)
	}()
}

func (l *grpcLink) close() { l.end() }

// call connects and runs the stream, and returns why it ended.
func (l *grpcLink) call(body io.ReadCloser) error {
	// net/http does not notice the end of a context while it waits for more of the body.
	defer context.AfterFunc(l.life, func() { body.Close() })()
	scheme := strings.Replace(l.hub.url.Scheme, "grpc", "http", 1)
	request, err := l.hub.newRequest(l.life, scheme+"://"+l.hub.url.Host+protocol.GRPCPath, grpcContentType, body)
	if err != nil {
		return unreachable(err)
	}
	request.Header.Set("Te", "trailers")
	conn, err := l.hub.dialHTTP2(l.life)
	if err != nil {
		return connectionError(err)
	}
	defer conn.Close()
	response, err := conn.RoundTrip(request)
	if err != nil {
		return connectionError(err)
	}
	defer response.Body.Close()
	switch {
	case response.Header.Get("Grpc-Status") != "":
		return grpcError(response.Header)
	case response.StatusCode != http.StatusOK:
		return statusError(response.StatusCode)
	case !strings.HasPrefix(response.Header.Get("Content-Type"), grpcContentType):
		return notReceiver(errors.New("it answered 200 with a web page, or something else that is not gRPC"))
	}
	err = l.receive(response)
	if l.life.Err() == nil {
		// The next heartbeat finds the break, and the sooner the better.
		l.requestBeat()
	}
	return err
}

// receive passes on the hub's answers until the stream ends.
func (l *grpcLink) receive(response *http.Response) error {
	// A proxy before a hub of the first release may have dated the first answer.
	for date := dateMS(response); ; date = 0 {
		answer, err := readAnswer(response.Body)
		if errors.Is(err, errStreamEnded) {
			return grpcError(response.Trailer)
		} else if err != nil {
			return err
		}
		if answer.CommandWaiting {
			l.requestBeat()
		}
		if answer.SentAtMS = cmp.Or(answer.SentAtMS, date); answer.Receipt != nil {
			select {
			case l.receipts <- answer:
			case <-l.life.Done():
			}
		}
	}
}

var errStreamEnded = errors.New("the hub ended the stream")

// readAnswer reads one message of a stream. Its error is errStreamEnded or a *deliveryError.
func readAnswer(stream io.Reader) (answer protocol.Answer, err error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(stream, prefix[:]); errors.Is(err, io.EOF) {
		return answer, errStreamEnded
	} else if err != nil {
		return answer, unreachable(err)
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if prefix[0] != 0 || size > maxAnswerBytes {
		return answer, notReceiver(errors.New("its answer is compressed, or too large for a receipt"))
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(stream, message); err != nil {
		return answer, unreachable(err)
	}
	if answer, err = protocol.AnswerFromProto(message); err != nil {
		return answer, notReceiver(fmt.Errorf("its answer is no receipt: %w", err))
	}
	return answer, nil
}

// grpcError explains the status with which the hub ended a stream.
func grpcError(trailer http.Header) error {
	const invalidArgument, permissionDenied, resourceExhausted, unimplemented, unauthenticated = "3", "7", "8", "12", "16"
	code := trailer.Get("Grpc-Status")
	message, _ := url.PathUnescape(trailer.Get("Grpc-Message"))
	cause := errStreamEnded
	if message != "" {
		cause = errors.New(message)
	}
	switch {
	case code == unauthenticated:
		return refusedToken(errors.New("gRPC status Unauthenticated"))
	case code == resourceExhausted && strings.Contains(message, "larger than max"):
		return unreachable(errTooLarge)
	case code == resourceExhausted && strings.HasPrefix(message, fullOpening):
		return hubFull()
	case code == invalidArgument && strings.HasPrefix(message, invalidOpening):
		return notReceiver(errInvalid)
	case code == permissionDenied:
		return refusedConnection(cause)
	case code == unimplemented, code == invalidArgument:
		return notReceiver(cause)
	default:
		return unreachable(cause)
	}
}
