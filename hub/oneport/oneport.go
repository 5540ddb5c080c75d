// Package oneport lets a gRPC server and an HTTP server share a port.
//
// It routes whole connections, so that gRPC runs on its own transport. A client that speaks
// only HTTP/2 goes to the gRPC server, and any other to the HTTP server, where a [Relay] finds
// its gRPC calls. To relay every call would cost more goroutines and buffers for each open stream.
package oneport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Splitter splits one listener's connections between two, by protocol.
type Splitter struct {
	// HTTP and GRPC accept connections that have finished their TLS handshake, if any.
	HTTP, GRPC net.Listener
	// HandshakeTimeout is how long a client has to finish the TLS handshake or send its first bytes.
	HandshakeTimeout time.Duration

	source *net.TCPListener
	tls    *tls.Config
}

// New returns a Splitter for source. With a config, it accepts only TLS.
func New(source *net.TCPListener, config *tls.Config) *Splitter {
	if config != nil {
		config = config.Clone()
		// A proxy that offers both may have gRPC calls to pass on, which need h2.
		config.NextProtos = []string{"h2", "http/1.1"}
		config.GetConfigForClient = noteOffer
	}
	return &Splitter{
		HTTP: newQueue(source.Addr()), GRPC: newQueue(source.Addr()),
		HandshakeTimeout: 30 * time.Second, source: source, tls: config,
	}
}

// offeredKey is the key, in a handshake's context, of the place for the protocols that its client offers.
type offeredKey struct{}

func noteOffer(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	*hello.Context().Value(offeredKey{}).(*[]string) = hello.SupportedProtos
	return nil, nil //nolint:nilnil // That keeps the server's config.
}

// Run accepts connections until ctx ends, then closes the source. It passes
// errors, such as a lack of file descriptors, to warn and continues.
func (s *Splitter) Run(ctx context.Context, warn func(error)) {
	defer s.source.Close()
	defer context.AfterFunc(ctx, func() { s.source.Close() })()
	for {
		conn, err := s.source.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go s.route(ctx, conn)
			continue
		}
		warn(err)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (s *Splitter) route(ctx context.Context, raw *net.TCPConn) {
	ctx, cancel := context.WithTimeout(ctx, s.HandshakeTimeout)
	defer cancel()
	stillOpen := context.AfterFunc(ctx, func() { raw.Close() })
	conn, isGRPC, err := s.detectProtocol(raw)
	if !stillOpen() || err != nil {
		raw.Close()
		return
	}
	destination := s.HTTP
	if isGRPC {
		destination = s.GRPC
	}
	destination.(*queue).push(conn)
}

func (s *Splitter) detectProtocol(raw *net.TCPConn) (conn net.Conn, isGRPC bool, err error) {
	if s.tls == nil {
		isGRPC, err = hasPreface(raw, "PRI * HTTP/2.0")
		return raw, isGRPC, err
	}
	var offered []string
	secure := tls.Server(raw, s.tls)
	err = secure.HandshakeContext(context.WithValue(context.Background(), offeredKey{}, &offered))
	isGRPC = slices.Contains(offered, "h2") && !slices.Contains(offered, "http/1.1")
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis port requires TLS: use https:// or grpcs://.\n")
	}
	return secure, isGRPC, err
}

// hasPreface reports whether conn starts with preface. It peeks, so that the servers get
// the socket itself and can set its options and read it with no extra buffer.
func hasPreface(conn *net.TCPConn, preface string) (bool, error) {
	socket, err := conn.SyscallConn()
	if err != nil {
		return false, err
	}
	var (
		buffer  = make([]byte, len(preface))
		n       int
		peekErr error
	)
	err = socket.Read(func(fd uintptr) (decided bool) {
		n, _, peekErr = syscall.Recvfrom(int(fd), buffer, syscall.MSG_PEEK)
		if peekErr != nil {
			return !errors.Is(peekErr, syscall.EAGAIN)
		}
		return n == 0 || n == len(preface) || !strings.HasPrefix(preface, string(buffer[:n]))
	})
	if err := errors.Join(err, peekErr); err != nil {
		return false, err
	}
	return string(buffer[:n]) == preface, nil
}
