package uplink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// handshakeRecorder records how far a gRPC connection got. grpc-go reports every failure to connect as
// Unavailable with a text, and an operator needs to know a bad certificate from a hub that is down.
type handshakeRecorder struct {
	credentials.TransportCredentials
	// outcome is nil until a socket to the hub is open and its handshake is over.
	outcome atomic.Pointer[error]
	// replied means that the server has sent something after the handshake.
	replied atomic.Bool
}

// newHandshakeRecorder takes nil for a connection in clear.
func newHandshakeRecorder(config *tls.Config) *handshakeRecorder {
	if config == nil {
		return &handshakeRecorder{TransportCredentials: insecure.NewCredentials()}
	}
	return &handshakeRecorder{TransportCredentials: credentials.NewTLS(config)}
}

// ClientHandshake is part of [credentials.TransportCredentials].
func (h *handshakeRecorder) ClientHandshake(ctx context.Context, authority string, socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ClientHandshake(ctx, authority, socket)
	h.outcome.Store(&err)
	if err != nil {
		return nil, nil, err
	}
	return watchedConn{conn, &h.replied}, info, nil
}

// explain classifies a failure to connect, which grpc-go has described as cause.
func (h *handshakeRecorder) explain(cause error) error {
	outcome := h.outcome.Load()
	switch {
	case outcome == nil:
		return refusedConnection(cause)
	case *outcome != nil:
		return handshakeError(*outcome)
	case h.replied.Load():
		return notReceiver(fmt.Errorf("it does not speak HTTP/2, which gRPC needs: %w", cause))
	default:
		return unreachable(cause)
	}
}

func handshakeError(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, broken := errors.AsType[syscall.Errno](err)
	switch {
	case untrusted:
		return badCertificate(err)
	case broken, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.DeadlineExceeded):
		return unreachable(err)
	default:
		// The server has no TLS, or does not offer HTTP/2.
		return notReceiver(err)
	}
}

// watchedConn sets replied once it has read anything.
type watchedConn struct {
	net.Conn
	replied *atomic.Bool
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.replied.Store(true)
	}
	return n, err
}
