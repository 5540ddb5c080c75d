// Package oneport lets a gRPC server and an HTTP/1.1 server share a port.
//
// It routes whole connections, HTTP/2 to one and the rest to the other, so that
// gRPC runs on its own transport. Routing requests instead, with grpc's
// ServeHTTP, costs more goroutines and buffers for each open stream.
package oneport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"time"
)

// Splitter splits one listener's connections between two, by protocol.
type Splitter struct {
	// HTTP1 and HTTP2 accept connections that have finished their TLS handshake, if any.
	HTTP1, HTTP2 net.Listener
	// HandshakeTimeout is how long a client has to finish the TLS handshake or send its first bytes.
	HandshakeTimeout time.Duration

	source *net.TCPListener
	tls    *tls.Config
}

// New returns a Splitter for source. With a config, it accepts only TLS.
func New(source *net.TCPListener, config *tls.Config) *Splitter {
	if config != nil {
		config = config.Clone()
		// The server's order decides. Browsers and HTTP clients offer both and so
		// get HTTP/1.1; gRPC clients offer h2 alone.
		config.NextProtos = []string{"http/1.1", "h2"}
	}
	return &Splitter{
		HTTP1: newQueue(source.Addr()), HTTP2: newQueue(source.Addr()),
		HandshakeTimeout: 30 * time.Second, source: source, tls: config,
	}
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
	conn, http2, err := s.detectProtocol(raw)
	if !stillOpen() || err != nil {
		raw.Close()
		return
	}
	destination := s.HTTP1
	if http2 {
		destination = s.HTTP2
	}
	destination.(*queue).push(conn)
}

func (s *Splitter) detectProtocol(raw *net.TCPConn) (conn net.Conn, http2 bool, err error) {
	if s.tls == nil {
		http2, err = hasPreface(raw, "PRI * HTTP/2.0")
		return raw, http2, err
	}
	secure := tls.Server(raw, s.tls)
	err = secure.Handshake()
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis port requires TLS: use https:// or grpcs://.\n")
	}
	return secure, secure.ConnectionState().NegotiatedProtocol == "h2", err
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
