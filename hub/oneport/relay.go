package oneport

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"google.golang.org/grpc/test/bufconn"
)

// Relay passes the gRPC calls that reach the HTTP server on to the gRPC server, over a connection in memory.
// They come from a proxy that sends every kind of request over one connection. grpc's own ServeHTTP
// would do without the extra hop, but it buffers all that a client sends, with no flow control.
type Relay struct {
	// Listener is for the gRPC server to serve.
	*bufconn.Listener
	proxy httputil.ReverseProxy
}

// NewRelay returns a relay whose listener nobody serves yet.
func NewRelay() *Relay {
	const bufferBytes = 64 << 10
	var http2 http.Protocols
	http2.SetUnencryptedHTTP2(true)
	listener := bufconn.Listen(bufferBytes)
	return &Relay{Listener: listener, proxy: httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "grpc" },
		Transport: &http.Transport{
			Protocols:   &http2,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) },
		},
		// It would log each guest that hangs up.
		ErrorLog: log.New(io.Discard, "", 0),
	}}
}

// Before returns a handler that relays gRPC calls, and passes the rest to next.
func (r *Relay) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// These calls fail only where the protocol has no use for them.
		control := http.NewResponseController(w)
		switch {
		case !strings.HasPrefix(request.Header.Get("Content-Type"), "application/grpc"):
			next.ServeHTTP(w, request)
		case request.ProtoMajor == 2:
			// A stream lasts as long as its guest.
			_ = control.SetReadDeadline(time.Time{})
			_ = control.SetWriteDeadline(time.Time{})
			r.proxy.ServeHTTP(w, request)
		default:
			// The answer must not wait for the end of the request, which never comes.
			_ = control.EnableFullDuplex()
			const unimplemented = "12"
			w.Header().Set("Connection", "close")
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", unimplemented)
			w.Header().Set("Grpc-Message", "a proxy has passed this gRPC call on over HTTP/1.1, which cannot carry it; use https:// in --hub")
		}
	})
}
