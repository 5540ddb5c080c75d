// Package oneport lets a gRPC server and an HTTP/1.1 server share a port.
//
// It sorts whole connections, HTTP/2 to one and the rest to the other, so that
// gRPC runs on its own transport. Sorting requests instead, with grpc's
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

// Splitter sorts the connections of one listener into two.
type Splitter struct {
	// HTTP1 and HTTP2 give connections that are past their TLS handshake, if any.
	HTTP1, HTTP2 net.Listener
	// Patience is how long a client has to show what it speaks.
	Patience time.Duration

	source *net.TCPListener
	tls    *tls.Config
}

// New prepares to split source. With a config, it speaks TLS alone.
func New(source *net.TCPListener, config *tls.Config) *Splitter {
	if config != nil {
		config = config.Clone()
		// The server's order decides. Browsers and HTTP clients offer both and so
		// get HTTP/1.1; gRPC clients offer h2 alone.
		config.NextProtos = []string{"http/1.1", "h2"}
	}
	return &Splitter{
		HTTP1: newQueue(source.Addr()), HTTP2: newQueue(source.Addr()),
		Patience: 30 * time.Second, source: source, tls: config,
	}
}

// Run accepts connections until ctx ends, then closes the source. It tells warn of
// errors, such as a lack of file descriptors, and carries on.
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
	ctx, cancel := context.WithTimeout(ctx, s.Patience)
	defer cancel()
	stillOpen := context.AfterFunc(ctx, func() { raw.Close() })
	conn, http2, err := s.identify(raw)
	if !stillOpen() || err != nil {
		raw.Close()
		return
	}
	destination := s.HTTP1
	if http2 {
		destination = s.HTTP2
	}
	destination.(*queue).offer(conn)
}

func (s *Splitter) identify(raw *net.TCPConn) (conn net.Conn, http2 bool, err error) {
	if s.tls == nil {
		http2, err = opensWith(raw, "PRI * HTTP/2.0")
		return raw, http2, err
	}
	secure := tls.Server(raw, s.tls)
	err = secure.Handshake()
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks TLS: use https:// or grpcs://.\n")
	}
	return secure, secure.ConnectionState().NegotiatedProtocol == "h2", err
}

// opensWith peeks instead of reading, so that the servers get the socket itself and
// can still set its options and read it without a buffer of their own.
func opensWith(conn *net.TCPConn, preface string) (bool, error) {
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
